"""FFCV, from a file of its own that lies in the page cache."""

import functools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ffcv import fields, transforms
from ffcv.fields import decoders
from ffcv.loader import Loader, OrderOption
from ffcv.writer import DatasetWriter

from .data import labelled
from .decoded import read
from .measure import CORES, Contender, Epoch, Trial
from .tasks import MEAN, STD, Task


class _Files:
    def __init__(self, folder: Path) -> None:
        self.paths, self.labels = labelled(folder)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, i: int) -> tuple[Any, int]:
        return read(self.paths[i]), self.labels[i]


def _convert(folder: Path, mode: str, to: Path) -> Path:
    columns = {"image": fields.RGBImageField(mode, max_resolution=500, jpeg_quality=90), "label": fields.IntField()}
    DatasetWriter(str(to), columns, num_workers=CORES).from_indexed_dataset(_Files(folder))
    return to


def _converted(trial: Trial, mode: str) -> Path:
    """Warm tasks share a conversion, since it is not timed."""
    fresh, kept = trial.scratch / "data.beton", trial.folder.with_suffix(f".{mode}.beton")
    if trial.task.phase != "warm":
        return _convert(trial.folder, mode, fresh)
    if not kept.exists():
        shutil.move(_convert(trial.folder, mode, fresh), kept)
    return kept


def _load(mode: str, trial: Trial) -> Epoch:
    task = trial.task
    if task.work == "tiny":
        steps = [decoders.SimpleRGBImageDecoder(), transforms.RandomTranslate(4)]
    else:
        steps = [decoders.RandomResizedCropRGBImageDecoder((224, 224))]
    steps.append(transforms.RandomHorizontalFlip())
    if task.dtype != "uint8":
        steps.append(transforms.NormalizeImage(255 * np.array(MEAN), 255 * np.array(STD), np.dtype(task.dtype).type))
    steps.append(transforms.ToTensor())
    if task.channels_first:  # Only a view, as FFCV advises.
        steps.append(transforms.ToTorchImage(convert_back_int16=task.dtype == "float16"))
    pipelines = {"image": steps, "label": [decoders.IntDecoder(), transforms.ToTensor()]}
    loader = Loader(str(_converted(trial, mode)), task.batch, CORES, order=OrderOption.RANDOM, pipelines=pipelines)
    return lambda: (len(batch[0]) for batch in loader)


def contenders(task: Task) -> Iterator[tuple[str, Contender]]:
    if task.work == "reencode":
        yield "FFCV, JPEG", functools.partial(_load, "jpg")
    elif task.phase != "first" and task.work in ("crop", "tiny"):
        yield "FFCV, raw", functools.partial(_load, "raw")
