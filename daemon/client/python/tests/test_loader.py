"""Epochs, checkpoints, attributes and statistics of one loader."""

import copy
import json
import os
import pickle
import random

import numpy as np
import pytest
from harness import daemon_pid, epoch_fingerprints, fingerprints, make_images, picture

import shardfeed


def take(loop, count):
    return [next(loop) for _ in range(count)]


def state_after(spec, steps):
    with shardfeed.Loader(**spec) as loader:
        take(iter(loader), steps)
        return json.loads(json.dumps(loader.state_dict()))


def test_rows_hold_their_samples(images, transport):
    with shardfeed.Loader(images, batch_size=8, shuffle=True, transport=transport) as loader:
        batches = list(loader)
    assert [len(batch["index"]) for batch in batches] == [8, 8, 8, 8, 8, 6]
    assert sorted(np.concatenate([batch["index"] for batch in batches])) == list(range(46))
    for batch in batches:
        types = {name: array.dtype.name for name, array in batch.items()}
        assert types == {"image": "uint8", "label": "int64", "index": "int64", "valid": "bool"}
        assert all(array.flags.writeable and array.flags.c_contiguous for array in batch.values())
        np.testing.assert_array_equal(batch["image"], [picture(index) for index in batch["index"]])
        np.testing.assert_array_equal(batch["label"], batch["index"] // 10)
        assert batch["valid"].all()


def test_attributes_describe_the_data(spec):
    with shardfeed.Loader(**spec, layout="CHANNELS_FIRST", rank=1, world_size=3) as loader:
        assert (len(loader), loader.num_samples, loader.batch_size) == (4, 46, 4)
        assert (loader.rank, loader.world_size, loader.epoch) == (1, 3, 0)
        assert (loader.classes, loader.num_classes) == (["c000", "c001", "c002", "c003", "c004"], 5)
        assert loader.shapes == {"image": (3, 10, 10), "label": (), "index": (), "valid": ()}
        assert loader.key(np.int64(45)) == "c004/00045.png"
        for index in (-1, 46):
            with pytest.raises(IndexError, match=str(index)):
                loader.key(index)


def test_a_key_opens_its_file_whatever_the_name(tmp_path):
    folder = make_images(tmp_path, 1) / "c000"
    (folder / "00000.png").rename(folder / os.fsdecode(b"caf\xe9.png"))
    with shardfeed.Loader(folder, batch_size=1) as loader:
        assert (folder / loader.key(0)).exists()
        assert (loader.classes, loader.num_classes, "label" in loader.peek()) == ([], 0, False)


def test_nothing_connects_before_first_use(spec, own_home):
    with shardfeed.Loader(**spec, home=own_home) as loader:
        loader.set_epoch(3)
        iter(loader)
        assert (loader.epoch, loader.stats()["batches"]) == (3, 0)
    assert daemon_pid(own_home) is None


def test_a_break_moves_nothing_until_the_next_loop(spec):
    with shardfeed.Loader(**spec) as loader:
        for _ in loader:
            state = loader.state_dict()
            break
        assert fingerprints([loader.peek()]) == epoch_fingerprints(spec, 1)[:1]
        assert (loader.epoch, loader.state_dict()) == (0, state)
        assert fingerprints(loader) == epoch_fingerprints(spec, 1)
        assert loader.epoch == 2


def test_an_unused_iterator_costs_no_epoch(spec):
    with shardfeed.Loader(**spec) as loader:
        iter(loader)
        loop = iter(loader)
        assert fingerprints(loop) == epoch_fingerprints(spec)
        assert list(loop) == []


@pytest.mark.parametrize("interfere", [iter, lambda loader: loader.set_epoch(5)])
def test_an_overtaken_loop_raises(spec, interfere):
    with shardfeed.Loader(**spec) as loader:
        loop = iter(loader)
        next(loop)
        interfere(loader)
        with pytest.raises(shardfeed.Error, match="overtaken"):
            next(loop)


def test_writing_into_a_peeked_batch_or_a_state_changes_nothing(spec):
    with shardfeed.Loader(**spec) as loader:
        loader.peek()["image"][:] = 0
        loop = iter(loader)
        first = next(loop)
        loader.state_dict().clear()
        assert loader.state_dict() == state_after(spec, 1)
        assert fingerprints([first, *loop]) == epoch_fingerprints(spec)


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_calls_follows_the_model(spec, transport, seed):
    spec |= {"batch_size": 12, "transport": transport}
    steps, draw = 4, random.Random(seed)
    with shardfeed.Loader(**spec) as reference:
        epochs = [fingerprints(reference) for _ in range(45)]
    with shardfeed.Loader(**spec) as loader:
        epoch, step, broken, loaded = 0, 0, False, False
        saved = [(loader.state_dict(), 0, 0)]
        for _ in range(40):
            action = draw.choice(["loop", "loop", "peek", "set", "save", "load"])
            if action == "loop":
                epoch, step = (epoch + 1, 0) if broken else (epoch, step)
                count = draw.randint(1, steps - step)
                assert fingerprints(take(iter(loader), count)) == epochs[epoch][step : step + count]
                epoch, step = divmod(epoch * steps + step + count, steps)
                broken, loaded = step > 0, False
            elif action == "peek":
                assert fingerprints([loader.peek()])[0] == (epochs[epoch + 1][0] if broken else epochs[epoch][step])
            elif action == "set":
                loader.set_epoch(chosen := draw.choice([epoch, draw.randrange(3)]))
                if not (loaded and chosen == epoch):
                    epoch, step, broken, loaded = chosen, 0, False, False
            elif action == "save":
                saved.append((loader.state_dict(), epoch, step))
            else:
                state, epoch, step = draw.choice(saved)
                loader.load_state_dict(state)
                broken, loaded = False, True
            assert loader.epoch == epoch


def test_the_sampler_sets_the_epoch_but_lets_a_resuming_loop_finish(spec):
    state = state_after(spec, 5)
    with shardfeed.Loader(**spec) as loader:
        loader.load_state_dict(state)
        loop = iter(loader)
        loader.sampler.set_epoch(1)
        assert fingerprints(loop) == epoch_fingerprints(spec)[5:]
        loader.load_state_dict(state)
        loader.sampler.set_epoch(1)
        assert fingerprints(loader) == epoch_fingerprints(spec, 1)


def test_a_state_resumes_on_another_world_size(spec):
    def valid(batches):
        return [index for batch in batches for index in batch["index"][batch["valid"]]]

    seen, states = [], []
    for rank in range(2):
        with shardfeed.Loader(**spec, rank=rank, world_size=2) as loader:
            seen += valid(take(iter(loader), 2))
            states.append(loader.state_dict())
    assert states[0] == states[1]
    for rank in range(3):
        with shardfeed.Loader(**spec | {"batch_size": 3}, rank=rank, world_size=3) as loader:
            loader.load_state_dict(states[0])
            seen += valid(loader)
    assert sorted(seen) == list(range(46))


def test_a_remainder_with_no_steps_ends_its_epoch(spec):
    state = state_after(spec, 10)
    spec |= {"batch_size": 20, "drop_last": True}
    with shardfeed.Loader(**spec) as loader:
        loader.load_state_dict(state)
        assert (loader.epoch, list(loader), loader.epoch) == (0, [], 1)
        assert fingerprints(loader) == epoch_fingerprints(spec, 1)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda loader: pickle.loads(pickle.dumps(loader))])
