"""Data sets as arrays in RAM, for the peers that have no cache of their own."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .data import color_table, detections, files, labelled, pairs
from .measure import CORES, Trial

cv2.setNumThreads(0)  # The loaders bring their own threads or processes.


def read(path: str | Path) -> Any:
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def fit(image: Any, side: int, interpolation: int = cv2.INTER_AREA) -> Any:
    """Scales an image so that its long side has a length."""
    height, width = image.shape[:2]
    scale = side / max(height, width)
    return cv2.resize(image, (round(width * scale), round(height * scale)), interpolation=interpolation)


def read_limited(path: str) -> Any:
    image = read(path)
    return fit(image, 500) if max(image.shape) > 500 else image


def read_classes(table: Any, path: str) -> Any:
    return table.take(cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGBA).view(np.uint32)[..., 0] & 0xFFFFFF)


def _each(load: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(load, items))


@functools.lru_cache(1)
def _load(folder: Path) -> list[tuple[Any, Any]]:
    if folder.name == "camvid":
        table = color_table(folder)
        return _each(lambda pair: (read(pair[0]), read_classes(table, pair[1])), pairs(folder))
    if folder.name == "coco":
        paths, boxes = detections(folder)
        return list(zip(_each(read, paths), boxes, strict=True))
    paths, labels = labelled(folder)
    if folder.name == "frames":
        clips = _each(lambda path: np.stack([read(frame) for frame in files(Path(path), "*")]), paths)
        return list(zip(clips, labels, strict=True))
    return list(zip(_each(read_limited, paths), labels, strict=True))


def in_ram(trial: Trial) -> list[tuple[Any, Any]]:
    """Returns each sample's pixels and its target. Warm tasks share one decoding, since it is not timed."""
    if trial.task.phase != "warm":
        _load.cache_clear()
    return _load(trial.folder)
