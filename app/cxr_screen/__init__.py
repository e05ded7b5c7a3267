"""Chest X-ray screening service."""

import os

# onnxruntime otherwise uploads usage events and stores a device id. It reads this on import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"

NAME = "cxr-screen"
NOTICE = "Research software, not a cleared medical device. Not for diagnosis."
