"""Writes the licences of all that is linked into the command: notices.py OUT [C_LIBRARY=LICENCE_FILE...]"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

_NOTICE = re.compile(r"(?i)(.*[-_])?(licen[cs]e|copying|copyright|notice|patents)([-_.](?!go$).*)?")
_PACKAGES = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}"
_PREFACE = """The shardfeed command contains the following software of others.

The source of each Go module, which the Mozilla Public License asks to be named, is what
`go mod download PATH@VERSION` fetches. None has been changed.
"""
_IJG = "\nThis software is based in part on the work of the Independent JPEG Group.\n"


def _go(*arguments: str) -> list[str]:
    return subprocess.check_output(["go", *arguments], text=True).splitlines()


def _notices_in(folder: Path) -> set[Path]:
    return {path for path in folder.iterdir() if path.is_file() and _NOTICE.fullmatch(path.name)}


def go_notices() -> dict[str, set[Path]]:
    """Finds each linked module's notices, in its packages and the folders above them."""
    version, root = _go("env", "GOVERSION", "GOROOT")
    debian = Path("/usr/share/doc").glob("golang-*-go/copyright")
    found: dict[str, set[Path]] = defaultdict(set, {f"Go {version}": _notices_in(Path(root)) or set(debian)})
    for line in filter(None, _go("list", "-deps", "-tags=libdeflate", "-f", _PACKAGES, "./daemon/cmd/shardfeed")):
        module, top, package = line.split("\t")
        for folder in (Path(package), *Path(package).parents):
            if folder.is_relative_to(top):
                found[module] |= _notices_in(folder)
    return found


def main(out: str, *libraries: str) -> None:
    parts = {name: {Path(path)} for name, path in (library.split("=", 1) for library in libraries)} | go_notices()
    if unknown := [name for name, files in parts.items() if not files]:
        sys.exit(f"found no licence file in {', '.join(unknown)}, so the command may not be distributed")
    text = _PREFACE + (_IJG if "libjpeg" in parts else "")
    for name, files in sorted(parts.items()):
        text += f"\n{'=' * 80}\n{name}\n{'=' * 80}\n\n"
        text += "\n".join(dict.fromkeys(path.read_text("utf-8", "replace") for path in sorted(files)))
    Path(out).write_text(text, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
