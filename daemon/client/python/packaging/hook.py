"""Builds the `shardfeed` command into the wheel, with its C libraries linked in and the notices that they require."""

import os
import platform
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Each static library, and the folders in which distributions keep its licence.
_LIBRARIES = {"libjpeg": "libjpeg*turbo*", "libdeflate": "libdeflate*"}


class BuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        native, folder = root / "build/native", root / "build/wheel"
        subprocess.run([Path(__file__).with_name("provide.sh"), "unpacked", native], check=True)
        env = {**os.environ, "CGO_ENABLED": "1"}
        if (native / "lib").exists():
            env["CGO_CFLAGS"] = f"{env.get('CGO_CFLAGS', '-O2 -g')} '-I{native}/include'"
            env["CGO_LDFLAGS"] = f"{env.get('CGO_LDFLAGS', '')} '-L{native}/lib'"
        licences = _gather_archives(folder, native)
        program = folder / "shardfeed"
        flags = f"-ldflags=-s -w -extldflags \"'-L{folder}'\""
        command = ["go", "build", "-buildvcs=false", "-tags=libdeflate", flags, "-o", str(program)]
        subprocess.run([*command, "./daemon/cmd/shardfeed"], cwd=root, env=env, check=True)
        notices = folder / "THIRD_PARTY_NOTICES.txt"
        write = [sys.executable, str(Path(__file__).with_name("notices.py")), str(notices)]
        subprocess.run([*write, *(f"{n}={path}" for n, path in licences.items())], cwd=root, env=env, check=True)
        build_data["force_include"][str(notices)] = f"shardfeed/{notices.name}"
        build_data["shared_scripts"] = {str(program): "shardfeed"}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{_platform(program, static=licences.keys() == _LIBRARIES.keys())}"


def _gather_archives(folder: Path, native: Path) -> dict[str, Path]:
    """Links static libraries into a folder that the linker searches first, and returns their licence files.

    One whose licence cannot be found is left to the dynamic linker, so that it is not bundled.
    """
    folder.mkdir(parents=True, exist_ok=True)
    compiler = shlex.split(os.environ.get("CC", "cc"))
    found = {}
    for library, package in _LIBRARIES.items():
        name = f"{library}.a"
        system = Path(subprocess.check_output([*compiler, f"-print-file-name={name}"], text=True).strip())
        (folder / name).unlink(missing_ok=True)
        for archive, share in ((native / "lib" / name, native), (system, Path("/usr/share"))):
            licences = [*share.glob(f"doc/{package}/copyright"), *share.glob(f"licenses/{package}/[CL][OI]*")]
            if archive.is_absolute() and archive.exists() and licences:
                (folder / name).symlink_to(archive)
                found[library] = min(licences)
                break
    return found


def _platform(program: Path, *, static: bool) -> str:
    """Returns the manylinux tag of the newest glibc symbol in use or, if that is not all it needs, this platform's."""
    minors = re.findall(rb"\0GLIBC_2\.(\d+)", program.read_bytes())
    if static and minors:
        return f"manylinux_2_{max(17, *map(int, minors))}_{platform.machine()}"
    return re.sub(r"[-.]", "_", sysconfig.get_platform())
