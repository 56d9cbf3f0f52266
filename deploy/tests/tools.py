"""Runs real tools for the tests of deploy/, also as users that have a number and no account."""

import contextlib
import os
import shutil
import subprocess
import sys
import urllib.request

import pytest
from harness import PATIENCE, ROOT

DEPLOY = ROOT / "deploy"

# The interpreter may be closed to other users, so it imports first and changes its user afterwards.
_BECOME = """
import encodings.idna, os, sys, sysconfig, harness, shardfeed
sysconfig.get_paths()
uid, *groups = map(int, sys.argv.pop(1).split())
os.setgroups(groups); os.setgid(uid); os.setuid(uid)
exec(sys.argv.pop(1))
"""


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)}")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as other users")
    need("setpriv")


def run(*words, check=True, **options):
    """Returns the finished process, with both of its outputs in stdout."""
    words = list(map(str, words))
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options)
    assert not check or done.returncode == 0, f"{words} exited with {done.returncode}:\n{done.stdout}"
    return done


@contextlib.contextmanager
def running(*words, **options):
    with subprocess.Popen(list(map(str, words)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def as_user(uid, *groups):
    """The words that run a program as a user, whose own group has the same number."""
    others = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", others, "--no-new-privs"]


def python_as(uid, groups, script):
    return [sys.executable, "-c", _BECOME, " ".join(map(str, [uid, *groups])), script]


def environment(public, **variables):
    """For a process of another user, which finds the command in `public`."""
    return os.environ | {"PATH": f"{public}/bin:/usr/bin:/bin"} | {name: str(v) for name, v in variables.items()}


def open_to_all(folder):
    for path in folder, *folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return folder


def get(url):
    """The body, or None while nothing answers."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), direct.open(url, timeout=PATIENCE) as response:
        return response.read()
    return None
