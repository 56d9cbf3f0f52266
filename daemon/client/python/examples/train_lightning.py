"""Trains with Lightning, and resumes from the last checkpoint in RUN: python train_lightning.py FOLDER RUN"""

import sys
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

import shardfeed


class Classifier(lightning.LightningModule):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(512, classes))

    def training_step(self, batch: dict[str, Any]) -> Any:
        losses = nn.functional.cross_entropy(self.net(batch["image"]), batch["label"], reduction="none")
        return (losses * batch["valid"]).mean()

    def on_validation_epoch_start(self) -> None:
        self.counts = torch.zeros(2, dtype=torch.int64, device=self.device)

    def validation_step(self, batch: dict[str, Any]) -> None:
        hits = (self.net(batch["image"]).argmax(1) == batch["label"]) & batch["valid"]
        self.counts += torch.stack([hits.sum(), batch["valid"].sum()])

    def on_validation_epoch_end(self) -> None:
        correct, total = self.trainer.strategy.reduce(self.counts, reduce_op="sum").tolist()
        self.print(f"epoch {self.current_epoch}: {correct} of {total} correct")

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(self.parameters())


if __name__ == "__main__":
    source, run = sys.argv[1], Path(sys.argv[2])
    common: dict[str, Any] = {"batch_size": 8, "layout": "channels_first", "framework": "torch"}
    augment = [{"limit_size": 96}, {"random_resized_crop": 32}, "random_flip", "normalize"]
    center = [{"resize_smallest": 36}, {"center_crop": 32}, "normalize"]
    train = shardfeed.Loader(source, subset=[0, 0.8], ops=augment, shuffle=True, **common)
    validation = shardfeed.Loader(source, subset=[0.8, 1], ops=center, **common)

    saver = ModelCheckpoint(run, every_n_train_steps=4, save_last=True)
    trainer = lightning.Trainer(max_epochs=2, callbacks=[saver], logger=False, enable_progress_bar=False)
    last = run / "last.ckpt"
    trainer.fit(Classifier(train.num_classes), train, validation, ckpt_path=last if last.exists() else None)
