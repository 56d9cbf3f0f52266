"""torch's DataLoader with torchvision: a persistent worker for each core, one thread in each."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import webdataset
from PIL import Image
from torchvision import io, tv_tensors
from torchvision.transforms import v2

from .data import color_table, files, labelled, pairs
from .decoded import in_ram, read_classes
from .measure import CORES, Contender, Epoch, Trial
from .tasks import MEAN, STD, Task

torch.set_num_threads(1)


class _Mapped:
    def __init__(self, items: Sequence[tuple[Any, Any]], transform: Callable[[Any, Any], Any]) -> None:
        self.items, self.transform = items, transform

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, i: int) -> Any:
        return self.transform(*self.items[i])


def _epoch(trial: Trial, dataset: Any, **options: Any) -> Epoch:
    loader = torch.utils.data.DataLoader(
        dataset, trial.task.batch, num_workers=CORES, persistent_workers=True, **options
    )
    return lambda: (len(batch[0]) for batch in loader)


def data_loader(trial: Trial, items: Sequence[tuple[Any, Any]], transform: Callable[[Any, Any], Any]) -> Epoch:
    return _epoch(trial, _Mapped(items, transform), shuffle=True)


def _recipe(task: Task) -> Any:
    """Returns the transform of a PIL image, or of a tensor whose memory has its channels last, which is the fastest."""
    crop = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    steps = {
        "crop": crop,
        "classify": [*crop, v2.TrivialAugmentWide()],
        "simclr": [
            *crop,
            v2.RandomApply([v2.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
            v2.RandomGrayscale(0.2),
            v2.RandomApply([v2.GaussianBlur(23)], 0.5),
        ],
        "clips": [v2.Resize(256), v2.RandomCrop(224), v2.RandomHorizontalFlip()],
        "tiny": [v2.RandomCrop(32, padding=4), v2.RandomHorizontalFlip()],
    }[task.work]
    steps = [*steps, v2.PILToTensor(), *([v2.RandomErasing(0.1)] if task.work == "classify" else [])]
    if task.dtype != "uint8":
        dtype = getattr(torch, task.dtype)
        steps += [v2.ToDtype(dtype), v2.Normalize([255 * m for m in MEAN], [255 * s for s in STD], inplace=True)]
    recipe = v2.Compose(steps)
    if task.work == "simclr":
        return lambda image: torch.stack([recipe(image), recipe(image)])
    if task.channels_first:
        return recipe
    return lambda image: recipe(image).movedim(-3, -1)


def _tensor(array: Any) -> Any:
    return torch.from_numpy(array).movedim(-1, -3)


def _clip(frames: Any) -> Any:
    start = random.randint(0, len(frames) - 16)
    return frames[start : start + 16]


def _from_ram(trial: Trial) -> Epoch:
    items, work = in_ram(trial), trial.task.work
    if work == "camvid":
        return data_loader(trial, items, lambda image, mask: (torch.from_numpy(image).float().div_(255), mask))
    if work == "coco":
        return data_loader(trial, items, _letterbox)
    recipe = _recipe(trial.task)
    return data_loader(trial, items, lambda x, label: (recipe(_tensor(_clip(x) if work == "clips" else x)), label))


def _letterbox(image: Any, rows: Any) -> Any:
    boxes = tv_tensors.BoundingBoxes(rows[:, :4], format="XYXY", canvas_size=image.shape[:2])
    image, boxes = v2.Resize(None, max_size=640)(_tensor(image), boxes)
    padding = v2.Pad([0, 0, 640 - image.shape[2], 640 - image.shape[1]])
    image, boxes = v2.RandomHorizontalFlip()(*padding(image, boxes))
    return image.movedim(0, -1), boxes, rows[:, 4]


def _from_pillow_in_ram(trial: Trial) -> Epoch:
    items, recipe = [(Image.fromarray(image), label) for image, label in in_ram(trial)], _recipe(trial.task)
    return data_loader(trial, items, lambda image, label: (recipe(image), label))


def _decode(path: str | Path) -> Any:
    return io.decode_image(str(path), io.ImageReadMode.RGB)


def _open(path: str) -> Any:
    return Image.open(path).convert("RGB")


def _from_files(read: Callable[[str], Any], trial: Trial) -> Epoch:
    recipe = _recipe(trial.task)
    items = list(zip(*labelled(trial.folder), strict=True))
    return data_loader(trial, items, lambda path, label: (recipe(read(path)), label))


def _read_clip(folder: str) -> Any:
    return torch.stack([_decode(path).movedim(0, -1) for path in _clip(files(Path(folder), "*"))]).movedim(-1, 1)


def _camvid(trial: Trial) -> Epoch:
    table = color_table(trial.folder)

    def load(image: str, mask: str) -> Any:
        return _decode(image).movedim(0, -1).float().div_(255), read_classes(table, mask)

    return data_loader(trial, pairs(trial.folder), load)


def _depth(trial: Trial) -> Epoch:
    def load(image: str, depth: str) -> Any:
        small = Image.open(image).resize((256, 256), Image.Resampling.LANCZOS)
        return np.array(small), np.array(Image.open(depth).convert("F").resize((256, 256), Image.Resampling.BILINEAR))

    return data_loader(trial, pairs(trial.folder), load)


def _from_tars(decoder: str, trial: Trial) -> Epoch:
    shards = [str(path) for path in files(trial.folder, "*.tar")]

    def to_tensor(_key: str, data: bytes) -> Any:
        return io.decode_image(torch.frombuffer(bytearray(data), dtype=torch.uint8), io.ImageReadMode.RGB)

    handler = "pil" if decoder == "Pillow" else lambda key, data: to_tensor(key, data) if key == ".jpg" else None
    samples = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(1000).decode(handler)
    return _epoch(trial, samples.to_tuple("jpg", "cls").map_tuple(_recipe(trial.task), int))


def contenders(task: Task) -> Iterator[tuple[str, Contender]]:
    if task.work in ("reencode", "evaluate", "varied"):
        return
    if task.phase != "first":
        yield "torchvision, arrays in RAM", _from_ram
        if task.work in ("classify", "simclr"):
            yield "torchvision, Pillow images in RAM", _from_pillow_in_ram
    elif task.data == "photos":
        yield "torchvision, files", partial(_from_files, _decode)
        yield "torchvision, files through Pillow", partial(_from_files, _open)
    elif task.data == "tars":
        yield "webdataset, Pillow", partial(_from_tars, "Pillow")
        yield "webdataset, torchvision", partial(_from_tars, "torchvision")
    elif task.data == "frames":
        yield "torchvision, files", partial(_from_files, _read_clip)
    elif task.data == "camvid":
        yield "torchvision, files", _camvid
    elif task.data == "depth":
        yield "torch and Pillow, files", _depth
