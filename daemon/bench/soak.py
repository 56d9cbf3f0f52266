"""Runs one daemon while jobs come and go, and says whether its memory, goroutines and descriptors stay flat.

    python daemon/bench/soak.py --minutes 60

It needs Linux, Pillow, the `shardfeed` package and the `shardfeed` command. The exit status is 1 if a measure grew or
a job failed.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import multiprocessing
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import shardfeed

IMAGES = 120
CACHE_SIZE = "6MB"  # Holds two or three of the specs' caches, so that most jobs evict one.
ROUNDS = 60  # Of jobs, each followed by a sample while the daemon is idle.
PATIENCE = 120
STEP_SECONDS = 0.1
# What a measure may gain, besides GROWTH. It is about one Badger database, a few of which stay open between jobs.
SLACK = {"private MB": 8.0, "heap MB": 2.0, "goroutines": 15.0, "descriptors": 10.0}
GROWTH = 1.1


def make_images(folder: Path) -> None:
    noise = np.random.default_rng(0)
    for number in range(IMAGES):
        path = folder / f"class{number % 4}" / f"{number}.{'png' if number % 5 == 0 else 'jpg'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise.integers(256, size=(96 + number % 7, 128, 3), dtype=np.uint8)).save(path)
    (folder / "class0" / "broken.jpg").write_bytes(b"no picture")


def draw_spec(draw: random.Random, folder: Path) -> dict[str, Any]:
    size = draw.randrange(48, 96, 4)
    ops = draw.choice(
        [
            [{"resize": [size, size]}],
            [{"limit_size": size}, {"random_resized_crop": 32}, "random_flip"],
            [{"resize_smallest": size}, {"random_crop": 40}, "normalize"],
        ]
    )
    return {
        "source": str(folder),
        "ops": ops,
        "batch_size": draw.choice([8, 16, 32]),
        "shuffle": draw.choice([False, True, "global"]),
        "layout": draw.choice(["channels_last", "channels_first"]),
        "transport": draw.choice(["shm", "nats"]),
        "max_bad": 4,
        "timeout": PATIENCE,
    }


def work(arguments: dict[str, Any], steps: int) -> None:
    warnings.simplefilter("ignore")  # The broken file is there on purpose.
    with shardfeed.Loader(**arguments) as loader:
        for _ in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), steps):
            time.sleep(STEP_SECONDS)


class Soak:
    def __init__(self, folder: Path, pid: int, port: int, seed: int) -> None:
        self.folder, self.pid, self.port = folder, pid, port
        self.draw = random.Random(seed)
        self.counts: Counter[str] = Counter()

    def get(self, path: str) -> bytes:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.port}{path}", timeout=PATIENCE) as response:
            return bytes(response.read())

    def metrics(self) -> dict[str, float]:
        lines = (line.rsplit(" ", 1) for line in self.get("/metrics").decode().splitlines() if line[0] != "#")
        return {name: float(value) for name, value in lines}

    def await_idle(self) -> None:
        give_up = time.monotonic() + PATIENCE
        while time.monotonic() < give_up:
            with contextlib.suppress(OSError):
                if not json.loads(self.get("/status"))["jobs"]:
                    return
            time.sleep(0.2)
        raise SystemExit("the daemon is not ready, or still lists a job whose workers have gone")

    def start_job(self) -> Iterator[tuple[multiprocessing.process.BaseProcess, float]]:
        """Yields each worker, and when to kill it."""
        self.counts["jobs"] += 1
        spec, world_size = draw_spec(self.draw, self.folder / "images"), self.draw.randint(1, 3)
        spec |= {"home": self.folder / "home", "job": f"soak-{self.counts['jobs']}", "world_size": world_size}
        steps, doomed = self.draw.randint(5, 60), self.draw.random() < 0.3
        for rank in range(world_size):
            arguments = (spec | {"rank": rank}, 10**9 if doomed else steps)
            worker = multiprocessing.get_context("fork").Process(target=work, args=arguments, daemon=True)
            worker.start()
            yield worker, time.monotonic() + (self.draw.uniform(0, 4) if doomed else float("inf"))

    def run_jobs(self, seconds: float) -> None:
        """Keeps a few workers busy, scrapes every second, and returns once the last has gone."""
        end = time.monotonic() + seconds
        workers = dict(self.start_job())
        while workers:
            time.sleep(1)
            self.metrics()
            self.get("/status")
            for worker, kill_at in list(workers.items()):
                if time.monotonic() > kill_at:
                    worker.kill()
                    worker.join()
                    self.counts["killed workers"] += 1
                elif worker.is_alive():
                    continue
                else:
                    self.counts["failed workers" if worker.exitcode else "finished workers"] += 1
                del workers[worker]
                worker.close()
            if len(workers) < 3 and time.monotonic() < end:
                workers.update(self.start_job())

    def sample(self) -> dict[str, float]:
        self.await_idle()
        for _ in range(2):  # A sync.Pool lasts through one collection.
            self.get("/debug/pprof/heap?gc=1")
        metrics = self.metrics()
        self.counts["evictions"] = int(metrics["shardfeed_cache_evicted_databases_total"])
        self.counts["batches"] = int(metrics["shardfeed_batches_total"])
        private = re.findall(r"^Rss(?:Anon|Shmem):\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text(), re.MULTILINE)
        return {
            "private MB": sum(map(int, private)) * 1024 / 1e6,
            "heap MB": metrics["go_memstats_heap_alloc_bytes"] / 1e6,
            "goroutines": metrics["go_goroutines"],
            "descriptors": metrics["process_open_fds"],
        }


def is_flat(name: str, values: list[float]) -> bool:
    """Compares the last quarter of the run with the second. The first is for warming up."""
    quarter = max(len(values) // 4, 1)
    early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
    flat = late <= early * GROWTH + SLACK[name]
    print(
        f"{name:12} early {early:7.1f}   late {late:7.1f}   peak {max(values):7.1f}   {'flat' if flat else 'GROWING'}"
    )
    return flat


def run(soak: Soak, seconds: float) -> bool:
    soak.await_idle()
    start = time.monotonic()
    samples: list[dict[str, float]] = []
    print("".join(f"{title:>13}" for title in ["minute", "jobs", *SLACK]))
    while len(samples) < 4 or time.monotonic() < start + seconds:
        soak.run_jobs(seconds / ROUNDS)
        samples.append(soak.sample())
        row = [round((time.monotonic() - start) / 60, 1), soak.counts["jobs"], *samples[-1].values()]
        print("".join(f"{round(value, 1):13g}" for value in row), flush=True)
    print(", ".join(f"{count} {name}" for name, count in soak.counts.items()))
    flat = [is_flat(name, [sample[name] for sample in samples]) for name in SLACK]
    return all(flat) and not soak.counts["failed workers"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="shardfeed-soak-") as name:
        folder = Path(name)
        make_images(folder / "images")
        flags = [f"--home={folder / 'home'}", f"--cache-size={CACHE_SIZE}", f"--http={port}", "--pprof"]
        with subprocess.Popen(["shardfeed", "serve", "--log-level=error", *flags]) as daemon:
            print(f"daemon {daemon.pid} at http://127.0.0.1:{port}")
            try:
                passed = run(Soak(folder, daemon.pid, port, options.seed), options.minutes * 60)
            finally:
                daemon.terminate()
    print("passed" if passed else "FAILED")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
