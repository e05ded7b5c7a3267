"""Everything that is particular to HTTP."""
