"""Bounds one wait for the daemon, and shows what a slow one is waiting for."""

import sys
from time import monotonic
from typing import Any

from .errors import DaemonError

TICK = 0.1  # Seconds that one blocking call may last.
_LONGEST_TICK = 1.0  # A longer one means that this process was suspended, which is not the daemon's fault.
_SILENCE = 5.0  # A live daemon beats every second.
_DEATHS = 3
_QUIET = 3.0  # Shorter waits show nothing.
_LOG_EVERY = 30.0


class LostError(Exception):
    """The conversation broke off, and asking again may mend it."""


class HungUpError(LostError):
    """The daemon's end of the connection closed without notice."""


class Wait:
    """One wait for a reply or a batch, across any number of connections and daemons."""

    __slots__ = ("_beat", "_deaths", "_last", "_line", "_show_at", "_stalled", "began", "silent", "timeout", "trouble")

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.began = self._last = monotonic()
        self.silent = self._stalled = 0.0
        self.trouble = ""
        self._beat: tuple[str, int] = ("", 0)
        self._deaths: frozenset[object] = frozenset()
        self._show_at = _QUIET
        self._line = False

    def tick(self) -> None:
        """Counts the time since the last call, and raises once too much has passed without progress."""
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
        text = f"shardfeed: {beat['doing']}: {count} ({waited:.0f} s)"
        self._line = sys.stderr.isatty()
        if not self._line:
            self._show_at = waited + _LOG_EVERY
        print(f"\r{text}\x1b[K" if self._line else text + "\n", end="", file=sys.stderr, flush=True)

    def hide(self) -> None:
        """Takes the report off the terminal."""
        if self._line:
            self._line = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
