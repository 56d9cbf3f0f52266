"""Measures an accuracy that is the same on any number of ranks: torchrun --nproc-per-node 3 evaluate.py FOLDER"""

import sys

import torch
import torch.distributed as dist
from torch import nn

import shardfeed

dist.init_process_group("gloo")
loader = shardfeed.Loader(
    sys.argv[1],
    ops=[{"resize_smallest": 36}, {"center_crop": 32}, "normalize"],
    batch_size=8,
    layout="channels_first",
    framework="torch",
)
torch.manual_seed(0)  # Stands for loading trained weights.
model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, loader.num_classes)).eval()

counts = torch.zeros(2, dtype=torch.int64)
with torch.no_grad():
    for batch in loader:
        # Every rank takes the same steps. The rows that are added for that are not valid.
        hits = (model(batch["image"]).argmax(1) == batch["label"])[batch["valid"]]
        counts += torch.tensor([hits.sum(), len(hits)])
dist.all_reduce(counts)
if dist.get_rank() == 0:
    correct, total = counts.tolist()
    print(f"accuracy {correct / total:.4f} ({correct} of {total})")
dist.destroy_process_group()
