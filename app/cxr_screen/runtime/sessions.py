"""Opens onnxruntime sessions, and finds out whether CUDA can run."""

import ctypes
import io
import sys
from contextlib import redirect_stdout
from typing import Literal

import onnxruntime as ort

from cxr_screen.errors import StartupError

Hardware = Literal["cpu", "cuda"]
CUDA = "CUDAExecutionProvider"

ort.set_default_logger_severity(4)


def load_cuda() -> None:
    """Raises, with the reason, where CUDA plainly cannot run."""
    if CUDA not in ort.get_available_providers():
        raise StartupError("this platform's onnxruntime has no CUDA support")
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise StartupError("no NVIDIA driver was found") from error
    if status := driver.cuInit(0):
        raise StartupError(f"the NVIDIA driver has no usable GPU (CUDA error {status})")
    with redirect_stdout(io.StringIO()):
        ort.preload_dlls()


def open_session(
    graph: bytes, hardware: Hardware, batch: int = 1, capture: bool = False, profile_to: str = ""
) -> ort.InferenceSession:
    """A session for one batch size. With `capture`, CUDA records its launches and replays them."""
    options = ort.SessionOptions()
    # Films run side by side, one to a core, which beats splitting each across cores.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_free_dimension_override_by_name("batch", batch)
    options.enable_profiling, options.profile_file_prefix = bool(profile_to), profile_to
    if hardware == "cpu":
        return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
    cuda = {"enable_cuda_graph": int(capture), "cudnn_conv_algo_search": "HEURISTIC"}
    session = ort.InferenceSession(graph, options, [(CUDA, cuda)], enable_fallback=False)
    # onnxruntime falls back to the CPU without raising.
    if CUDA not in session.get_providers():
        raise StartupError("CUDA 13 and cuDNN 9 could not be loaded; install the `cuda` extra")
    return session
