"""The generated JSON Schema and helpers, against the daemon's own reading of a spec."""

import importlib.resources
import inspect
import json

import jsonschema
import pytest

import shardfeed
from shardfeed import ops

SCHEMA = json.loads(importlib.resources.files("shardfeed").joinpath("spec.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)

GOOD = [
    {"$schema": "spec.schema.json", "shuffle": "global", "seed": -1, "subset": [0, 0.9], "layout": "channels_first"},
    {"ops": [{"resize": [8, 9]}, "random_flip", {"random_flip": None}, {"center_crop": 4}, {"normalize": "float16"}]},
    {"ops": [{"random_resized_crop": {"size": [4, 6], "area": 0.5}}, {"normalize": {"mean": [0.5, 0.5, 0.5]}}]},
    {"views": {"a": {"count": 2, "ops": [{"tile": {"size": 4, "stride": [2, 2]}}]}}},
    {"shuffle": True, "sampling": {"balance": True, "class_weights": {"c000": 2}, "epoch_length": 9}},
    {"source": {"path": ".", "exif": False}},
    {"source": {"type": "mix", "sources": [".", {"source": {"type": "folder", "path": "."}, "name": "again"}]}},
]
BAD = [
    {"shufle": True},
    {"shuffle": "local"},
    {"batch_size": 0},
    {"subset": [0.5]},
    {"ops": ["centre_crop"]},
    {"ops": ["center_crop"]},
    {"ops": [{"resize": 8}]},
    {"ops": [{"resize": {"filter": "bicubic"}}]},
    {"ops": [{"resize": {"size": [8, 8], "filter": "area"}}]},
    {"ops": [{"random_flip": 2}]},
    {"ops": [{"random_flip": 1, "center_crop": 4}]},
    {"ops": [{"sample_linspace": 3}]},
    {"views": {"a": {"ops": ["flip"]}}},
    {"source": {"type": "tree", "path": "."}},
    {"source": {"path": ".", "split": "train"}},
    {"source": {"type": "coco", "path": "."}},
    {"source": {"type": "files", "path": ".", "fields": {"image": {"kind": "image"}}}},
    {"source": {"type": "mix", "sources": [{"weight": 1}]}},
]


@pytest.fixture
def load(images, tmp_path, monkeypatch):
    monkeypatch.chdir(images)

    def first_batch(keys):
        (tmp_path / "spec.json").write_text(json.dumps({"source": ".", "batch_size": 2} | keys))
        with shardfeed.Loader.from_file(tmp_path / "spec.json") as loader:
            return loader.peek()

    return first_batch


def test_the_schema_is_one():
    VALIDATOR.check_schema(SCHEMA)


@pytest.mark.parametrize("keys", GOOD, ids=json.dumps)
def test_both_accept(load, keys):
    VALIDATOR.validate(keys)
    assert len(load(keys)["index"]) == 2


@pytest.mark.parametrize("keys", BAD, ids=json.dumps)
def test_both_refuse(load, keys):
    assert not VALIDATOR.is_valid(keys)
    with pytest.raises(shardfeed.SpecError):
        load(keys)


@pytest.mark.parametrize("name", SCHEMA["definitions"]["op"]["anyOf"][-1]["properties"])
def test_a_helper_has_the_daemons_defaults(load, name):
    helper = getattr(ops, name)
    needed = [key for key, p in inspect.signature(helper).parameters.items() if p.default is p.empty]
    given = {"resize": {"size": [4, 6]}, "color_jitter": {"hue": 0.1}}.get(name, dict.fromkeys(needed, 5))

    def outcome(entry):
        try:
            return load({"ops": [entry]})["image"].tobytes()
        except shardfeed.SpecError as error:
            assert "the source has no" in str(error)  # The op was read, and is for clips, boxes or mattes.
            return str(error)

    VALIDATOR.validate(json.loads(json.dumps({"ops": [helper(**given)]})))
    assert outcome(helper(**given)) == outcome({name: given})
