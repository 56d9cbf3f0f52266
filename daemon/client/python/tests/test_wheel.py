"""A wheel holds all that a host needs."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, daemon_pid, picture, python
from PIL import Image

pytestmark = pytest.mark.frameworks

USE = """
import sys, shardfeed
from importlib.resources import files
assert shardfeed.__file__.startswith(sys.argv[2])
assert all((files("shardfeed") / name).is_file() for name in ("py.typed", "spec.schema.json"))
print(shardfeed.Loader(sys.argv[1], batch_size=1, ops=[shardfeed.ops.center_crop(8)]).peek()["image"].sum())
"""


def test_an_installed_wheel_decodes_a_jpeg_with_nothing_on_the_path(tmp_path, own_home):
    pytest.importorskip("hatchling")
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("shardfeed-*-py3-none-*linux*.whl")
    venv, images = tmp_path / "venv", tmp_path / "images"
    python("-m", "venv", venv)
    subprocess.run([venv / "bin/python", "-Im", "pip", "install", "-q", "--no-index", "--no-deps", wheel], check=True)
    images.mkdir()
    Image.fromarray(picture(0)).save(images / "one.jpg")

    env = {"PATH": "", "PYTHONPATH": str(Path(np.__file__).parents[1]), "SHARDFEED_HOME": str(own_home)}
    output = subprocess.check_output([venv / "bin/python", "-c", USE, images, venv], env=env, cwd=tmp_path)
    assert int(output) == np.asarray(Image.open(images / "one.jpg"))[4:12, 4:12].sum()
    process = Path(f"/proc/{daemon_pid(own_home)}")
    assert os.path.samefile(process / "exe", venv / "bin/shardfeed")
    if "manylinux" in wheel.name or Path("/etc/debian_version").exists():  # Some systems have no static libraries.
        assert not [name for name in ("libjpeg", "libdeflate") if name in (process / "maps").read_text()]
