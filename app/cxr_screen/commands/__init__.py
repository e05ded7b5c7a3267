"""One module for each `cxr-screen` command."""
