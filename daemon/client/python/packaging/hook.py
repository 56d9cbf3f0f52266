"""Builds the `shardfeed` command into the wheel, with its C libraries linked in."""

import os
import platform
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_ARCHIVES = ("libjpeg.a", "libdeflate.a")


class BuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        native, folder = root / "build/native", root / "build/wheel"
        subprocess.run([Path(__file__).with_name("provide.sh"), "unpacked", native], check=True)
        env = {**os.environ, "CGO_ENABLED": "1"}
        if (native / "lib").exists():
            env["CGO_CFLAGS"] = f"{env.get('CGO_CFLAGS', '-O2 -g')} '-I{native}/include'"
            env["CGO_LDFLAGS"] = f"{env.get('CGO_LDFLAGS', '')} '-L{native}/lib'"
        static = _gather_archives(folder)
        program = folder / "shardfeed"
        flags = f"-ldflags=-s -w -extldflags \"'-L{folder}'\""
        command = ["go", "build", "-buildvcs=false", "-tags=libdeflate", flags, "-o", str(program)]
        subprocess.run([*command, "./daemon/cmd/shardfeed"], cwd=root, env=env, check=True)
        build_data["shared_scripts"] = {str(program): "shardfeed"}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{_platform(program, static=static)}"


def _gather_archives(folder: Path) -> bool:
    """Links the static libraries into a folder that the linker searches first, and says whether all were found."""
    folder.mkdir(parents=True, exist_ok=True)
    compiler = shlex.split(os.environ.get("CC", "cc"))
    for name in _ARCHIVES:
        system = Path(subprocess.check_output([*compiler, f"-print-file-name={name}"], text=True).strip())
        (folder / name).unlink(missing_ok=True)
        for archive in (folder.parent / "native/lib" / name, system):
            if archive.is_absolute() and archive.exists():
                (folder / name).symlink_to(archive)
                break
    return all((folder / name).exists() for name in _ARCHIVES)


def _platform(program: Path, *, static: bool) -> str:
    """Returns the manylinux tag of the newest glibc symbol in use or, if that is not all it needs, this platform's."""
    minors = re.findall(rb"\0GLIBC_2\.(\d+)", program.read_bytes())
    if static and minors:
        return f"manylinux_2_{max(17, *map(int, minors))}_{platform.machine()}"
    return re.sub(r"[-.]", "_", sysconfig.get_platform())
