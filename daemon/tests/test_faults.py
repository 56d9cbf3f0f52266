"""A job of four ranks on three daemons, under seeded faults. FAULTS and FAULT_SEED make it a long run."""

import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import fault_worker
import pytest
from harness import AUGMENT, PATIENCE, epoch_fingerprints, eventually, make_images
from hosts import Cluster, need_namespaces

FAULTS = int(os.environ.get("FAULTS", "0"))  # 0 means each kind once.
SEED = int(os.environ.get("FAULT_SEED", "1"))
RANKS = 4
# Seconds, and how often. A fault may outlast a client's patience with silence, or gossip's memory of a member.
LENGTHS = {0.1: 150, 0.5: 80, 2: 12, 12: 3} if FAULTS else {0.3: 1}
LONG_PARTITION = 45


class Worker:
    """A rank's process, and the check of each batch that it prints."""

    def __init__(self, host, arguments, checkpoint, expected):
        self.checkpoint, self.batches, self.wrong = checkpoint, 0, []
        words = [sys.executable, fault_worker.__file__, json.dumps(arguments, default=str), json.dumps(checkpoint)]
        self.process = host.popen(words, stdout=subprocess.PIPE, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        self._reader = threading.Thread(target=self._read, args=[expected])
        self._reader.start()

    def _read(self, expected):
        with self.process.stdout as lines:
            for line in filter(lambda line: line.endswith("\n"), lines):
                epoch, step, fingerprint, self.checkpoint = json.loads(line)
                if [fingerprint] != expected[epoch][step : step + 1]:
                    self.wrong.append((epoch, step))
                self.batches += 1

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()


class Job:
    """Ranks on both transports, and one that another member serves. Like a launcher, it restarts all or none."""

    def __init__(self, hosts, spec):
        ash, beech, elm = hosts
        self._places = [(ash, {}), (beech, {}), (elm, {"transport": "nats"}), (beech, {"node": elm.name})]
        self._spec = spec | {"world_size": RANKS, "prefetch": 2, "timeout": 3 * PATIENCE}
        self._expected = [
            [epoch_fingerprints(self._spec, epoch, rank=rank) for epoch in range(fault_worker.EPOCHS)]
            for rank in range(RANKS)
        ]
        self.workers, self.batches = [], 0

    def start(self, checkpoint=(0, None)):
        for rank, (host, more) in enumerate(self._places):
            arguments = self._spec | more | {"job": "faults", "rank": rank, "home": host.home}
            self.workers.append(Worker(host, arguments, checkpoint, self._expected[rank]))

    def close(self):
        workers, self.workers = self.workers, []
        for worker in workers:
            worker.kill()
            self.batches += worker.batches
        assert [worker.wrong for worker in workers] == [[]] * len(workers), "batches differ from an undisturbed run's"

    def await_progress(self):
        """Waits for more batches than any queue on the way can have held."""
        goals = [worker.batches + 8 for worker in self.workers]

        def arrived():
            for rank, worker in enumerate(self.workers):
                assert worker.process.poll() is None, f"rank {rank} failed"
                assert not worker.wrong, f"rank {rank} got batches that differ from an undisturbed run's"
            return all(worker.batches >= goal for worker, goal in zip(self.workers, goals, strict=True))

        eventually(arrived, "every rank is served again")


class Faults:
    """Each fault is a generator that does its harm, yields, and then mends what an operator would."""

    OF_PROCESSES = ("kill", "kill_unsupervised", "stop", "freeze", "freeze_and_kill", "kill_workers")
    OF_FILES = ("damage_cache", "damage_closed_cache", "delete_cache")
    NEED_ROOT = ("fill_disk", "partition", "lose_packets")
    FATAL = ("kill", "kill_unsupervised", "stop", "freeze_and_kill", "damage_closed_cache")

    def __init__(self, job, draw):
        self.job, self.draw = job, draw

    def kill(self, host):
        host.end()
        yield
        host.start()

    def kill_unsupervised(self, host):
        host.end()
        yield
        eventually(lambda: host.pid, "a worker has restarted its daemon")

    def stop(self, host):
        host.end(signal.SIGTERM)
        yield
        host.start()

    def freeze(self, host):
        pid = eventually(lambda: host.pid, "there is a daemon")
        os.kill(pid, signal.SIGSTOP)
        yield
        os.kill(pid, signal.SIGCONT)

    def freeze_and_kill(self, host):
        os.kill(eventually(lambda: host.pid, "there is a daemon"), signal.SIGSTOP)
        yield
        host.end()
        host.start()

    def kill_workers(self, _host):
        checkpoint = self.draw.choice(self.job.workers).checkpoint
        self.job.close()
        self.job.start(checkpoint)
        yield

    def damage_cache(self, host):
        draw = random.Random(self.draw.random())  # What the cache holds must not change the faults to come.
        with contextlib.suppress(OSError):  # The daemon may delete files meanwhile.
            for path in sorted(path for path in cache_of(host).rglob("*") if path.is_file()):
                harm = draw.choice(["none", "none", "overwrite", "overwrite", "cut", "delete"])
                offset = draw.randrange(min(path.stat().st_size, 50_000) + 1)
                if harm == "overwrite":
                    with path.open("r+b") as file:
                        file.seek(offset)
                        file.write(draw.randbytes(draw.choice([1, 4096])))
                elif harm == "cut":
                    os.truncate(path, offset)
                elif harm == "delete":
                    path.unlink()
        yield

    def damage_closed_cache(self, host):
        host.end(self.draw.choice([signal.SIGKILL, signal.SIGTERM]))
        yield from self.damage_cache(host)
        host.start()

    def delete_cache(self, host):
        shutil.rmtree(cache_of(host), ignore_errors=True)
        yield

    def fill_disk(self, host):
        """Deletes the cache too, or the daemon would have nothing to write."""
        ballast = cache_of(host).with_name("ballast")
        shutil.rmtree(cache_of(host), ignore_errors=True)
        with ballast.open("wb", buffering=0) as file, contextlib.suppress(OSError):
            while file.write(bytes(1 << 20)):
                pass
        yield
        ballast.unlink()

    def partition(self, host):
        return self.lose_packets(host, percent=100)

    def lose_packets(self, host, percent=30):
        rule = f"iifname lan numgen random mod 101 <= {percent} drop"
        chains = f"chain a {{ type filter hook input priority 0; {rule}; }}; "
        chains += f"chain b {{ type filter hook output priority 0; {rule.replace('iif', 'oif')}; }};"
        host.namespace.run(f"echo 'table inet faults {{ {chains} }}' | nft -f -")
        yield
        host.namespace.run("nft delete table inet faults")


def disk_of(host):
    return host.home.with_suffix(".disk")


def cache_of(host):
    root = f"/proc/{host.namespace.pid}/root" if host.namespace else ""
    return Path(f"{root}{disk_of(host)}/cache")


def rounds(draw, kinds, hosts, spared):
    """Yields lengths, each with faults to happen at once on different hosts."""
    count, deck = FAULTS or len(kinds), []
    while count:
        faults, free = [], draw.sample(hosts, len(hosts))
        for _ in range(min(draw.randint(1, len(hosts)), count)):
            deck = deck or draw.sample(kinds, len(kinds))
            host = next((host for host in free if host is not spared or deck[-1] not in Faults.FATAL), None)
            if host:
                free.remove(host)
                faults.append((deck.pop(), host))
        count -= len(faults)
        yield draw.choices(list(LENGTHS), list(LENGTHS.values()))[0], faults
    if FAULTS and "partition" in kinds:
        yield LONG_PARTITION, [("partition", hosts[0])]


def descriptors(pid):
    """What a process holds open, apart from the files of the cache."""
    names = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(link))
    return [name for name in names if "/cache/" not in name or name.endswith("(deleted)")]


