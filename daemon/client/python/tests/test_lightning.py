"""Lightning neither shards again nor loses its place."""

import json
from pathlib import Path

import pytest
from harness import EXAMPLES, python

import shardfeed

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore:::lightning")]


@pytest.fixture
def runs():
    return pytest.importorskip("lightning_run", exc_type=ModuleNotFoundError)


@pytest.fixture
def spec(spec):
    """Four steps."""
    return spec | {"batch_size": 12}


def direct(spec, epochs, **seat):
    with shardfeed.Loader(**spec, **seat) as loader:
        return [batch["index"][batch["valid"]].tolist() for _ in range(epochs) for batch in loader]


def test_training_and_validation_see_whole_epochs(runs, spec):
    recorder = runs.fit(spec, max_epochs=3, val_check_interval=2).lightning_module
    assert recorder.trained == direct(spec, 3)
    assert recorder.validated == [list(range(16))] + [list(range(46))] * 6


@pytest.mark.parametrize("validate", [False, True])
@pytest.mark.parametrize(
    ("when", "limit"),
    [
        ({"every_n_train_steps": 1}, {"max_epochs": 2}),
        ({"every_n_train_steps": 1}, {"max_steps": 8}),
        ({"save_on_train_epoch_end": True}, {"max_epochs": 2}),
    ],
    ids=str,
)
def test_every_checkpoint_resumes_at_the_next_batch(runs, spec, tmp_path, when, limit, validate):
    runs.fit(spec, validate=validate, callbacks=[runs.saver(tmp_path, **when)], **limit)
    want = direct(spec, 2)
    paths = {int(path.stem): path for path in tmp_path.glob("*.ckpt")}
    assert len(paths) >= 2
    got = {step: runs.fit(spec, path, validate, **limit).lightning_module.trained for step, path in paths.items()}
    assert got == {step: want[step:] for step in paths}


def test_checkpoints_made_after_validation_resume_at_the_next_batch(runs, spec, tmp_path):
    settings = {"max_epochs": 3, "val_check_interval": 2}
    runs.fit(spec, callbacks=[runs.saver(tmp_path, save_on_train_epoch_end=False)], **settings)
    for step in (2, 4):
        assert runs.fit(spec, tmp_path / f"{step}.ckpt", **settings).lightning_module.trained == direct(spec, 3)[step:]


def test_a_run_that_max_steps_stopped_finishes_its_epoch_when_resumed(runs, spec, tmp_path):
    runs.fit(spec, max_steps=6).save_checkpoint(tmp_path / "stopped.ckpt")
    trained = runs.fit(spec, tmp_path / "stopped.ckpt", max_steps=12).lightning_module.trained
    assert trained[:2] == direct(spec, 2)[6:]
    assert sorted(index for batch in trained[2:] for index in batch) == list(range(46))


def test_two_ranks_get_their_own_shards_and_resume(runs, spec, tmp_path):
    spec |= {"batch_size": 8}
    python(Path(runs.__file__), json.dumps(spec, default=str), tmp_path)
    reports = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    for rank, report in enumerate(reports):
        want = direct(spec, 2, rank=rank, world_size=2)
        assert report["trained"] == want
        assert report["resumed"] == [want[step:] for step in (1, 3, 5)]
    assert sorted(reports[0]["validated"][-1] + reports[1]["validated"][-1]) == list(range(46))


def test_the_example_validates_on_its_split(runs, images, tmp_path):
    with shardfeed.Loader(images, batch_size=1, subset=[0.8, 1]) as validation:
        assert (
            f"of {validation.num_samples} correct" in python(EXAMPLES / "train_lightning.py", images, tmp_path).stdout
        )
    assert (tmp_path / "last.ckpt").exists()
