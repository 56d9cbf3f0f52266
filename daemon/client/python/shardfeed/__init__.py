"""Exact, fast batches for data-parallel training, served by a Shardfeed daemon."""

from . import ops
from ._version import __version__
from .errors import BadSampleWarning, ClusterError, ClusterWarning, DaemonError, DataError, Error, SpecError
from .loader import Loader, Stats

__all__ = [
    "BadSampleWarning",
    "ClusterError",
    "ClusterWarning",
    "DaemonError",
    "DataError",
    "Error",
    "Loader",
    "SpecError",
    "Stats",
    "__version__",
    "ops",
]
