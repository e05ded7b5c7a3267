"""Chest X-ray screening service."""

__version__ = "0.1.0"

NAME = "cxr-screen"
NOTICE = "Research software, not a cleared medical device. Not for diagnosis."
