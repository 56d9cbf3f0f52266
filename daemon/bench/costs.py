"""What Shardfeed costs on its own: next(), memory, monitoring, listing, and a shard that outgrows memory."""

import argparse
import contextlib
import os
import socket
import statistics
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from compare.data import LAYOUT, Data
from compare.measure import Trial, steady, timed
from compare.ours import command, sizes, spec_of, start
from compare.tasks import TASKS
from PIL import Image

import shardfeed

CROP = next(task for task in TASKS if task.name == "crop")


@contextlib.contextmanager
def trial_on(folder: Path) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, contextlib.ExitStack() as cleanup:
        yield Trial(CROP, folder, Path(scratch), cleanup)


@contextlib.contextmanager
def warm_loader(data: Data, variables: dict[str, str], **options: Any) -> Iterator[tuple[Trial, shardfeed.Loader]]:
    with trial_on(data.folder("photos")) as trial:
        spec = spec_of(CROP, str(trial.folder))
        start(trial, spec, **variables)
        with shardfeed.Loader(**spec, **options, home=trial.scratch) as loader:
            yield trial, loader


def daemon_pid(trial: Trial) -> str:
    return (trial.scratch / "daemon.pid").read_text().strip()


def private_bytes(trial: Trial) -> int:
    """The daemon's memory apart from batch slots and mapped files."""
    return 1024 * int(Path(f"/proc/{daemon_pid(trial)}/status").read_text().split("RssAnon:")[1].split()[0])


def next_call(data: Data) -> None:
    for framework in "numpy", "torch":
        with warm_loader(data, {}, framework=framework) as (_, loader):
            batches = (batch for _ in range(100) for batch in loader)
            times: tuple[list[float], list[float]] = [], []
            for _ in range(100):
                time.sleep(0.05)  # A training step, during which the next batches get ready.
                for series in times:
                    began = time.thread_time()
                    next(batches)
                    series.append((time.thread_time() - began) * 1e6)
        first, second = (f"{statistics.median(series):.0f} µs" for series in times)
        print(f"CPU time of next() with {framework}: {first} after a step, and {second} straight after another")


def memory(data: Data) -> None:
    with warm_loader(data, {}) as (trial, loader):
        megabytes = []
        for _ in range(50):
            sum(sizes(loader))
            megabytes.append(private_bytes(trial) // 10**6)
    print(f"private MB after epochs 1, 10, 20 ... 50: {[megabytes[0], *megabytes[9::10]]}, at most {max(megabytes)}")


def monitoring(data: Data) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def watch(stop: threading.Event) -> None:
        while not stop.is_set():
            for path in "metrics", "status":  # The dashboard asks for the status once a second.
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://{address}/{path}"
                ) as page:
                    page.read()
            stop.wait(1)

    with warm_loader(data, {"SHARDFEED_HTTP": address}) as (_, loader):
        ratios = []
        for _ in range(8):
            alone, stop = steady(partial(sizes, loader), 3)[0], threading.Event()
            (watcher := threading.Thread(target=watch, args=(stop,))).start()
            ratios.append(timed(lambda: sum(sum(sizes(loader)) for _ in range(20)))[0] / alone)
            stop.set()
            watcher.join()
    spread = f"{min(ratios):.1%} to {max(ratios):.1%}"
    print(f"throughput while watched each second: median {statistics.median(ratios):.1%}, from {spread}")


def _list(what: str, source: dict[str, Any], work: Path) -> None:
    with trial_on(work / "listing") as trial:
        command(trial, "start")
        trial.cleanup.callback(command, trial, "stop")
        before, began = private_bytes(trial), time.perf_counter()
        with shardfeed.Loader(source=source, batch_size=1, home=trial.scratch) as loader:
            count, seconds = loader.num_samples, time.perf_counter() - began
            peak = private_bytes(trial) - before
            time.sleep(13)  # An idle daemon gives its garbage back.
            kept = private_bytes(trial) - before
    print(f"{count:,} {what}: {seconds:.1f} s, {peak / count:.0f} bytes each at first and {kept / count:.0f} at rest")


def listing(data: Data) -> None:
    root = data.work / "listing"
    names = [f"n{i // 1280:08}/n{i // 1280:08}_{i}.JPEG" for i in range(1_280_000)]
    if not (root / names[-1]).exists():
        for i, name in enumerate(names):
            if i % 1280 == 0:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        Image.new("RGB", (8, 8)).save(root / names[0], "jpeg")  # Only the first is read.
    os.sync()
    _list("files in class folders", {"type": "folder", "path": str(root)}, data.work)
    for copies in 1, 10:
        manifest = data.work / "manifest.csv"
        with manifest.open("w") as text:
            text.write("image,label\n")
            for _ in range(copies):
                text.writelines(f"{name},{name[:9]}\n" for name in names)
        _list("rows of a manifest", {"type": "manifest", "path": str(manifest), "root": str(root)}, data.work)
        manifest.unlink()


def beyond_memory(data: Data, cgroup: Path) -> None:
    """Runs the daemon in a cgroup whose memory limit the caller has set, to a quarter of the 4 GB shard."""
    for size in "0", "500MB", "2GB", "":
        with trial_on(data.folder("photos")) as trial:
            for path in trial.folder.glob("*/*"):  # The files must count against the limit too.
                with path.open() as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            enter = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(cgroup / "cgroup.procs")]
            command(trial, "start", through=enter, SHARDFEED_CACHE_SIZE=size)
            trial.cleanup.callback(command, trial, "stop")
            with shardfeed.Loader(**spec_of(CROP, str(trial.folder)), home=trial.scratch) as loader:
                rates = [f"{timed(lambda: sum(sizes(loader)))[0]:,.0f}" for _ in range(6)]
        print(f"--cache-size {size or 'by default'}: samples a second in each epoch: {', '.join(rates)}")


def main() -> None:
    parts: dict[str, Callable[[Data], None]] = {f.__name__: f for f in (next_call, memory, monitoring, listing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help=LAYOUT)
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--cgroup", type=Path, help="a cgroup limited to 1 GB, for a shard that outgrows memory")
    options = parser.parse_args()
    data = Data(options.data.resolve(), options.work.resolve())
    for name in options.parts:
        parts[name](data)
    if options.cgroup:
        beyond_memory(data, options.cgroup)


if __name__ == "__main__":
    main()
