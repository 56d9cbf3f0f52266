"""The daemon tests' fixtures, and a folder that other users can enter."""

import shutil
import tempfile
from pathlib import Path

import pytest

from daemon.conftest import _fail_on_a_hang, _isolate, images, own_home, shared_home, spec, transport  # noqa: F401


@pytest.fixture
def public():
    """Holds bin/shardfeed, since the checkout may be closed to other users."""
    with tempfile.TemporaryDirectory(prefix="shardfeed-") as name:
        folder = Path(name)
        (folder / "bin").mkdir()
        shutil.copy(shutil.which("shardfeed"), folder / "bin")
        for path in folder, folder / "bin", folder / "bin/shardfeed":
            path.chmod(0o755)
        yield folder
