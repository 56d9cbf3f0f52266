"""PyTorch and Accelerate."""

import math
import re

import pytest
from harness import EXAMPLES, epoch_fingerprints, fingerprints, python, torchrun

import shardfeed

pytestmark = pytest.mark.frameworks


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_tensors_hold_the_same_bytes(torch, spec, transport):
    with shardfeed.Loader(**spec, framework="torch", transport=transport, prefetch=1) as loader:
        batches = list(loader)
    assert all(isinstance(value, torch.Tensor) for batch in batches for value in batch.values())
    assert fingerprints(batches) == epoch_fingerprints(spec)


def test_a_tensor_lies_in_the_daemons_memory_and_a_view_keeps_it(torch, spec):
    with shardfeed.Loader(**spec, framework="torch", prefetch=1) as loader:
        view = next(iter(loader))["image"].permute(0, 3, 1, 2)[1:]
        before = view.clone()
        with open("/proc/self/maps") as maps:
            shared = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps if "memfd:" in line]
        assert any(start <= view.data_ptr() < end for start, end in shared)
        fingerprints(loader)
    assert torch.equal(view, before)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_half_floats_are_what_torch_rounds_to(torch, spec, name):
    def first(dtype):
        with shardfeed.Loader(**spec | {"ops": [{"normalize": {"dtype": dtype}}]}, framework="torch") as loader:
            return next(iter(loader))["image"]

    dtype = getattr(torch, name)
    torch.testing.assert_close(first(dtype), first(torch.float32).to(dtype), rtol=0, atol=0)


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_named(torch, spec, device):
    with pytest.raises(shardfeed.SpecError, match=device):
        epoch_fingerprints(spec, framework="torch", device=device)


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_dataloader_workers_raise_instead_of_repeating(torch, spec, connected, wrapped):
    class Wrapper(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(loader)

    with shardfeed.Loader(**spec) as loader:
        if connected:
            loader.peek()
        dataset = Wrapper() if wrapped else loader
        workers = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2, multiprocessing_context="fork")
        with pytest.raises(shardfeed.Error, match="DataLoader"):
            next(iter(workers))


def test_a_process_group_that_contradicts_the_seat_raises(torch, spec, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with shardfeed.Loader(**spec) as early, shardfeed.Loader(**spec) as late:
        assert (len(early), late.num_classes) == (6, 5)
        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
        try:
            assert len(late) == 12
            with pytest.raises(shardfeed.ClusterError, match="1 of 2.*0 of 1"):
                next(iter(early))
        finally:
            torch.distributed.destroy_process_group()


def test_the_mixup_example_trains(torch, images):
    losses = re.findall(r"loss (\S+)", python(EXAMPLES / "train_torch.py", images).stdout)
    assert len(losses) == 3
    assert all(math.isfinite(float(loss)) for loss in losses)


def test_accuracy_is_the_same_on_1_2_and_3_ranks(torch, images):
    reports = {torchrun(ranks, EXAMPLES / "evaluate.py", images).stdout for ranks in (1, 2, 3)}
    assert len(reports) == 1
    assert re.search(r"\([1-9]\d* of 46\)", reports.pop())


def test_accelerate_leaves_the_loader_as_it_is(spec):
    accelerator = pytest.importorskip("accelerate").Accelerator(cpu=True)
    loader = shardfeed.Loader(**spec)
    assert accelerator.prepare(loader) is loader


def test_the_accelerate_example_sees_each_sample_once_and_resumes(images, tmp_path, monkeypatch):
    pytest.importorskip("accelerate")
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    arguments = EXAMPLES / "train_accelerate.py", images, tmp_path / "run"
    assert "epoch 0: trained on 46 samples" in torchrun(2, *arguments).stdout
    assert "epoch 1: trained on 46 samples" in python(*arguments).stdout
