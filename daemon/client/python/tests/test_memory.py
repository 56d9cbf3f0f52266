"""A batch stays intact while anything refers to it, and nothing stays behind."""

import gc
import os
import random
from pathlib import Path

import numpy as np
import pytest
from harness import epoch_fingerprints, fingerprints, kill_daemon

import shardfeed


def mappings():
    return Path("/proc/self/maps").read_text().count("memfd:")


def test_transports_deliver_the_same_bytes_in_batches_wider_than_the_window(images):
    spec = {"source": images, "batch_size": 20, "ops": [{"resize": [200, 200]}, "normalize"], "prefetch": 2}
    assert epoch_fingerprints(spec, transport="nats") == epoch_fingerprints(spec, transport="shm")


def test_kept_slices_outlive_the_loader_and_the_daemon(spec, own_home, transport):
    with shardfeed.Loader(**spec) as loader:
        want = [batch["image"][1:, ::2].copy() for _ in range(4) for batch in loader]
    with shardfeed.Loader(**spec, home=own_home, transport=transport, prefetch=2) as loader:
        kept = [batch["image"][1:, ::2] for _ in range(4) for batch in loader]
        assert (loader.stats()["copied_batches"] > 0) == (transport == "shm")
    del loader
    kill_daemon(own_home)
    gc.collect()
    np.testing.assert_array_equal(np.concatenate(kept), np.concatenate(want))


@pytest.mark.parametrize("prefetch", [1, 2, 3, 8, 32])
def test_any_pattern_of_keeping_neither_blocks_nor_corrupts(spec, prefetch):
    draw, kept = random.Random(prefetch), []
    with shardfeed.Loader(**spec, prefetch=prefetch) as loader:
        for _ in range(25):
            for batch in loader:
                kept.append((batch, *fingerprints([batch])))
                if draw.random() < 0.1:
                    assert fingerprints(batch for batch, _ in kept) == [mark for _, mark in kept]
                    kept = draw.sample(kept, draw.randrange(len(kept)))
        assert loader.stats()["reconnects"] == 0


def test_collecting_labels_holds_no_slot(spec):
    with shardfeed.Loader(**spec, prefetch=1) as loader:
        labels = [batch["label"] for _ in range(3) for batch in loader]
        assert (len(labels), loader.stats()["copied_batches"]) == (36, 0)


def test_writing_into_batches_harms_no_later_one(spec, transport):
    with shardfeed.Loader(**spec, transport=transport, prefetch=1) as loader:
        for batch in loader:
            for array in batch.values():
                array[...] = 0
        assert fingerprints(loader) == epoch_fingerprints(spec, 1)


def test_seeks_and_forgotten_loaders_leave_no_descriptor_or_mapping(spec, transport):
    gc.collect()
    before = len(os.listdir("/proc/self/fd")), mappings()
    loader = shardfeed.Loader(**spec, transport=transport)
    for _ in range(30):
        batch = next(iter(loader))
    del loader
    assert len(os.listdir("/proc/self/fd")) == before[0]
    assert mappings() == before[1] + (transport == "shm")
    del batch
    assert mappings() == before[1]
