"""Asks the NVIDIA driver whether CUDA can run, without loading onnxruntime."""

import ctypes
import sys

from cxr_screen.errors import StartupError

_CUDA_13 = 13_000


def check_driver() -> None:
    """Raises, with the reason, where CUDA plainly cannot run."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise StartupError("no NVIDIA driver was found") from error
    if status := driver.cuInit(0):
        raise StartupError(f"the NVIDIA driver has no usable GPU (CUDA error {status})")
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    if version.value < _CUDA_13:
        raise StartupError("the NVIDIA driver is too old: CUDA 13 needs driver 580 or later")
