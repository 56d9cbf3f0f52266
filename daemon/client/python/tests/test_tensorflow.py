"""TensorFlow and Keras."""

import re

import numpy as np
import pytest
from harness import EXAMPLES, epoch_fingerprints, fingerprints, python
from PIL import Image

import shardfeed

pytestmark = pytest.mark.frameworks


@pytest.fixture
def tf():
    return pytest.importorskip("tensorflow")


@pytest.fixture(scope="module")
def camvid(tmp_path_factory):
    """Scenes of a red part beside a blue part, each of which is a class."""
    root, colors = tmp_path_factory.mktemp("camvid"), np.array([[200, 0, 0], [0, 0, 200]], np.uint8)
    (root / "class_dict.csv").write_text("name,r,g,b\nRed,200,0,0\nBlue,0,0,200\n")
    for split, count in (("train", 10), ("val", 5)):
        (root / split).mkdir()
        (root / f"{split}_labels").mkdir()
        for number in range(count):
            scene = Image.fromarray(colors[np.tile(np.arange(48) > 16 + 2 * number, (36, 1)).astype(int)])
            scene.save(root / split / f"{number}.png")
            scene.save(root / f"{split}_labels" / f"{number}_L.png")
    return root


def test_tensors_hold_the_same_bytes(tf, spec):
    with shardfeed.Loader(**spec, framework="tensorflow", device="cpu", prefetch=1) as loader:
        batches = list(loader)
    assert all(isinstance(value, tf.Tensor) for batch in batches for value in batch.values())
    assert fingerprints(batches) == epoch_fingerprints(spec)


def test_each_pass_over_a_dataset_is_an_epoch(tf, spec):
    with shardfeed.Loader(**spec, prefetch=1) as loader:
        dataset = loader.tf_dataset()
        assert dataset.cardinality() == 12
        assert dataset.options().experimental_distribute.auto_shard_policy == tf.data.experimental.AutoShardPolicy.OFF
        assert fingerprints(list(dataset)) == epoch_fingerprints(spec)
        next(iter(dataset.prefetch(2)))
        assert fingerprints(dataset) == epoch_fingerprints(spec, 2)


@pytest.mark.parametrize(("pad_last", "rows"), [(False, None), (True, 4)])
def test_shapes_are_static_and_valid_is_the_weight(tf, spec, pad_last, rows):
    with shardfeed.Loader(**spec, pad_last=pad_last) as loader:
        dataset = loader.tf_dataset(x={"pixels": "image"}, y="label")
        x, y, weight = dataset.element_spec
        assert [part.shape.as_list() for part in (x["pixels"], y, weight)] == [[rows, 10, 10, 3], [rows], [rows]]
        assert np.concatenate([weight for _, _, weight in dataset]).tolist() == [1] * 46 + [0] * 2 * pad_last


def test_a_dataset_made_in_mid_epoch_holds_the_rest_of_it(tf, spec):
    with shardfeed.Loader(**spec) as loader:
        next(iter(loader))
        loader.load_state_dict(loader.state_dict())
        rest = loader.tf_dataset()
        assert fingerprints(rest) == epoch_fingerprints(spec)[1:]
        with pytest.raises(tf.errors.OpError, match="call tf_dataset again"):
            fingerprints(rest)
        assert loader.tf_dataset().cardinality() == 12


def test_a_misspelt_field_is_named(tf, spec):
    with shardfeed.Loader(**spec) as loader, pytest.raises(shardfeed.SpecError, match="lable.*'label'"):
        loader.tf_dataset(x="image", y="lable")


def test_keras_fits_whole_epochs_and_ignores_padding(tf, camvid):
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((36, 48, 3)), keras.layers.Conv2D(2, 1, bias_initializer="zeros")])
    iou = keras.metrics.MeanIoU(2, sparse_y_pred=False)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True), weighted_metrics=[iou])
    source = {"type": "camvid", "path": camvid, "split": "val"}
    with shardfeed.Loader(source, batch_size=4, pad_last=True, ops=["normalize"]) as loader:
        dataset = loader.tf_dataset(x="image", y="mask")
        model.fit(dataset, epochs=3, shuffle=False, verbose=0)
        assert (loader.epoch, loader.stats()["batches"]) == (3, 6)
        model.evaluate(dataset, verbose=0)
    assert iou.total_cm.numpy().sum() == 5 * 36 * 48


def test_the_segmentation_example_learns(tf, camvid):
    accuracies = re.findall(r"val_accuracy: (\S+)", python(EXAMPLES / "train_keras.py", camvid).stdout)
    assert len(accuracies) == 8
    assert float(accuracies[-1]) > 0.8
