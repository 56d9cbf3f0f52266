"""Writes an archive for hosts without Python, and checksums, beside a wheel: release.py WHEEL"""

import hashlib
import io
import platform
import sys
import tarfile
import time
import zipfile
from pathlib import Path

_ROOT = Path(__file__).parents[4]


def _public(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leaves out tests, and any key that was made in deploy/."""
    name = Path(entry.name).name
    if name in ("tests", "__pycache__") or name.startswith(".") or name.endswith(".key"):
        return None
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


def main(wheel: Path) -> None:
    if "manylinux" not in wheel.name:
        sys.exit(f"{wheel} needs this host's libraries: install libjpeg.a and libdeflate.a, with their licence files")
    version = wheel.name.split("-")[1]
    top = f"shardfeed-{version}-linux-{platform.machine()}"
    archive = wheel.with_name(f"{top}.tar.gz")
    with zipfile.ZipFile(wheel) as built, tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        for source, name, mode in (
            (f"shardfeed-{version}.data/scripts/shardfeed", "bin/shardfeed", 0o755),
            ("shardfeed/THIRD_PARTY_NOTICES.txt", "THIRD_PARTY_NOTICES.txt", 0o644),
        ):
            content, entry = built.read(source), tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mode, entry.mtime = len(content), mode, int(time.time())
            tar.addfile(entry, io.BytesIO(content))
        for path in (*_ROOT.glob("README*"), *_ROOT.glob("LICENSE*"), _ROOT / "deploy", _ROOT / "docs"):
            tar.add(path, f"{top}/{path.name}", filter=_public)
    sums = "".join(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in (archive, wheel))
    wheel.with_name("SHA256SUMS").write_text(sums)
    print(sums, end="")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
