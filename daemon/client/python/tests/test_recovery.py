"""Daemons and workers that die, freeze or do not fit."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest
from harness import command, daemon_pid, epoch_fingerprints, eventually, fingerprints, frozen, kill_daemon, streams

import shardfeed

WORKER = """
import json, os, sys, shardfeed
loader = shardfeed.Loader(**json.loads(sys.argv[1]))
batch = next(iter(loader))
if os.fork():
    print("reading", flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("end", [kill_daemon, lambda home: command("stop", "--home", home)], ids=["kill", "stop"])
def test_the_end_of_a_daemon_is_only_a_pause(spec, own_home, transport, end):
    kept = []
    with shardfeed.Loader(**spec, home=own_home, transport=transport, prefetch=2) as loader:
        for _ in range(2):
            for batch in loader:
                kept.append(batch)
                if len(kept) in (1, 6, 12, 18):
                    end(own_home)
        assert loader.stats()["reconnects"] >= 4
    assert fingerprints(kept) == epoch_fingerprints(spec) + epoch_fingerprints(spec, 1)


def test_a_killed_worker_frees_its_stream_even_if_its_child_lives(spec, own_home, transport):
    arguments = json.dumps(spec | {"home": own_home, "transport": transport}, default=str)
    with subprocess.Popen([sys.executable, "-c", WORKER, arguments], stdin=-1, stdout=-1) as worker:
        assert worker.stdout.readline() == b"reading\n"
        pid = daemon_pid(own_home)
        assert len(streams(own_home)) == 1
        worker.kill()
        eventually(lambda: not streams(own_home), "the stream has ended")
    assert epoch_fingerprints(spec, home=own_home) == epoch_fingerprints(spec)
    assert daemon_pid(own_home) == pid


def test_a_frozen_daemon_times_out_and_the_loop_can_go_on(spec, own_home, transport):
    with shardfeed.Loader(**spec | {"timeout": 3}, home=own_home, transport=transport, prefetch=1) as loader:
        command("start", "--home", own_home)
        loop = iter(loader)
        batches = [next(loop)]
        with frozen(own_home), pytest.raises(shardfeed.DaemonError, match="no progress for 3 s"):
            while True:
                batches.append(next(loop))
        assert fingerprints([*batches, *loop]) == epoch_fingerprints(spec)


def test_three_deaths_at_one_position_raise(spec, own_home, monkeypatch):
    request = shardfeed._nats.Connection.request

    def deadly(connection, subject, payload, wait):
        if subject.endswith(".open"):
            victims.append(daemon_pid(own_home))
            kill_daemon(own_home)
        request(connection, subject, payload, wait)

    victims = []
    monkeypatch.setattr(shardfeed._nats.Connection, "request", deadly)
    with pytest.raises(shardfeed.DaemonError, match="3 times at the same position.*daemon.log"):
        epoch_fingerprints(spec, home=own_home)
    assert len(set(victims)) == len(victims) == 3


def test_another_protocol_is_refused_with_both_versions(spec, monkeypatch):
    monkeypatch.setattr(shardfeed._arguments, "PROTOCOL", 99)
    monkeypatch.setattr(shardfeed._arguments, "__version__", "9.9.9")
    with pytest.raises(shardfeed.DaemonError, match=rf"9\.9\.9.*{shardfeed.__version__}.*shardfeed stop"):
        epoch_fingerprints(spec)


def test_the_package_and_the_daemon_are_one_release(spec, shared_home):
    epoch_fingerprints(spec)
    assert json.loads((shared_home / "daemon.json").read_text())["version"] == shardfeed.__version__


def test_a_daemon_that_cannot_start_says_why(spec, own_home, monkeypatch):
    monkeypatch.setenv("SHARDFEED_THREADS", "many")
    with pytest.raises(shardfeed.DaemonError, match="many"):
        epoch_fingerprints(spec, home=own_home)


def test_a_home_that_is_a_file_is_named(spec, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(shardfeed.DaemonError, match="taken"):
        epoch_fingerprints(spec, home=tmp_path / "taken")


def test_a_missing_command_is_named(spec, own_home, monkeypatch):
    monkeypatch.setenv("PATH", str(own_home))
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(own_home))
    with pytest.raises(shardfeed.DaemonError, match="not on PATH"):
        epoch_fingerprints(spec, home=own_home)


def test_a_home_too_long_for_a_socket_address_works(spec, own_home):
    home = own_home / ("deep" * 30)
    try:
        assert epoch_fingerprints(spec, home=home, transport="shm") == epoch_fingerprints(spec)
    finally:
        with contextlib.suppress(TypeError):
            os.kill(daemon_pid(home), signal.SIGKILL)
