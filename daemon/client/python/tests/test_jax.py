"""JAX."""

import re

import numpy as np
import pytest
from harness import EXAMPLES, python

import shardfeed

pytestmark = pytest.mark.frameworks


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_kept_arrays_have_one_shape_and_the_same_values(jax, spec, dtype):
    spec |= {"pad_last": True, "prefetch": 1, "ops": [*spec["ops"], {"normalize": {"dtype": dtype}}]}
    with shardfeed.Loader(**spec, framework="jax", device="cpu") as loader, shardfeed.Loader(**spec) as plain:
        for got, want in zip(list(loader), plain, strict=True):
            assert (got["image"].shape, got["image"].dtype.name) == ((4, 10, 10, 3), dtype)
            for name in want:
                assert isinstance(got[name], jax.Array)
                np.testing.assert_array_equal(got[name], want[name])


def test_a_device_that_is_not_there_is_named(jax, spec):
    loader = shardfeed.Loader(**spec, framework="jax", device="cpu:99")
    with loader, pytest.raises(shardfeed.SpecError, match="cpu:99"):
        loader.peek()


def test_the_example_compiles_once_and_learns(jax, images):
    output = python(EXAMPLES / "train_jax.py", images).stdout
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert output.count("compiling") == 1
    assert losses[-1] < losses[0]