def slot_mappings(pid):
    return len({line.split()[4] for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "memfd:" in line})


def private_megabytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10


def processes_in(folder):
    found = []
    for line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if os.fsencode(folder) in line.read_bytes():
                found.append(line.read_bytes())
    return found


def assert_no_crash(cluster):
    """Workers would ride out a daemon's own crash too, so only its log tells."""
    for log in *cluster.folder.glob("*.log"), *cluster.folder.glob("*/daemon.log"):
        crash = re.search(r"(?ms)^(panic|fatal error).{0,3000}", log.read_text())
        assert not crash, crash[0]


def assert_nothing_left(cluster, job, usual_descriptors):
    for worker in job.workers:
        pid = worker.process.pid
        eventually(lambda pid=pid: len(descriptors(pid)) <= 8 and slot_mappings(pid) <= 2, "a worker holds one stream")
    job.close()
    for host in cluster.hosts:
        eventually(lambda host=host: not host.status()["jobs"], f"{host.name} has forgotten the job")
        eventually(lambda host=host: not slot_mappings(host.pid), f"{host.name} has freed its slots")
        eventually(lambda host=host: len(descriptors(host.pid)) <= usual_descriptors, f"{host.name} has closed all")
        eventually(lambda host=host: private_megabytes(host.pid) < 128, f"{host.name} has given its memory back")
    for host in cluster.hosts:
        host.end(signal.SIGTERM)
    eventually(lambda: not processes_in(cluster.folder), "no process is left")


@pytest.mark.parametrize("where", ["loopback", "namespaces"])
def test_faults_cost_only_time(where, tmp_path):
    kinds = Faults.OF_PROCESSES + Faults.OF_FILES
    if where == "namespaces":
        need_namespaces()
        kinds = Faults.NEED_ROOT + (kinds if FAULTS else ("kill_workers",))
    spec = {"source": make_images(tmp_path, 270), "batch_size": 2, "shuffle": True, "ops": AUGMENT}
    draw, done = random.Random(SEED), collections.Counter()
    with Cluster(namespaces=where == "namespaces") as cluster, contextlib.closing(Job(cluster.hosts, spec)) as job:
        for host in cluster.hosts:
            disk_of(host).mkdir()
            host.flags += ["--cache-dir", disk_of(host) / "cache"]
            if host.namespace:
                host.namespace.run(f"mount -t tmpfs -o size=128m disk {disk_of(host)}")
        cluster.start()
        # A killed daemon leaks nothing, so one lives through every other fault.
        spared = cluster.hosts[1]
        usual_descriptors = len(descriptors(spared.pid)) + 4
        job.start()
        job.await_progress()
        for seconds, faults in rounds(draw, kinds, cluster.hosts, spared):
            signal.alarm(10 * PATIENCE)  # The limit on a test's length holds for each round.
            names = " ".join(f"{kind}({host.name})" for kind, host in faults)
            print(f"{time.strftime('%X')} seed {SEED}, fault {done.total()}, {seconds} s: {names}", flush=True)
            running = [getattr(Faults(job, draw), kind)(host) for kind, host in faults]
            for fault in running:
                next(fault)
            time.sleep(seconds)
            for fault in running:
                next(fault, None)
            job.await_progress()
            assert_no_crash(cluster)
            done.update(kind for kind, _ in faults)
        cluster.await_whole()
        assert_nothing_left(cluster, job, usual_descriptors)
    print(f"{done.total()} faults and {job.batches} equal batches: {dict(done)}")
