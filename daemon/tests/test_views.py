"""Views, through a daemon."""

import numpy as np
import pytest
from harness import epoch_fingerprints, picture

import shardfeed
from shardfeed import ops

VIEWS = {
    "large": {"count": 2, "ops": [ops.random_crop(12), ops.random_flip()]},
    "small": {"count": 3, "ops": [ops.random_resized_crop(6), ops.normalize()]},
}


@pytest.fixture
def spec(spec):
    return spec | {"ops": [], "views": VIEWS}


def test_each_view_has_an_axis_for_its_count(spec):
    with shardfeed.Loader(**spec, layout="channels_first") as loader:
        batch = loader.peek()
        assert loader.shapes["small"] == (3, 3, 6, 6)
    assert {name: (array.shape, array.dtype.name) for name, array in batch.items()} == {
        "index": ((4,), "int64"),
        "valid": ((4,), "bool"),
        "label": ((4,), "int64"),
        "large": ((4, 2, 3, 12, 12), "uint8"),
        "small": ((4, 3, 3, 6, 6), "float32"),
    }


def test_views_are_independent_cuts_of_their_rows_sample(spec):
    twins = 0
    with shardfeed.Loader(**spec, fields=["large", "large/transform"]) as loader:
        for batch in loader:
            for index, views, transforms in zip(batch["index"], batch["large"], batch["large/transform"], strict=True):
                for view, (sx, _, tx, ty) in zip(views, transforms.astype(int), strict=True):
                    left = -tx if sx > 0 else tx - 12
                    assert np.array_equal(view[:, ::sx], picture(index)[-ty:, left:][:12, :12])
                twins += np.array_equal(*views)
    assert twins <= 5  # One pair in 50 is equal by chance.


def test_views_repeat_for_an_epoch_and_change_with_it(spec):
    first = epoch_fingerprints(spec)
    assert epoch_fingerprints(spec, transport="nats") == first
    assert not set(epoch_fingerprints(spec, epoch=1)) & set(first)


def test_a_samples_views_do_not_depend_on_the_world_size(spec):
    def drawn(world_size):
        rows = {}
        for rank in range(world_size):
            with shardfeed.Loader(**spec, rank=rank, world_size=world_size) as loader:
                rows |= {
                    i: v.tobytes() for batch in loader for i, v in zip(batch["index"], batch["small"], strict=True)
                }
        return rows

    assert drawn(1) == drawn(3)
