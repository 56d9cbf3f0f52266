"""What a connected loader has learned from its daemon and agreed with its job."""

import base64
import functools
import os
import sys
import warnings

from . import _launcher
from ._arguments import Options
from ._daemon import Daemon, Json
from ._feed import Feed, Position
from ._frameworks import Sink
from .errors import ClusterWarning, Error

_PAGE = 4096
_PAGES_KEPT = 512


class Session:
    """Pins a listing for a loader's life, and its seat from the moment that anything depends on it."""

    def __init__(self, load: Json, options: Options, position: Position) -> None:
        torch_data = sys.modules.get("torch.utils.data")
        if torch_data and torch_data.get_worker_info():
            raise Error(
                "a shardfeed.Loader cannot run in a DataLoader worker, where every worker would repeat the same data; "
                "loop over it directly, as the daemon already works in parallel"
            )
        self._load, self._options = load, options
        self._daemon = Daemon(options.home)
        self._seat = _launcher.find_seat(options.rank, options.world_size, options.job)
        self._seated = False
        self._worker = os.urandom(8).hex()
        self._name = options.name
        self._digest: str | None = None
        self._pages: dict[int, list[bytes]] = {}
        self._described_for = self._seat.world_size
        self.info = self.describe(position)
        self._load = {**load, "listing": self.info["listing"]}

    def describe(self, position: Position) -> Json:
        request = {**self._load, "world_size": self._seat.world_size, "position": position.wire()}
        return self._daemon.ask("describe", request, self._options.timeout)

    def is_partway(self, position: Position) -> bool:
        """Reports whether a position lies inside its epoch. Raises if it belongs to another run."""
        return bool(self.describe(position)["state"] != self.describe(Position(position.epoch))["state"])

    def seat(self) -> _launcher.Seat:
        """Fixes the seat: late, so that a model can be sized from the data before its process group exists."""
        options = self._options
        if not self._seated:
            self._seat = _launcher.find_seat(options.rank, options.world_size, options.job)
            if self._seat.world_size != self._described_for:
                self.info = self.describe(Position(0))
            self._seated = True
        if options.rank is None and options.world_size is None:
            _launcher.check_process_group(self._seat)
        return self._seat

    def meet(self, position: Position) -> _launcher.Seat:
        """Compares settings with the job's other ranks, once, and returns the seat with its final rank."""
        seat = self.seat()
        if seat.job and self._digest is None:
            if self._name is None:
                self._name = _launcher.next_name(seat)
            timeout = self._options.timeout
            request = {**self._identity(), "position": position.wire(), "inferred": seat.inferred, "timeout": timeout}
            if seat.inferred:
                request["local_size"] = _launcher.local_size()
            met = self._daemon.ask("meet", request, timeout)
            self._seat, self._digest = seat._replace(rank=met["rank"]), met["digest"]
            for warning in met.get("warnings", ()):
                warnings.warn(warning, ClusterWarning, stacklevel=5)
        return self._seat

    def open(self, position: Position, sink: Sink) -> Feed:
        self.meet(position)
        options = self._options
        transport = options.transport
        if transport == "auto":
            transport = "shm" if sys.platform == "linux" and not options.node else "nats"
        request = {**self._identity(), "digest": self._digest, "transport": transport, "prefetch": options.prefetch}
        return Feed(self._daemon, request, self.info, sink, options.timeout)

    @functools.cached_property
    def classes(self) -> list[str]:
        return [name.decode(errors="surrogateescape") for name in self._names("classes", 0, self.info["num_classes"])]

    def key(self, index: int) -> str:
        page, place = divmod(index, _PAGE)
        if page not in self._pages:
            if len(self._pages) == _PAGES_KEPT:
                del self._pages[next(iter(self._pages))]
            start = page * _PAGE
            self._pages[page] = self._names("keys", start, min(_PAGE, self.info["num_samples"] - start))
        return os.fsdecode(self._pages[page][place])

    def _names(self, of: str, start: int, count: int) -> list[bytes]:
        names: list[bytes] = []
        while len(names) < count:
            request = {**self._load, "of": of, "start": start + len(names), "count": count - len(names)}
            reply = self._daemon.ask("names", request, self._options.timeout)
            if not reply["names"]:
                break
            names += [base64.b64decode(name or "") for name in reply["names"]]
        return names

    def _identity(self) -> Json:
        seat = self._seat
        place = {"job": seat.job, "name": self._name, "rank": seat.rank, "world_size": seat.world_size}
        return {**self._load, **place, "worker": self._worker}
