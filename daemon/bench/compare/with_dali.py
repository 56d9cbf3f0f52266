"""DALI on the CPU, with a thread for each core."""

import random
from collections.abc import Iterator
from typing import Any

from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.auto_aug import trivial_augment

from .decoded import in_ram
from .measure import CORES, Contender, Epoch, Trial
from .tasks import MEAN, STD, Task


def _store(task: Task, images: Any) -> Any:
    """Flips, normalises and lays out in DALI's one fused op, where the task needs more than the flip."""
    mirror = fn.random.coin_flip()
    if task.dtype == "uint8":
        images = fn.flip(images, horizontal=mirror)
        return fn.transpose(images, perm=(2, 0, 1)) if task.channels_first else images
    dtype = types.FLOAT16 if task.dtype == "float16" else types.FLOAT
    mean, std = ([255 * value for value in values] for values in (MEAN, STD))
    return fn.crop_mirror_normalize(images, dtype=dtype, mean=mean, std=std, mirror=mirror)


def _simclr_view(images: Any) -> Any:
    images = fn.random_resized_crop(images, size=224)
    if fn.random.coin_flip(probability=0.8):
        brightness, contrast, saturation = (fn.random.uniform(range=(0.2, 1.8)) for _ in range(3))
        hue = fn.random.uniform(range=(-72, 72))
        images = fn.color_twist(images, brightness=brightness, contrast=contrast, saturation=saturation, hue=hue)
    if fn.random.coin_flip(probability=0.2):
        images = fn.saturation(images, saturation=0)
    if fn.random.coin_flip():
        images = fn.gaussian_blur(images, window_size=23, sigma=fn.random.uniform(range=(0.1, 2)))
    return images


def _augment(task: Task, images: Any) -> list[Any]:
    if task.work == "tiny":
        anchor = fn.random.uniform(values=list(range(-4, 5)), shape=2, dtype=types.INT32)
        return [fn.slice(images, start=anchor, shape=(32, 32), axes=(0, 1), out_of_bounds_policy="pad")]
    if task.work == "simclr":
        return [_simclr_view(images), _simclr_view(images)]
    images = fn.random_resized_crop(images, size=224)
    if task.work == "classify":
        images = trivial_augment.trivial_augment_wide(images, shape=(224, 224, 3))
        if fn.random.coin_flip(probability=0.1):
            anchor, shape = (fn.random.uniform(range=(0.1, 0.5), shape=2) for _ in range(2))
            images = fn.erase(images, anchor=anchor, shape=shape, normalized=True)
    return [images]


def _epoch(task: Task, graph: Any, samples: int) -> Epoch:
    define = pipeline_def(enable_conditionals=task.work in ("classify", "simclr"))
    pipeline = define(graph)(batch_size=task.batch, num_threads=CORES, device_id=None)
    pipeline.build()
    return lambda: (len(pipeline.run()[0]) for _ in range(samples // task.batch))


def _from_ram(trial: Trial) -> Epoch:
    task, arrays = trial.task, [image for image, _ in in_ram(trial)]

    def graph() -> Any:
        images = fn.external_source(lambda: random.sample(arrays, task.batch), layout="HWC", no_copy=True)
        return tuple([_store(task, view) for view in _augment(task, images)])

    return _epoch(task, graph, len(arrays))


def _from_files(trial: Trial) -> Epoch:
    def graph() -> Any:
        data, labels = fn.readers.file(file_root=str(trial.folder), random_shuffle=True)
        images = fn.resize(fn.decoders.image_random_crop(data, device="cpu"), size=(224, 224))
        return _store(trial.task, images), labels

    return _epoch(trial.task, graph, len(list(trial.folder.glob("*/*"))))


def contenders(task: Task) -> Iterator[tuple[str, Contender]]:
    if task.name == "crop-first":
        yield "DALI, files", _from_files
    elif task.phase != "first" and task.work in ("crop", "classify", "simclr", "tiny"):
        yield "DALI, arrays in RAM", _from_ram
