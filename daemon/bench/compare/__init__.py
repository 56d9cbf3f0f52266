"""Shardfeed beside its peers, on the same cores and files."""
