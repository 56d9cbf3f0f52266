"""Forks, threads, signals and event loops around a loader."""

import asyncio
import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, epoch_fingerprints, fingerprints, frozen

import shardfeed

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*")


class Child:
    """Calls a function in a forked child, once `result` is asked for."""

    def __init__(self, function):
        self._pipe, other = multiprocessing.Pipe()

        def run():
            other.recv()
            try:
                other.send(function())
            except shardfeed.Error as error:
                other.send(error)

        self._process = multiprocessing.get_context("fork").Process(target=run, daemon=True)
        self._process.start()

    def result(self):
        self._pipe.send(None)
        assert self._pipe.poll(PATIENCE)
        result = self._pipe.recv()
        self._process.join()
        return result


def test_a_child_cannot_use_or_disturb_a_connected_loader(spec, transport):
    with shardfeed.Loader(**spec, transport=transport) as loader:
        loop = iter(loader)
        got = fingerprints([next(loop)])
        for use in (loop.__next__, loader.peek, loader.__len__, lambda: list(loader)):
            assert "before a fork" in str(Child(use).result())
        assert Child(loader.close).result() is None
        assert got + fingerprints(loop) == epoch_fingerprints(spec)


def test_a_child_may_use_a_loader_that_had_not_connected(spec):
    with shardfeed.Loader(**spec) as loader:
        assert Child(lambda: fingerprints(loader)).result() == fingerprints(loader)


def test_a_batch_that_a_child_inherited_stays_intact(spec):
    with shardfeed.Loader(**spec, prefetch=1) as loader:
        loop = iter(loader)
        kept = [next(loop)]
        child = Child(lambda: fingerprints(kept))
        kept.clear()
        rest = fingerprints(loop)
    assert child.result() + rest == epoch_fingerprints(spec)


def test_threads_with_loaders_of_their_own_start_one_daemon(spec, own_home):
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda epoch: epoch_fingerprints(spec, epoch, home=own_home), range(4)))
    assert got == [epoch_fingerprints(spec, epoch) for epoch in range(4)]


def test_threads_that_share_a_loop_get_each_batch_once(spec, transport):
    spec |= {"batch_size": 1, "prefetch": 1}
    with shardfeed.Loader(**spec, transport=transport) as loader, ThreadPoolExecutor(4) as pool:
        shares = pool.map(fingerprints, [iter(loader)] * 4)
        assert sorted(mark for share in shares for mark in share) == sorted(epoch_fingerprints(spec))


def test_a_running_event_loop_makes_no_difference(spec, transport):
    async def cell():
        return epoch_fingerprints(spec, transport=transport)

    assert asyncio.run(cell()) == epoch_fingerprints(spec)


@pytest.fixture
def stalled(spec, own_home, transport):
    """A loader that will wait for an hour once its daemon is frozen, its loop, and the batches read so far."""
    with shardfeed.Loader(**spec | {"timeout": 3600}, home=own_home, transport=transport, prefetch=1) as loader:
        loop = iter(loader)
        yield loader, loop, [next(loop)]


def read_until_stopped(loop, batches, stop):
    timer = threading.Timer(0.3, stop)
    timer.start()
    try:
        while True:
            batches.append(next(loop))
    finally:
        timer.join()


@pytest.fixture
def on_interrupt():
    """Sets the handler of SIGINT, and returns a function that sends that signal to the main thread."""
    previous = signal.getsignal(signal.SIGINT)

    def install(handler):
        signal.signal(signal.SIGINT, handler)
        return lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    yield install
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_ends_a_wait_and_loses_no_batch(spec, own_home, stalled, on_interrupt):
    _, loop, batches = stalled
    with frozen(own_home), pytest.raises(KeyboardInterrupt):
        read_until_stopped(loop, batches, on_interrupt(signal.default_int_handler))
    assert fingerprints([*batches, *loop]) == epoch_fingerprints(spec)


@pytest.mark.parametrize("closer", ["thread", "signal handler"])
def test_closing_ends_a_wait(spec, own_home, stalled, on_interrupt, closer):
    loader, loop, batches = stalled
    stop = loader.close if closer == "thread" else on_interrupt(lambda *_: loader.close())
    with frozen(own_home), pytest.raises(shardfeed.Error, match="closed"):
        read_until_stopped(loop, batches, stop)
    assert fingerprints(batches) == epoch_fingerprints(spec)[: len(batches)]