def test_a_copy_goes_on_from_the_same_place(spec, duplicate):
    with shardfeed.Loader(**spec) as loader:
        loop = iter(loader)
        take(loop, 5)
        with duplicate(loader) as twin:
            assert fingerprints(twin) == fingerprints(loop) == epoch_fingerprints(spec)[5:]


def test_a_closed_loader_gives_its_state_and_no_batch(spec):
    with shardfeed.Loader(**spec) as loader:
        loop = iter(loader)
        next(loop)
        loader.peek()
    loader.close()
    assert loader.state_dict() == state_after(spec, 1)
    for use in (loop.__next__, loader.peek, lambda: list(loader)):
        with pytest.raises(shardfeed.Error, match="closed"):
            use()


def test_stats_count_what_the_loop_took(spec, transport):
    with shardfeed.Loader(**spec, transport=transport, prefetch=5) as loader:
        loader.peek()
        assert loader.stats()["batches"] == 0
        fingerprints(loader)
        stats = loader.stats()
    assert 0 < stats.pop("wait_seconds") < stats.pop("elapsed_seconds")
    assert 0 < stats.pop("wait_fraction") < 1
    assert stats == {
        "batches": 12,
        "rows": 46,
        "bad_samples": 0,
        "copied_batches": 0,
        "reconnects": 0,
        "transport": transport,
        "prefetch": 5,
    }


def test_a_file_takes_overrides_and_the_workers_paths(spec, tmp_path, monkeypatch):
    want = epoch_fingerprints(spec)
    path = tmp_path / "spec.yaml"
    path.write_text(f"source: {spec['source'].name}\nbatch_size: 9\nshuffle: true\nops: {json.dumps(spec['ops'])}\n")
    monkeypatch.chdir(spec["source"].parent)
    with shardfeed.Loader.from_file(path, batch_size=4, prefetch=2) as loader:
        monkeypatch.chdir(tmp_path)
        assert fingerprints(loader) == want


def test_numpy_values_mean_what_plain_ones_do(images):
    plain = {"batch_size": 4, "seed": 3, "ops": [{"resize": [8, 8]}, {"normalize": {"dtype": "float16"}}]}
    fancy = {
        "batch_size": np.int64(4),
        "seed": np.uint8(3),
        "ops": ({"resize": np.array([8, 8])}, {"normalize": {"dtype": np.float16}}),
    }
    spec = {"source": images, "shuffle": np.True_}
    assert epoch_fingerprints(spec | fancy) == epoch_fingerprints(spec | plain)


def test_bfloat16_is_the_rounded_top_half_of_float32(images):
    def first(dtype):
        with shardfeed.Loader(images, batch_size=4, ops=[{"normalize": {"dtype": dtype}}]) as loader:
            return loader.peek()["image"]

    halves = first("bfloat16")
    assert halves.dtype.kind == "V"
    widened = (halves.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    np.testing.assert_allclose(widened, first("float32"), rtol=2**-8)
