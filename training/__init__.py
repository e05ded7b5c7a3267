"""Offline training, export and evaluation. The service never imports this package."""
