"""The specs in the migration guide run."""

import re

import pytest
from harness import ROOT

import shardfeed

SPECS = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/migrating.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("number", range(4))
def test_a_migrated_pipeline_delivers_crops(images, tmp_path, number):
    (tmp_path / "spec.yaml").write_text(SPECS[number])
    with shardfeed.Loader.from_file(tmp_path / "spec.yaml", source=images, batch_size=2) as loader:
        assert sorted(loader.peek()["image"].shape) == [2, 3, 224, 224]
