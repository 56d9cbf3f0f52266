"""What a loader raises and warns of."""


class Error(Exception):
    """The base of every failure that Shardfeed reports."""


class SpecError(Error):
    """The spec, an argument or a saved state is wrong."""


class DataError(Error):
    """The data cannot be read as the spec describes it."""


class ClusterError(Error):
    """The ranks of a job disagree, or one of them is missing or has failed."""


class DaemonError(Error):
    """No daemon can be started or reached, or it makes no progress."""


class BadSampleWarning(UserWarning):
    """A sample is unreadable. Another one stands in for it, in a row that is not `valid`."""


class ClusterWarning(UserWarning):
    """Some ranks of a job could not be compared with this one."""
