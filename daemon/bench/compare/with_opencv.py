"""torch's DataLoader with transforms written in OpenCV and NumPy, which is the fastest that it gets."""

import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .data import color_table, files, labelled, pairs
from .decoded import fit, in_ram, read, read_classes
from .measure import Contender, Epoch, Trial
from .tasks import ALIASED, MEAN, STD, Task
from .with_torch import data_loader


def _flip(image: Any) -> Any:
    return cv2.flip(image, 1) if random.random() < 0.5 else image


def _random_resized_crop(image: Any, size: tuple[int, int]) -> Any:
    height, width = image.shape[:2]
    for _ in range(10):
        area, aspect = height * width * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        h, w = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if h <= height and w <= width:
            y, x = random.randint(0, height - h), random.randint(0, width - w)
            image = image[y : y + h, x : x + w]
            break
    return _flip(cv2.resize(image, size[::-1]))


def _photo(task: Task) -> Callable[[Any, Any], Any]:
    table = ((np.arange(256)[:, None] / 255 - MEAN) / STD).astype(task.dtype)
    bits = [np.ascontiguousarray(column).view(f"i{table.itemsize}") for column in table.T]

    def transform(image: Any, label: Any) -> Any:
        image = _random_resized_crop(image, task.size)
        if not task.channels_first:
            return image, label
        planes = np.empty((3, *task.size), task.dtype)
        if task.dtype == "uint8":
            cv2.split(image, list(planes))
        else:
            for plane, column, into in zip(cv2.split(image), bits, planes.view(bits[0].dtype), strict=True):
                cv2.LUT(plane, column, into)
        return planes, label

    return transform


def _tiny(image: Any, label: Any) -> Any:
    y, x = random.randint(0, 8), random.randint(0, 8)
    return _flip(cv2.copyMakeBorder(image, 4, 4, 4, 4, cv2.BORDER_CONSTANT)[y : y + 32, x : x + 32]), label


def _crop_clip(frames: Any, label: Any) -> Any:
    height, width = frames[0].shape[:2]
    y, x, flip = random.randint(0, height - 224), random.randint(0, width - 224), random.random() < 0.5
    clip = np.empty((16, 224, 224, 3), np.uint8)
    for frame, into in zip(frames, clip, strict=True):
        if flip:
            cv2.flip(frame[y : y + 224, x : x + 224], 1, into)
        else:
            into[:] = frame[y : y + 224, x : x + 224]
    return clip, label


def _run_of(frames: Any) -> Any:
    start = random.randint(0, len(frames) - 16)
    return frames[start : start + 16]


def _read_video(path: str) -> list[Any]:
    """Seeks to a run of frames. That trusts the header's count, which can be too high, so the run ends well before."""
    video = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    video.set(cv2.CAP_PROP_POS_FRAMES, random.randint(0, int(video.get(cv2.CAP_PROP_FRAME_COUNT)) - 20))
    frames = [cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2RGB) for _ in range(16)]
    return [fit(frame, 256 * max(frame.shape[:2]) // min(frame.shape[:2]), cv2.INTER_LINEAR) for frame in frames]


def _to_float(image: Any) -> Any:
    return np.multiply(image, np.float32(1 / 255), dtype=np.float32)


def _letterbox(image: Any, rows: Any) -> Any:
    boxes = rows[:, :4] * (640 / max(image.shape))
    if max(image.shape) != 640:
        image = fit(image, 640, cv2.INTER_LINEAR)
    image = cv2.copyMakeBorder(image, 0, 640 - image.shape[0], 0, 640 - image.shape[1], cv2.BORDER_CONSTANT)
    if random.random() < 0.5:
        image, boxes[:, [0, 2]] = cv2.flip(image, 1), 640 - boxes[:, [2, 0]]
    return image, boxes, rows[:, 4]


def _from_ram(trial: Trial) -> Epoch:
    transforms: dict[str, Callable[[Any, Any], Any]] = {
        "camvid": lambda image, mask: (_to_float(image), mask),
        "clips": lambda frames, label: _crop_clip(_run_of(frames), label),
        "coco": _letterbox,
        "tiny": _tiny,
    }
    items = in_ram(trial)
    if trial.task.channels == 1:
        items = [(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), label) for image, label in items]
    return data_loader(trial, items, transforms.get(trial.task.work, _photo(trial.task)))


def _from_files(trial: Trial) -> Epoch:
    if trial.task.data == "camvid":
        table = color_table(trial.folder)
        return data_loader(trial, pairs(trial.folder), lambda x, mask: (_to_float(read(x)), read_classes(table, mask)))
    photo = _photo(trial.task)
    transforms: dict[str, Callable[[Any, Any], Any]] = {
        "photos": lambda path, label: photo(read(path), label),
        "frames": lambda path, label: _crop_clip([read(frame) for frame in _run_of(files(Path(path), "*"))], label),
        "videos": lambda path, label: _crop_clip(_read_video(path), label),
    }
    return data_loader(trial, list(zip(*labelled(trial.folder), strict=True)), transforms[trial.task.data])


def contenders(task: Task) -> Iterator[tuple[str, Contender]]:
    note = ALIASED if task.work in ("crop", "varied") else ""
    if task.phase != "first" and task.work in ("crop", "varied", "camvid", "clips", "coco", "tiny"):
        yield f"torch and OpenCV, arrays in RAM{note}", _from_ram
    if task.phase == "first" and task.data in ("photos", "camvid", "frames", "videos"):
        yield f"torch and OpenCV, files{note}", _from_files
