"""Bounds one wait for the daemon, and shows what a slow one is waiting for."""

import re
import sys
from time import monotonic
from typing import Any

from .errors import DaemonError, Error

TICK = 0.1  # Seconds that one blocking call may last.
_LONGEST_TICK = 1.0  # A longer one means that this process was suspended, which is not the daemon's fault.
_SILENCE = 5.0  # A live daemon beats every second.
_DEATHS = 3
_QUIET = 3.0  # Shorter waits show nothing.
_LOG_EVERY = 30.0
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Escapes what a terminal would obey, since messages quote the names of files."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class LostError(Exception):
    """The conversation broke off, and asking again may mend it."""


class HungUpError(LostError):
    """The daemon's end of the connection closed without notice."""


class Wait:
    """One wait for a reply or a batch, across any number of connections and daemons."""

    # Every batch makes a Wait and few of them wait, so the starting values are the class's.
    cancelled = False
    silent = _stalled = 0.0
    trouble = ""
    _beat: tuple[str, int] = ("", 0)
    _deaths: frozenset[object] = frozenset()
    _show_at = _QUIET
    _line = False

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.began = self._last = monotonic()

    def tick(self) -> None:
        """Counts the time since the last call, and raises once too much has passed without progress."""
        if self.cancelled:
            raise Error("the loader is closed")
        now = monotonic()
        passed = min(now - self._last, _LONGEST_TICK)
        self._last = now
        self._stalled += passed
        self.silent += passed
        if self._stalled > self.timeout:
            cause = self.trouble or (f"it is {self._beat[0]}" if self._beat[0] else "it sent no batch")
            raise DaemonError(
                f"the daemon made no progress for {self.timeout:g} s: {cause}. "
                "`shardfeed status` shows its state; raise `timeout` if the storage is just slow"
            )

    def idle(self) -> None:
        """Ticks while nothing arrives, and gives the conversation up when the beats have stopped."""
        self.tick()
        if self.silent > _SILENCE:
            self.silent = 0.0
            raise LostError("it does not answer, so it may be frozen or cut off")

    def progress(self) -> None:
        """Starts the timeout again."""
        self._last = monotonic()
        self.silent = self._stalled = 0.0

    def beat(self, beat: dict[str, Any]) -> None:
        """Takes a heartbeat, which counts as progress only if the daemon has got further."""
        doing, done = beat.get("doing", ""), beat["done"]
        if done > self._beat[1]:
            self.progress()
        self._beat, self.trouble, self.silent = (doing, done), "", 0.0
        self.tick()

    def died(self, daemon: object, cause: str) -> None:
        """Notes a daemon's death. Repeated deaths in one wait mean that asking again is what kills it."""
        self._deaths |= {daemon}
        if len(self._deaths) >= _DEATHS:
            raise DaemonError(f"the daemon failed {_DEATHS} times at the same position: {cause}")

    def show(self, beat: dict[str, Any]) -> None:
        """Reports a slow request: in place on a terminal, and in rare lines in a log."""
        waited = monotonic() - self.began
        if waited < self._show_at or not beat.get("doing") or sys.stderr is None:
            return
        count = f"{beat['done']:,} of {beat['total']:,}" if beat.get("total") else f"{beat['done']:,}"
        counted = not beat["doing"].startswith(("waiting", "meeting"))  # There, the count only holds off the timeout.
        text = f"shardfeed: {printable(beat['doing'])}{f': {count}' if counted else ''} ({waited:.0f} s)"
        self._line = sys.stderr.isatty()
        if not self._line:
            self._show_at = waited + _LOG_EVERY
        print(f"\r{text}\x1b[K" if self._line else text + "\n", end="", file=sys.stderr, flush=True)

    def hide(self) -> None:
        """Takes the report off the terminal."""
        if self._line:
            self._line = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
