"""device="cuda". These tests skip where torch sees no GPU."""

import os
import warnings

import numpy as np
import pytest
from harness import epoch_fingerprints, eventually, fingerprints, kill_daemon, python

import shardfeed

pytestmark = pytest.mark.frameworks

LONG = 2_000_000_000  # GPU cycles, which last about a second.

JAX = """
import sys, jax, numpy, shardfeed
try:
    jax.devices("gpu")
except (RuntimeError, AssertionError):
    sys.exit(3)
spec = dict(source=sys.argv[1], batch_size=4, shuffle=True, pad_last=True, prefetch=1, ops=[{"resize": [256, 256]}])
kept = list(shardfeed.Loader(**spec, framework="jax", device="gpu"))
for got, want in zip(kept, shardfeed.Loader(**spec), strict=True):
    for name in want:
        assert [device.platform for device in got[name].devices()] == ["gpu"]
        numpy.testing.assert_array_equal(got[name], want[name])
"""


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch


@pytest.fixture
def spec(spec):
    return spec | {"ops": [{"resize": [300, 300]}, {"random_resized_crop": 256}]}


def on_gpu(spec, **changes):
    return shardfeed.Loader(**spec | changes, framework="torch", device="cuda")


def read_back(batches):
    return fingerprints({name: tensor.cpu() for name, tensor in batch.items()} for batch in batches)


@pytest.mark.parametrize("prefetch", [1, 2, 8])
def test_the_gpu_gets_the_same_bytes(torch, spec, transport, prefetch):
    with on_gpu(spec, transport=transport, prefetch=prefetch) as loader:
        first = loader.peek()
        batches = [batch for _ in range(2) for batch in loader]
    assert all(tensor.is_cuda for batch in [first, *batches] for tensor in batch.values())
    want = epoch_fingerprints(spec) + epoch_fingerprints(spec, 1)
    assert read_back([first, *batches]) == want[:1] + want


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_floats_equal_those_on_the_cpu(torch, spec, dtype):
    spec |= {"ops": [*spec["ops"], {"normalize": {"dtype": dtype}}], "layout": "channels_first"}
    with on_gpu(spec) as loader, shardfeed.Loader(**spec, framework="torch") as plain:
        for got, want in zip(loader, plain, strict=True):
            assert got["image"].dtype == getattr(torch, dtype)
            assert torch.equal(got["image"].cpu(), want["image"])


def test_slots_are_pinned_until_the_stream_ends(torch, spec):
    with on_gpu(spec) as loader, warnings.catch_warnings():
        warnings.filterwarnings("error", "cannot pin")
        next(iter(loader))
        slot = torch.from_numpy(loader._feed._stream.slots.view(0))
        assert slot.is_pinned()
    assert not slot.is_pinned()


def test_the_next_batch_is_copied_while_the_training_stream_is_busy(torch, spec):
    with on_gpu(spec, prefetch=4) as loader:
        read_back(list(loader))  # Allocating may wait for the whole device, so the allocator gets its blocks first.
        loop = iter(loader)
        batches = [next(loop)]
        sink = loader._sink
        while sink._staged is None:
            eventually(lambda: loader._feed._stream.ready(shardfeed._wait.Wait(1)), "a batch is ready")
            batches.append(next(loop))
        _, staged, copied = sink._staged
        copied.synchronize()
        torch.cuda._sleep(LONG)
        batches.append(next(loop))
        assert batches[-1]["image"] is staged["image"]
        sink._side.synchronize()
        assert not torch.cuda.current_stream().query(), "a copy waited for the training stream"
        assert read_back([*batches, *loop]) == epoch_fingerprints(spec, 1)


def test_a_slot_is_not_reused_until_its_copy_has_ended(torch, spec):
    batches = []
    with on_gpu(spec, prefetch=1) as loader:
        for batch in loader:
            batches.append(batch)
            with torch.cuda.stream(loader._sink._side):
                torch.cuda._sleep(LONG // 10)  # The daemon could refill a slot many times before the next copy.
    assert read_back(batches) == epoch_fingerprints(spec)


def test_a_dropped_tensor_is_not_overwritten_under_a_late_kernel(torch, spec):
    copies = []
    with on_gpu(spec) as loader, torch.cuda.stream(torch.cuda.Stream()):
        for batch in loader:
            torch.cuda._sleep(LONG // 20)
            copies.append({name: tensor.clone() for name, tensor in batch.items()})
    torch.cuda.synchronize()
    assert read_back(copies) == epoch_fingerprints(spec)


def test_reading_ahead_moves_neither_the_state_nor_a_seek(torch, spec):
    with on_gpu(spec) as loader, shardfeed.Loader(**spec) as plain:
        for _ in zip(range(5), loader, plain, strict=False):
            assert loader.state_dict() == plain.state_dict()
        loader.set_epoch(7)
        assert read_back(loader) == epoch_fingerprints(spec, 7)


def test_killing_the_daemon_is_only_a_pause(torch, spec, own_home):
    batches = []
    with on_gpu(spec, home=own_home, prefetch=2) as loader:
        for batch in loader:
            batches.append(batch)
            if len(batches) == 3:
                kill_daemon(own_home)
        assert loader.stats()["reconnects"] > 0
    assert read_back(batches) == epoch_fingerprints(spec)


def test_keeping_gpu_batches_holds_no_slot(torch, spec):
    with on_gpu(spec) as loader:
        batches = [batch for _ in range(5) for batch in loader]
        assert loader.stats()["copied_batches"] == 0
    assert np.sum([len(batch["index"]) for batch in batches]) == 5 * 46


def test_jax_puts_the_same_values_on_the_gpu(torch, images):
    pytest.importorskip("jax")
    env = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    settings = {"JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = python("-c", JAX, images, env=env | settings, check=False)
    if done.returncode == 3:
        pytest.skip("JAX was installed without CUDA")
    assert done.returncode == 0, done.stderr
