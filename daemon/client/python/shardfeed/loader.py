"""The object that a training loop iterates over."""

from __future__ import annotations

import copy
import functools
import operator
import os
import threading
import warnings
import weakref
from collections.abc import Iterator, Mapping
from time import monotonic
from types import SimpleNamespace
from typing import Any, Literal, NoReturn, SupportsIndex, TypedDict

from ._arguments import Options, describe_load, plain, read_spec_file, whole
from ._daemon import Json
from ._feed import Feed, Position
from ._frameworks import Sink, make_sink
from ._launcher import AUTO_RANK
from ._layout import Batch
from ._loop import Loop, Place
from ._session import Session
from ._tf_dataset import Selection, make_dataset
from ._wait import printable
from .errors import BadSampleWarning, Error, SpecError


class Stats(TypedDict):
    """Totals since a loader's first batch was asked for."""

    batches: int
    rows: int
    bad_samples: int
    wait_seconds: float
    elapsed_seconds: float
    wait_fraction: float
    copied_batches: int
    reconnects: int
    transport: str | None
    prefetch: int | None


class Loader:
    """Batches of one rank's shard. Each `for` loop is one epoch, and each batch a dict of arrays.

    Keyword arguments other than those named here are the spec: `batch_size`, `ops`, `shuffle` and so on. The loader
    connects at first use, starting a daemon if there is none. Threads that share it take turns.

    Args:
        source: A folder of images, or a mapping with a `type`.
        rank: This worker's number, or "auto" to be given one. By default it comes from the launcher.
        world_size: The number of workers. By default it comes from the launcher.
        job: The name under which the ranks meet to compare their data and settings.
        name: Which of the job's loaders this is. By default they are numbered as they meet.
        home: The daemon's folder. By default SHARDFEED_HOME, or a private folder on local disk.
        node: Another member of the cluster that is to produce the batches.
        transport: Shared memory, or NATS messages. "auto" takes shared memory where it can.
        prefetch: Batches to work ahead. By default the daemon chooses from the size of a batch.
        timeout: Seconds without progress after which a wait raises.
        framework: Whose arrays a batch holds.
        device: Where the framework is to put them.
    """

    batch_sampler = None  # Lightning reads this from whatever has a sampler.

    def __init__(
        self,
        source: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        *,
        rank: int | Literal["auto"] | None = None,
        world_size: int | None = None,
        job: str | None = None,
        name: str | None = None,
        home: str | os.PathLike[str] | None = None,
        node: str | None = None,
        transport: Literal["auto", "shm", "nats"] = "auto",
        prefetch: int | None = None,
        timeout: float = 300,
        framework: Literal["numpy", "torch", "jax", "tensorflow"] = "numpy",
        device: Any = None,
        **spec: Any,
    ) -> None:
        home = os.path.abspath(os.path.expanduser(home)) if home else None
        self._options = Options(
            rank, world_size, job, name, home, node, transport, prefetch, timeout, framework, device
        )
        self._load = describe_load(spec if source is None else {"source": source, **spec}, node)
        self._reset(Position(0))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], /, **overrides: Any) -> Loader:
        """Makes a loader from a YAML or JSON spec. Keyword arguments replace its keys or add arguments."""
        loader = cls(**overrides)
        loader._load["file"] = read_spec_file(path)
        return loader

    def __len__(self) -> int:
        """The steps in a full epoch, which are the same on every rank."""
        session = self._connect()
        session.seat()
        return int(session.info["steps"])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._loop(None)

    def __getitem__(self, index: object) -> NoReturn:
        raise Error("a shardfeed.Loader is no Dataset: loop over it directly, without a DataLoader around it")

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Options, Json, Position]:
        """A copy has the same spec and position, and connects by itself."""
        return self._options, self._load, self._place.position

    def __setstate__(self, state: tuple[Options, Json, Position]) -> None:
        self._options, self._load, position = state
        self._reset(position)

    @property
    def epoch(self) -> int:
        """The epoch being read or, after its last batch, the next one."""
        return self._place.position.epoch

    @property
    def rank(self) -> int:
        """This worker's number. With rank="auto", asking waits for the job's other workers."""
        session = self._connect()
        rank = session.seat().rank
        return session.meet(self._place.position).rank if rank == AUTO_RANK else rank

    @property
    def world_size(self) -> int:
        """The number of ranks that share an epoch."""
        return self._connect().seat().world_size

    @property
    def batch_size(self) -> int:
        """The rows in each of this rank's full batches."""
        return int(self._connect().info["batch_size"])

    @property
    def num_samples(self) -> int:
        """The samples in the source, over all ranks."""
        return int(self._connect().info["num_samples"])

    @property
    def num_classes(self) -> int:
        """The number of classes, or 0 if the source has none."""
        return int(self._connect().info["num_classes"])

    @property
    def classes(self) -> list[str]:
        """The class names, by number."""
        return list(self._connect().classes)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one row of each field."""
        return {field["name"]: tuple(field["shape"] or ()) for field in self._connect().info["fields"]}

    @property
    def sampler(self) -> SimpleNamespace:
        """An object with `set_epoch`, for code that is written for a DataLoader."""
        return SimpleNamespace(set_epoch=self._set_epoch_by_sampler)

    def key(self, index: SupportsIndex) -> str:
        """Returns the relative path or id of the sample that a batch's `index` names."""
        place, count = operator.index(index), self.num_samples
        if not 0 <= place < count:
            raise IndexError(f"there is no sample {place}; the source has {count}")
        return self._connect().key(place)

    def peek(self) -> dict[str, Any]:
        """Returns a copy of the next batch without consuming it."""
        with self._turn():
            position = self._place.upcoming()
            batch = self._open(position).look(position)[1]
            return self._sink.deliver({name: value.copy() for name, value in batch.items()})

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next loop. Given the epoch of a state just loaded, it keeps that position."""
        with self._turn():
            self._place.set_epoch(whole("epoch", epoch, 0))

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last batch handed out, as JSON's types. It is equal on all ranks."""
        position = self._place.position
        return copy.deepcopy(position.state or self._connect().describe(position)["state"])

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resumes from a state, which may come from another world size or batch size."""
        saved = plain(state, "state")
        if not isinstance(saved, dict) or not isinstance(saved.get("epoch"), int):
            raise SpecError(f"{state!r:.80} is not a loader's state; pass what state_dict() returned")
        position = Position(saved["epoch"], saved)
        partway = self._connect().is_partway(position)
        with self._turn():
            self._place.move(position)
            self._place.resumed = position if partway else None

    def stats(self) -> Stats:
        """Says how much the loop has read, and how long it waited for data."""
        feed = self._feed
        waited, elapsed = (feed.waited, monotonic() - self._began) if feed else (0.0, 0.0)
        return Stats(
            batches=self._batches,
            rows=self._rows,
            bad_samples=self._bad,
            wait_seconds=waited,
            elapsed_seconds=elapsed,
            wait_fraction=waited / elapsed if elapsed else 0.0,
            copied_batches=feed.copied if feed else 0,
            reconnects=feed.reconnects if feed else 0,
            transport=feed.transport if feed else None,
            prefetch=feed.prefetch if feed else None,
        )

    def tf_dataset(self, x: Selection | None = None, y: Selection | None = None) -> Any:
        """Returns a tf.data.Dataset, each pass over which is one epoch.

        `x` and `y` are each a field's name, or a list or dict of names. With both, elements are (x, y, weight),
        where the weight is `valid`. With `x` alone they are x, and with neither they are whole batches.
        """
        steps, session, position = len(self), self._connect(), self._place.upcoming()
        partway = session.is_partway(position)
        return make_dataset(functools.partial(self._loop, Sink()), session.info, None if partway else steps, x, y)

    def close(self) -> None:
        """Ends the stream, and any thread's wait for a batch. Batches already handed out stay intact."""
        self._closed = True
        if self._feed and self._connected_in == os.getpid():
            self._feed.cancel()
            with self._lock:
                self._feed.close()

    def _reset(self, position: Position) -> None:
        self._place = Place(position)
        self._lock = threading.RLock()
        self._session: Session | None = None
        self._connected_in = 0
        self._feed: Feed | None = None
        self._sink = Sink()
        self._closed = False
        self._batches = self._rows = self._bad = 0
        self._began = 0.0

    def _set_epoch_by_sampler(self, epoch: int) -> None:
        # Lightning counts an epoch that it stopped early as done. On resuming it makes the iterator, names the next
        # epoch, and takes only as many steps as the stopped one had left.
        if not (self._place.is_resuming() and epoch == self.epoch + 1):
            self.set_epoch(epoch)

    def _turn(self) -> threading.RLock:
        """Returns the lock, unless this is a forked child, in which it may be held for ever."""
        if self._connected_in and self._connected_in != os.getpid():
            raise Error(
                "this loader was connected before a fork, and only the parent may use it; make a new one in the "
                "child, and do not wrap it in a DataLoader with workers"
            )
        return self._lock

    def _connect(self) -> Session:
        lock = self._turn()
        if self._session is None:
            with lock:
                if self._session is None:
                    self._session = Session(self._load, self._options, self._place.position)
                    self._connected_in = os.getpid()
        return self._session

    def _open(self, position: Position) -> Feed:
        if self._closed:
            raise Error("the loader is closed")
        session = self._connect()
        session.seat()
        if self._feed is None:
            self._sink = make_sink(self._options.framework, self._options.device)
            self._feed, self._began = session.open(position, self._sink), monotonic()
            weakref.finalize(self, self._feed.close).atexit = False
            if self._closed:  # By another thread, during the meeting.
                self._feed.close()
        return self._feed

    def _loop(self, sink: Sink | None) -> Loop:
        with self._turn():
            self._place.start_loop()
        return Loop(functools.partial(self._take, sink), self._turn)

    def _take(self, sink: Sink | None, loop: Loop) -> Batch:
        place, feed = self._place, self._feed
        if loop.begun and feed:
            place.check(loop)
        else:
            place.start_loop()
            feed = self._open(place.position)
        header, batch = feed.look(place.position)
        if header["epoch"] != place.position.epoch:  # A loaded position had no steps left.
            place.advance(loop, Position(header["epoch"]), last=True)
            raise StopIteration
        while header.get("bad"):  # Taken off one by one, since a warning may be set to raise.
            bad = header["bad"].pop(0)
            self._bad += 1
            warnings.warn(printable(f"cannot read {bad['path']}: {bad['reason']}"), BadSampleWarning, stacklevel=3)
        batch = (sink or self._sink).deliver(batch)
        position = feed.step(header)
        if self._sink.ahead:
            feed.read_ahead()
        self._batches += 1
        self._rows += header["rows"]
        place.advance(loop, position, last="last" in header)
        return batch
