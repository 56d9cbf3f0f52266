"""Lightning runs that record their batches. As a script, it fits on two ranks and resumes from three steps."""

import json
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import shardfeed


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.trained, self.validated = [], []

    def training_step(self, batch):
        self.trained.append(batch["index"][batch["valid"]].tolist())
        return self.weight * batch["image"].float().mean()

    def on_validation_epoch_start(self):
        self.validated.append([])

    def validation_step(self, batch):
        self.validated[-1] += batch["index"][batch["valid"]].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def fit(spec, resume=None, validate=True, **settings):
    """Returns the trainer after a run. Its `lightning_module` is a Recorder."""
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(accelerator="cpu", enable_checkpointing="callbacks" in settings, **quiet, **settings)
    with (
        shardfeed.Loader(**spec, framework="torch") as train,
        shardfeed.Loader(spec["source"], batch_size=8, framework="torch") as validation,
    ):
        assert train.num_classes == 5  # Connects before there is a process group.
        trainer.fit(Recorder(), train, validation if validate else None, ckpt_path=resume)
    return trainer


def saver(folder, **when):
    return ModelCheckpoint(folder, filename="{step}", auto_insert_metric_name=False, save_top_k=-1, **when)


if __name__ == "__main__":
    spec, folder = json.loads(sys.argv[1]), Path(sys.argv[2])
    settings = {"devices": 2, "strategy": "ddp", "max_epochs": 2}
    whole = fit(spec, callbacks=[saver(folder, every_n_train_steps=1)], **settings)
    report = {"trained": whole.lightning_module.trained, "validated": whole.lightning_module.validated}
    report["resumed"] = [fit(spec, folder / f"{step}.ckpt", **settings).lightning_module.trained for step in (1, 3, 5)]
    (folder / f"{whole.global_rank}.json").write_text(json.dumps(report))
