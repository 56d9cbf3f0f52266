"""Weighted epochs and stored states, through a daemon."""

import json
from collections import Counter

import numpy as np
import pytest
from harness import PATIENCE, picture
from PIL import Image

import shardfeed

SIZES = {"common": 48, "few": 12, "rare": 4}


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    """Unequal classes, with a manifest. BMP files have the same size whichever Pillow writes them."""
    root = tmp_path_factory.mktemp("skewed")
    rows = ["image,label,weight"]
    for name, size in SIZES.items():
        (root / name).mkdir()
        for number in range(size):
            Image.fromarray(picture(len(rows))).save(root / name / f"{number:02}.bmp")
            rows.append(f"{name}/{number:02}.bmp,{name},{number % 4 / 2}")
    (root / "list.csv").write_text("\n".join(rows))
    return root


@pytest.fixture(params=["balance", "weights", "mix"])
def weighted(request, skewed, images):
    """A spec whose epochs have 301 rows, and the rows that each sample is due."""
    source, sampling = skewed, {"epoch_length": 301}
    if request.param == "balance":
        sampling |= {"balance": True, "class_weights": {"few": 2}}
        weights = np.repeat([1 / 48, 2 / 12, 1 / 4], list(SIZES.values()))
    elif request.param == "weights":
        fields = {"image": "image", "label": "label", "weight": {"kind": "array", "from": "weight"}}
        source = {"type": "manifest", "path": skewed / "list.csv", "fields": fields}
        sampling["weights"], weights = "weight", np.arange(64) % 4
    else:
        source = {"type": "mix", "sources": [{"source": skewed, "weight": 1}, {"source": images, "weight": 3}]}
        weights = np.repeat([1 / 64, 3 / 46], [64, 46])
    spec = {"source": source, "sampling": sampling, "shuffle": True, "batch_size": 3, "timeout": PATIENCE}
    return spec | {"ops": [{"random_resized_crop": 8}, "random_flip"]}, 301 * weights / weights.sum()


def take(spec, world_size, state=None, epoch=0, steps=None):
    """Returns each rank's valid rows as (index, pixels), and the state after them."""
    ranks, shapes, states = [], [], []
    for rank in range(world_size):
        with shardfeed.Loader(**spec, rank=rank, world_size=world_size) as loader:
            if state:
                loader.load_state_dict(state)
            else:
                loader.set_epoch(epoch)
            rows, sizes = [], []
            for batch in loader:
                valid = batch["valid"]
                rows += zip(batch["index"][valid].tolist(), map(np.ndarray.tobytes, batch["image"][valid]), strict=True)
                sizes.append(len(valid))
                if len(sizes) == steps:
                    break
            assert state or steps or len(sizes) == len(loader)
            ranks.append(rows)
            shapes.append(sizes)
            states.append(loader.state_dict())
    assert shapes == shapes[:1] * world_size and states == states[:1] * world_size
    return ranks, states[0]


def joined(ranks):
    return sorted(row for rows in ranks for row in rows)


def test_each_sample_gets_its_due_rounded_either_way(weighted):
    spec, due = weighted
    rows = joined(take(spec, 3)[0])
    assert len(rows) == 301
    counts = np.bincount([index for index, _ in rows], minlength=len(due))
    assert np.abs(counts - due).max() < 1
    assert len(set(rows)) > 290, "the repeats of a sample are each drawn afresh"


def test_an_epoch_depends_on_the_seed_and_the_global_batch_alone(weighted):
    spec, _ = weighted
    rows = joined(take(spec, 2, steps=5)[0])
    assert joined(take(spec | {"batch_size": 6}, 1, steps=5)[0]) == rows
    assert joined(take(spec | {"seed": 1}, 2, steps=5)[0]) != rows


def test_resuming_on_another_world_size_loses_and_repeats_nothing(weighted):
    spec, _ = weighted
    before, state = take(spec, 2, steps=7)
    after, end = take(spec | {"batch_size": 5}, 3, state)
    assert joined(before + after) == joined(take(spec, 2)[0])
    assert end["epoch"] == 1
    with pytest.raises(shardfeed.SpecError, match="use the same sampling"):
        take(spec | {"sampling": spec["sampling"] | {"epoch_length": 300}}, 1, state)


def test_a_rank_keeps_reading_the_same_samples(weighted):
    spec, due = weighted
    epochs = [take(spec | {"seed": n}, 2, epoch=n)[0] for n in range(3)]
    left, right = ({index for ranks in epochs for index, _ in ranks[rank]} for rank in range(2))
    # Only a sample with more than 8 rows, or the one on the border, may lie on both ranks.
    assert sum(due[index] <= 8 for index in left & right) <= 1


def test_balance_alone_keeps_the_length_of_an_epoch(skewed):
    sampling = {"balance": True}
    with shardfeed.Loader(skewed, sampling=sampling, shuffle=True, batch_size=8, timeout=PATIENCE) as loader:
        counts = Counter(np.concatenate([batch["label"] for batch in loader]).tolist())
    assert counts.total() == 64 and all(abs(counts[label] - 64 / 3) < 8 for label in range(3))


def test_a_mix_keeps_its_shares_under_a_subset(skewed, images):
    source = {"type": "mix", "sources": [{"source": skewed, "weight": 1}, {"source": images, "weight": 3}]}
    spec = {"sampling": {"epoch_length": 4000}, "subset": [0, 0.2], "fields": ["source_index"], "timeout": PATIENCE}
    with shardfeed.Loader(source, **spec, shuffle=True, batch_size=4000) as loader:
        assert abs(loader.peek()["source_index"].sum() - 3000) < 10


@pytest.mark.parametrize(
    ("sampling", "message"),
    [
        ({"class_weights": {"rar": 2}}, 'did you mean "rare"'),
        ({"class_weights": {"rare": 2, 2: 3}}, "class 2 twice"),
        ({"class_weights": dict.fromkeys(SIZES, 0)}, "every sample has the weight 0"),
        ({"weights": "size"}, 'none named "size"'),
    ],
)
def test_impossible_weights_are_refused(skewed, sampling, message):
    with pytest.raises(shardfeed.SpecError, match=message):
        take({"source": skewed, "sampling": sampling, "shuffle": True, "batch_size": 8}, 1)


def test_a_stored_version_1_state_resumes_where_it_stopped(skewed):
    """Users keep such states in checkpoints, so this pins the listing's digest, the order and the format together."""
    spec = {"source": skewed, "shuffle": True, "seed": 7, "batch_size": 4, "timeout": PATIENCE}
    stored = json.loads(
        '{"version": 1, "epoch": 3, "done": [[2, 4, 7]], "seed": 7, "shuffle": "true", "samples": 64,'
        ' "data": "075a386e1e051014ea06ba82b97134bd"}'
    )
    assert take(spec, 2, epoch=3, steps=7)[1] == stored
    assert [index for index, _ in take(spec, 1, stored)[0][0]] == [33, 4, 1, 18, 20, 34, 42, 60]
