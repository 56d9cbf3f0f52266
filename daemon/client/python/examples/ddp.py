"""Trains a small classifier with DistributedDataParallel, and resumes mid-epoch on any number of ranks.

torchrun --nproc-per-node 2 ddp.py /data/train run.pt --stop-after 100
torchrun --nproc-per-node 3 ddp.py /data/train run.pt
"""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import shardfeed


def train(source: Path, checkpoint: Path, epochs: int, batch_size: int, stop_after: int) -> None:
    # There is no sampler: the loader takes its rank from the process group, and every rank gets the same steps.
    loader = shardfeed.Loader(
        source,
        ops=[{"limit_size": 64}, {"random_resized_crop": 16}, "random_flip", "normalize"],
        batch_size=batch_size,
        shuffle=True,
        layout="channels_first",
        framework="torch",
    )
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(128, loader.num_classes))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    seen = torch.zeros(loader.num_samples, dtype=torch.int64)  # How often each sample has been trained on.
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        loader.load_state_dict(saved["loader"])
        if dist.get_rank() == 0:
            seen = saved["seen"]
    parallel = nn.parallel.DistributedDataParallel(model)

    batches = (batch for _ in range(loader.epoch, epochs) for batch in loader)
    for step, batch in enumerate(batches, 1):
        # Rows that only keep the ranks in step are not valid, and must not count.
        valid = batch["valid"]
        rows = valid.sum()
        dist.all_reduce(rows)
        losses = nn.functional.cross_entropy(parallel(batch["image"]), batch["label"], reduction="none")
        loss = losses[valid].sum() * dist.get_world_size() / rows
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        seen[batch["index"][valid]] += 1
        if dist.get_rank() == 0 and step % 10 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
        if step == stop_after:
            break

    dist.reduce(seen, 0)
    if dist.get_rank() == 0:  # The loader's state is the same on every rank.
        parts = {"model": model, "optimizer": optimizer, "loader": loader}
        torch.save({name: part.state_dict() for name, part in parts.items()} | {"seen": seen}, checkpoint)
        print(f"saved {checkpoint}; each sample was seen {seen.min()} to {seen.max()} times")
    loader.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="a folder with a folder of images for each class")
    parser.add_argument("checkpoint", type=Path, help="read if it exists, and written at the end; shared by all hosts")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--stop-after", type=int, default=0, metavar="STEPS")
    arguments = parser.parse_args()
    dist.init_process_group("gloo")
    train(**vars(arguments))
    dist.destroy_process_group()
