"""Turns Python values into the JSON that the daemon parses, and checks the arguments that it never sees."""

import base64
import dataclasses
import difflib
import math
import operator
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ._daemon import Json
from ._version import PROTOCOL, __version__
from .errors import SpecError

_DEEPEST = 32
_LONGEST_SPEC = 1 << 20


@dataclasses.dataclass
class Options:
    """The arguments outside the spec."""

    rank: int | Literal["auto"] | None
    world_size: int | None
    job: str | None
    name: str | None
    home: str | None
    node: str | None
    transport: str
    prefetch: int | None
    timeout: float
    framework: str
    device: Any

    def __post_init__(self) -> None:
        if self.rank != "auto":
            self.rank = _whole("rank", self.rank, 0)
        self.world_size = _whole("world_size", self.world_size, 1)
        self.prefetch = _whole("prefetch", self.prefetch, 1)
        self.job, self.name = (None if text is None else str(text) for text in (self.job, self.name))
        self.transport = _choice("transport", self.transport, ("auto", "shm", "nats"))
        self.framework = _choice("framework", self.framework, ("numpy", "torch", "jax", "tensorflow"))
        self.timeout = plain(self.timeout, "timeout")
        if not isinstance(self.timeout, int | float) or self.timeout <= 0:
            raise SpecError(f"timeout is {self.timeout!r}; give a number of seconds above 0")
        if self.framework == "numpy" and self.device not in (None, "cpu"):
            raise SpecError(f'device={self.device!r} needs a framework that has devices; add framework="torch"')


def describe_load(spec: Mapping[str, Any], node: str | None) -> Json:
    """Returns the members that every request about a loader repeats."""
    for key in spec:
        for option in difflib.get_close_matches(key, [field.name for field in dataclasses.fields(Options)], 1, 0.8):
            raise SpecError(f"unknown argument {key!r}; did you mean {option!r}?")
    return {
        "protocol": PROTOCOL,
        "version": __version__,
        "spec": {key: plain(value, key) for key, value in spec.items()},
        "dir": os.getcwd(),
        "user_home": os.path.expanduser("~"),
        "node": node or "",
    }


def read_spec_file(path: str | os.PathLike[str]) -> Json:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(_LONGEST_SPEC + 1)  # Enough for the daemon to refuse it.
    except OSError as error:
        raise SpecError(f"cannot read the spec file {os.fspath(path)}: {error.strerror}") from error
    return {"name": os.fspath(path), "content": base64.b64encode(content).decode()}


def plain(value: Any, where: str, depth: int = 0) -> Any:
    """Returns a copy of a value that is made of JSON's types alone."""
    if depth > _DEEPEST:
        raise SpecError(f"{where.partition('.')[0]} is nested more than {_DEEPEST} levels deep")
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        raise SpecError(f"{where} is {value}; give a finite number")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key, where)): plain(item, f"{where}.{key}", depth + 1) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [plain(item, f"{where}[{i}]", depth + 1) for i, item in enumerate(value)]
    remedy = "the daemon runs no Python, so name one of its ops" if callable(value) else "use lists, dicts and scalars"
    raise SpecError(f"{where} is a {type(value).__name__}, which a spec cannot hold; {remedy}")


def _whole(name: str, value: Any, least: int) -> int | None:
    return None if value is None else whole(name, value, least)


def whole(name: str, value: Any, least: int) -> int:
    """Returns an integer argument of any integer type."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= operator.index(value) < 1 << 31:
        raise SpecError(f"{name} is {value!r}; give a whole number from {least} up")
    return operator.index(value)


def _choice(name: str, value: str, choices: Sequence[str]) -> str:
    if str(value).lower() not in choices:
        raise SpecError(f"{name} is {value!r}; choose one of {', '.join(choices)}")
    return value.lower()
