"""`Film` to a typed result."""
