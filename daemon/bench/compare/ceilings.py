"""What the machine can do at best: decoding alone, and copying alone."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import simplejpeg

from .data import labelled
from .measure import CORES, Contender, Epoch, Trial
from .tasks import CEILING, Task


def _on_every_core(trial: Trial, part: Callable[[int], int]) -> Epoch:
    pool = trial.cleanup.enter_context(ThreadPoolExecutor(CORES))
    return lambda: pool.map(part, range(CORES))


def _decode(trial: Trial) -> Epoch:
    paths, _ = labelled(trial.folder)

    def part(core: int) -> int:
        pixels = np.empty(1 << 28, np.uint8)
        for path in paths[core::CORES]:
            simplejpeg.decode_jpeg(Path(path).read_bytes(), buffer=pixels, strict=False)
        return len(paths[core::CORES])

    return _on_every_core(trial, part)


def _copy(trial: Trial) -> Epoch:
    shape = (trial.task.batch, 224, 224, 3)
    batches = np.ones((len(labelled(trial.folder)[0]) // shape[0], *shape), np.uint8)
    slots = np.ones((CORES, 3, *shape), np.uint8)

    def part(core: int) -> int:
        for i, batch in enumerate(batches[core::CORES]):
            slots[core, i % 3] = batch
        return len(batches[core::CORES]) * shape[0]

    return _on_every_core(trial, part)


def contenders(task: Task) -> Iterator[tuple[str, Contender]]:
    if task.name == "crop-first":
        yield f"{CEILING}libjpeg-turbo", _decode
    if task.name == "evaluate":
        yield f"{CEILING}memcpy", _copy
