"""The batch at any position, from as many streams and daemons as it takes."""

import os
from time import monotonic
from typing import NamedTuple

from ._daemon import Daemon, Json
from ._frameworks import Sink
from ._layout import Batch, Layout
from ._stream import NatsStream, ShmStream, Stream
from ._wait import LostError, Wait
from .errors import Error


class Position(NamedTuple):
    """A place between two batches. Without a state it is the start of the epoch."""

    epoch: int
    state: Json | None = None
    bad: int = 0  # Unreadable samples so far in the epoch.

    def wire(self) -> Json:
        return {"epoch": self.epoch, "state": self.state} if self.state else {"epoch": self.epoch}


class Feed:
    """Reads on where it can, and opens a new stream after a seek, a fork, an interruption or a daemon's end.

    Any exception may leave a stream half read, so every one of them costs the stream.
    """

    def __init__(self, daemon: Daemon, request: Json, info: Json, sink: Sink, timeout: float) -> None:
        self.transport: str = request["transport"]
        self.prefetch = self.copied = self.reconnects = 0
        self.waited = 0.0
        self._daemon, self._request, self._sink, self._timeout = daemon, request, sink, timeout
        self._layout = Layout(info, in_place=sink.ahead)
        self._owner = os.getpid()
        self._closed = False
        self._wait = Wait(timeout)
        self._stream: Stream | None = None
        self._at: Position | None = None
        self._next: tuple[Json, Batch] | None = None

    def look(self, position: Position) -> tuple[Json, Batch]:
        """Returns the announcement and the fields of the batch at a position, without moving on."""
        if position is not self._at and position != self._at:
            self._drop()
            self._at = position
        taken = self._next
        if taken is None or self._closed:
            self._next = taken = self._read(position)
        return taken

    def step(self, header: Json) -> Position:
        """Moves past the batch that was last looked at, and returns the new position."""
        state = header["state"]
        position = Position(state["epoch"], state, 0 if "last" in header else header.get("bad_so_far", 0))
        self._at = None  # An interruption between these lines must find no position, not a wrong one.
        self._next = None
        self._at = position
        return position

    def read_ahead(self) -> None:
        """Starts the next batch on its way to the device, if it has arrived. Failures wait for their turn."""
        stream, wait = self._stream, Wait(self._timeout)
        try:
            if stream and not (stream.slots and stream.slots.inherited) and stream.ready(wait):
                self._next = self._take(stream, wait)
                self._sink.stage(self._next[1])
        except BaseException as error:
            self._drop()
            if not isinstance(error, LostError | Error | OSError):
                raise

    def cancel(self) -> None:
        """Ends the wait that another thread is in, and all later ones."""
        self._closed = True
        self._wait.cancelled = True

    def close(self) -> None:
        self.cancel()
        if os.getpid() == self._owner:
            self._drop()

    def _read(self, position: Position) -> tuple[Json, Batch]:
        self._wait = wait = Wait(self._timeout)
        stream = self._stream
        if stream and stream.slots and stream.slots.inherited:
            self._drop()
        while not self._closed:
            try:
                stream = self._stream or self._open(position, wait)
                taken = self._take(stream, wait)
            except LostError as lost:
                self._drop()
                self.reconnects += 1
                self._daemon.recover(lost, wait)
            except BaseException as error:
                self._drop()
                if not (self._closed and isinstance(error, OSError)):
                    raise
            else:
                waited = monotonic() - wait.began
                stream.waited += waited
                self.waited += waited
                if not self._closed:  # A signal handler may have closed the stream, and emptied the slot, meanwhile.
                    return taken
        self._drop()
        raise Error("the loader is closed")

    def _take(self, stream: Stream, wait: Wait) -> tuple[Json, Batch]:
        self._sink.make_room()
        taken = stream.read(wait)
        self.copied += stream.copied
        return taken

    def _open(self, position: Position, wait: Wait) -> Stream:
        request = {**self._request, "position": position.wire(), "bad_so_far": position.bad}
        connection, opened = self._daemon.converse("open", request, wait)
        try:
            if self.transport == "shm":
                self._stream = ShmStream(connection, opened, self._layout, wait, self._daemon)
                self._sink.attach(self._stream.slots)
            else:
                self._stream = NatsStream(connection, opened, self._layout, wait)
        except BaseException:
            connection.close()
            raise
        self.prefetch = self._stream.prefetch
        return self._stream

    def _drop(self) -> None:
        stream, self._stream, self._next = self._stream, None, None
        if stream:
            stream.close()
            self._sink.detach()
            if stream.slots:
                stream.slots.shrink()
