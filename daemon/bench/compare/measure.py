"""Times one contender on one task."""

import contextlib
import gc
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .tasks import Task

CORES = len(os.sched_getaffinity(0))
_ROUNDS = 3

Epoch = Callable[[], Iterable[int]]
"""Runs one epoch, and yields the number of samples in each batch."""


@dataclass(frozen=True)
class Trial:
    task: Task
    folder: Path
    scratch: Path
    cleanup: contextlib.ExitStack


Contender = Callable[[Trial], Epoch]


class Result(NamedTuple):
    task: str
    contender: str
    rate: float  # samples a second
    cpu: float  # seconds for each sample


def busy_seconds() -> float:
    """The CPU time of all our cores so far, so that a daemon, workers and the kernel's threads all count."""
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    user_nice_system_irq_softirq = (1, 2, 3, 6, 7)
    ticks = sum(int(line[i]) for line in lines if line[0] in ours for i in user_nice_system_irq_softirq)
    return ticks / os.sysconf("SC_CLK_TCK")


def timed(work: Callable[[], int]) -> tuple[float, float]:
    """Returns the rate and the CPU time for each sample of work that returns its number of samples."""
    began, busy = time.perf_counter(), busy_seconds()
    samples = work()
    return samples / (time.perf_counter() - began), (busy_seconds() - busy) / samples


def steady(epoch: Epoch, seconds: float) -> tuple[float, float]:
    """Times whole epochs after an untimed one: the median of three rounds, or of fewer if they are long."""

    def one_round() -> int:
        samples, end = 0, time.perf_counter() + seconds / _ROUNDS
        while time.perf_counter() < end:
            samples += sum(epoch())
        return samples

    sum(epoch())
    os.sync()
    rounds, end = list[tuple[float, float]](), time.perf_counter() + 2 * seconds
    while len(rounds) < _ROUNDS and time.perf_counter() < end:
        rounds.append(timed(one_round))
    return statistics.median(r[0] for r in rounds), statistics.median(r[1] for r in rounds)


def measure(task: Task, contender: Contender, folder: Path, seconds: float) -> tuple[float, float]:
    for path in folder.rglob("*"):  # Everybody starts with the files in the page cache.
        if path.is_file():
            path.read_bytes()
    gc.collect()
    os.sync()
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, contextlib.ExitStack() as cleanup:
        trial = Trial(task, folder, Path(scratch), cleanup)
        if task.phase == "warm":
            return steady(contender(trial), seconds)

        def from_nothing() -> int:
            epoch = contender(trial)
            return sum(sum(epoch()) for _ in range(10 if task.phase == "ten" else 1))

        return timed(from_nothing)
