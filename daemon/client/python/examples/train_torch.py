"""Trains a classifier with Mixup and CutMix, on the GPU if there is one: python train_torch.py FOLDER"""

import sys

import torch
from torch import nn
from torchvision.transforms import v2

import shardfeed

device = "cuda" if torch.cuda.is_available() else "cpu"
loader = shardfeed.Loader(
    sys.argv[1],
    ops=[{"limit_size": 96}, {"random_resized_crop": 32}, "random_flip", "normalize"],
    batch_size=16,
    shuffle=True,
    drop_last=True,  # Mixing spreads each row over others, so there must be no padding rows.
    layout="channels_first",
    framework="torch",
    device=device,
)
classes = loader.num_classes
mix = v2.RandomChoice([v2.MixUp(num_classes=classes), v2.CutMix(num_classes=classes)])
model = nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(512, classes)).to(device)
optimizer = torch.optim.AdamW(model.parameters())

for epoch in range(3):
    for batch in loader:
        images, targets = mix(batch["image"], batch["label"])
        loss = nn.functional.cross_entropy(model(images), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
print(f"waited for data {loader.stats()['wait_fraction']:.0%} of the time")
