"""Which epoch each `for` loop reads."""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager

from ._feed import Position
from ._layout import Batch
from .errors import Error


class Loop:
    """One epoch's iterator. It is no generator, so it survives a KeyboardInterrupt."""

    def __init__(self, take: Callable[["Loop"], Batch], turn: Callable[[], AbstractContextManager[object]]) -> None:
        self._take, self._turn = take, turn
        self.begun = self.ended = False

    def __iter__(self) -> "Loop":
        return self

    def __next__(self) -> Batch:
        with self._turn():
            if self.ended:
                raise StopIteration
            return self._take(self)


class Place:
    """A loader's position, and the loop, if any, that has read part of its epoch.

    A loop claims its epoch with its first batch and not before, because frameworks make iterators that they never
    use, and choose the epoch after making one.
    """

    def __init__(self, position: Position) -> None:
        self.position = position
        self.resumed: Position | None = None  # The last position loaded, if it lies inside an epoch.
        self._started: Position | None = None
        self._reader: weakref.ref[Loop] | None = None

    def start_loop(self) -> None:
        """Leaves the rest of a broken-off epoch behind."""
        if self._reader:
            self.move(Position(self.position.epoch + 1))
        self._started = self.position

    def is_resuming(self) -> bool:
        """Reports whether a loop has been made for the rest of a loaded epoch, and has read nothing yet."""
        return self.position is self.resumed is self._started

    def upcoming(self) -> Position:
        """Returns the position of the batch that comes next: after a `break`, the next epoch's first."""
        return Position(self.position.epoch + 1) if self._reader and self._reader() is None else self.position

    def set_epoch(self, epoch: int) -> None:
        if self._reader or epoch != self.position.epoch:
            self.move(Position(epoch))

    def move(self, position: Position) -> None:
        self.position, self._reader = position, None

    def check(self, loop: Loop) -> None:
        """Raises if something else has moved the position since a loop's last batch."""
        if not self._reader or self._reader() is not loop:
            raise Error(
                "this loop was overtaken by another loop, set_epoch or load_state_dict on the same loader; "
                "use peek() to look at a batch, or a second loader for a second loop"
            )

    def advance(self, loop: Loop, position: Position, *, last: bool) -> None:
        if last:
            self.move(position)
        elif loop.begun:
            self.position = position
        else:
            self.position, self._reader = position, weakref.ref(loop)
        loop.begun, loop.ended = True, last
