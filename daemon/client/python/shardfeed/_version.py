"""The release and the wire protocol that this package belongs to. Both follow daemon/wire."""

__version__ = "0.1.0"
PROTOCOL = 1
