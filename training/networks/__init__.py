"""The PyTorch modules that are both trained and exported."""
