"""Trains with Accelerate, and resumes from the state in RUN: accelerate launch train_accelerate.py FOLDER RUN"""

import sys
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import nn

import shardfeed

source, run = sys.argv[1], Path(sys.argv[2])
accelerator = Accelerator()
loader = shardfeed.Loader(
    source,
    ops=[{"limit_size": 96}, {"random_resized_crop": 32}, "random_flip", "normalize"],
    batch_size=8,
    shuffle=True,
    layout="channels_first",
    framework="torch",
    device=accelerator.device,
)
model = nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(512, loader.num_classes))
model, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters()))
accelerator.register_for_checkpointing(loader)
if run.exists():
    accelerator.load_state(run)

epoch, rows = loader.epoch, torch.zeros((), dtype=torch.int64, device=accelerator.device)
for batch in loader:
    losses = nn.functional.cross_entropy(model(batch["image"]), batch["label"], reduction="none")
    optimizer.zero_grad()
    accelerator.backward((losses * batch["valid"]).mean())
    optimizer.step()
    rows += batch["valid"].sum()
accelerator.print(f"epoch {epoch}: trained on {accelerator.reduce(rows, 'sum')} samples")
accelerator.save_state(run)
accelerator.end_training()
