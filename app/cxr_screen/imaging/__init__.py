"""Bytes to `Film`. No later stage knows the file format."""
