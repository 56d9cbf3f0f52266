"""What the Python tests share: generated images, daemons in temporary homes, and ways to compare batches."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import shardfeed

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "daemon/client/python/examples"
PATIENCE = 60  # Seconds. It only bounds a hang.
AUGMENT = [{"resize": [20, 20]}, {"random_resized_crop": 10}, "random_flip"]


def picture(number, size=(16, 16)):
    """Noise that is the same for the same number."""
    return np.random.default_rng([7, number]).integers(256, size=(*size, 3), dtype=np.uint8)


def make_images(folder, count, size=(16, 16)):
    """Writes `picture(i)` as cCCC/IIIII.png, ten to a class."""
    for number in range(count):
        path = Path(folder, f"c{number // 10:03}", f"{number:05}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(number, size)).save(path)
    return folder


def fingerprints(batches):
    """One short string for each batch, which any change of name, type, shape or byte alters."""
    result = []
    for batch in batches:
        digest = hashlib.blake2b(digest_size=8)
        for name in sorted(batch):
            array = np.asarray(batch[name])
            digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
        result.append(digest.hexdigest())
    return result


def epoch_fingerprints(spec, epoch=0, **changes):
    """The fingerprints of one epoch, from a loader of its own."""
    with shardfeed.Loader(**spec | changes) as loader:
        loader.set_epoch(epoch)
        return fingerprints(loader)


def eventually(condition, what):
    """Polls until a condition gives something true, and returns that."""
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, f"still waiting until {what}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def command(*arguments, check=True, **options):
    """Runs `shardfeed` and returns the finished process, with its output as text."""
    return _run(["shardfeed", *arguments], check, options)


def python(*arguments, check=True, **options):
    """Runs this interpreter and returns the finished process, with its output as text."""
    return _run([sys.executable, *arguments], check, options)


def torchrun(ranks, *arguments, **options):
    """Runs a script on some ranks of this host, which talk over loopback."""
    rendezvous = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return python("-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *rendezvous, *arguments, **options)


def _run(words, check, options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False, **options)
    assert not check or done.returncode == 0, f"{words} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def daemon_pid(home):
    """The process id of the daemon that is running in a home, or None."""
    with contextlib.suppress(OSError, ValueError):
        pid = json.loads(Path(home, "daemon.json").read_text())["pid"]
        if is_running(pid):
            return pid
    return None


def kill_daemon(home):
    pid = daemon_pid(home)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_running(pid), "the daemon is dead")


@contextlib.contextmanager
def frozen(home):
    """Suspends the daemon in a home for the length of a block."""
    pid = daemon_pid(home)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def streams(home):
    """The open streams that the daemon in a home reports."""
    return json.loads(command("status", "--json", "--home", home).stdout)["members"][0]["streams"] or []


@contextlib.contextmanager
def temporary_home():
    home = Path(tempfile.mkdtemp(prefix="shardfeed-"))
    try:
        yield home
    finally:
        if daemon_pid(home):
            kill_daemon(home)
        shutil.rmtree(home, ignore_errors=True)
