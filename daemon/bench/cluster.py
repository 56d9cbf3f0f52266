"""Measures a cluster of daemons on loopback: agreement, the cost of an idle member, and recovery from a restart.

It needs `shardfeed` on PATH, the Python package and Pillow, and prints JSON. The ranks are threads of this process.
"""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from PIL import Image

import shardfeed

PATIENCE = 120


class Member:
    """One daemon, which can be killed and started again."""

    def __init__(self, folder: Path, name: str, seed: "Member | None") -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address: str = f"127.0.0.1:{probe.getsockname()[1]}"
        self.home = folder / name
        self._command = ["shardfeed", "serve", f"--home={self.home}", f"--name={name}", "--log-level=error"]
        self._command += [f"--key-file={folder}/key", f"--bind={self.address}", f"--join={(seed or self).address}"]
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(self._command)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def await_members(self, count: int) -> None:
        give_up = time.monotonic() + PATIENCE
        while time.monotonic() < give_up and self._process.poll() is None:
            status = ["shardfeed", "status", "--json", f"--home={self.home}"]
            answer = subprocess.run(status, capture_output=True, check=False)
            if answer.returncode == 0 and sum("pid" in m for m in json.loads(answer.stdout)["members"]) == count:
                return
            time.sleep(0.1)
        raise SystemExit(f"{self.home.name} does not hear from {count} members")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_megabytes(self) -> float:
        pages = int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") / 1e6


def summary(values: list[float]) -> dict[str, float]:
    return {"median": round(statistics.median(values), 3), "max": round(max(values), 3)}


def idle(members: list[Member], seconds: float) -> dict[str, Any]:
    before = [member.cpu_seconds() for member in members]
    time.sleep(seconds)
    shares = [100 * (member.cpu_seconds() - then) / seconds for member, then in zip(members, before, strict=True)]
    return {
        "percent_of_a_core": summary(shares),
        "resident_mb": summary([member.resident_megabytes() for member in members]),
    }


def agree(members: list[Member], spec: dict[str, Any], ranks: int, job: str, auto: bool) -> float:
    """Returns the seconds from the last arrival until every worker has its number or, if that was given, a batch."""
    barrier = threading.Barrier(ranks, timeout=PATIENCE)

    def work(rank: int) -> tuple[float, float]:
        home = members[rank * len(members) // ranks].home
        # Without a name, loaders that share a process would count as a job's first, second and so on.
        seat: dict[str, Any] = {"job": job, "name": "bench", "rank": "auto" if auto else rank, "world_size": ranks}
        with shardfeed.Loader(**spec, **seat, home=home) as loader:
            len(loader)  # Lists the source, which is no part of the meeting.
            barrier.wait()
            arrived = time.monotonic()
            _ = loader.rank if auto else loader.peek()
            served = time.monotonic()
            barrier.wait()
            return arrived, served

    with ThreadPoolExecutor(ranks) as pool:
        arrived, served = zip(*pool.map(work, range(ranks)), strict=True)
    return float(max(served) - max(arrived))


def recover(member: Member, spec: dict[str, Any], repeats: int) -> list[float]:
    """Returns the seconds from the launch of a killed daemon's successor to its first batch."""
    seconds = []
    with shardfeed.Loader(**spec, home=member.home) as loader:
        batches = (batch for _ in range(1 << 30) for batch in loader)
        next(batches)
        for _ in range(repeats):
            reconnects = loader.stats()["reconnects"]
            member.kill()
            launched = time.monotonic()
            member.start()
            while loader.stats()["reconnects"] == reconnects:
                next(batches)
            seconds.append(time.monotonic() - launched)
    return seconds


def measure(folder: Path, daemons: int, ranks: int, idle_seconds: float, repeats: int) -> dict[str, Any]:
    (folder / "images").mkdir()
    for number in range(4 * ranks):
        Image.effect_noise((16, 16), 64).save(folder / f"images/{number}.png")
    spec = {"source": folder / "images", "batch_size": 1, "shuffle": True, "prefetch": 1, "timeout": PATIENCE}
    (folder / "key").write_bytes(subprocess.check_output(["shardfeed", "keygen"]))
    members: list[Member] = []
    with contextlib.ExitStack() as stack:
        for number in range(daemons):
            members.append(Member(folder, f"m{number:03}", members[0] if members else None))
            stack.callback(members[-1].kill)
            members[-1].await_members(len(members))
        for member in members:
            member.await_members(daemons)
        return {
            "daemons": daemons,
            "ranks": ranks,
            "idle_member": idle(members, idle_seconds),
            "batch_seconds": summary([agree(members, spec, ranks, f"given-{i}", False) for i in range(repeats)]),
            "agree_seconds": summary([agree(members, spec, ranks, f"auto-{i}", True) for i in range(repeats)]),
            "restart_seconds": summary(recover(members[-1], spec, repeats)),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemons", type=int, default=32)
    parser.add_argument("--ranks", type=int, default=256)
    parser.add_argument("--idle-seconds", type=float, default=30)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="shardfeed-") as scratch:
        print(json.dumps(measure(Path(scratch), **vars(arguments)), indent=2))
