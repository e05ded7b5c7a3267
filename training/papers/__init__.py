"""Reproductions of the three papers. Nothing here is served."""
