"""Opens onnxruntime sessions. A library's caller loads this module only to use CUDA."""

import io
import os
from contextlib import redirect_stdout

from cxr_screen.errors import StartupError
from cxr_screen.runtime.graphs import Hardware

# onnxruntime otherwise uploads usage events and stores a device id. It reads this on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as ort

__all__ = ["load_cuda", "open_session", "ort"]

CUDA = "CUDAExecutionProvider"
_FATAL_ONLY = 4


def load_cuda() -> None:
    if CUDA not in ort.get_available_providers():
        raise StartupError("this platform's onnxruntime has no CUDA support")
    with redirect_stdout(io.StringIO()):
        ort.preload_dlls()


def open_session(
    graph: bytes, hardware: Hardware, batch: int = 1, capture: bool = False, profile_to: str = ""
) -> ort.InferenceSession:
    """A session for one batch size. With `capture`, CUDA records its launches and replays them."""
    options = ort.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    # Films run side by side, one to a core, which beats splitting each across cores.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_free_dimension_override_by_name("batch", batch)
    options.enable_profiling, options.profile_file_prefix = bool(profile_to), profile_to
    if hardware == "cpu":
        options.enable_cpu_mem_arena = False  # so that the graphs reuse one another's memory
        return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
    cuda = {
        "enable_cuda_graph": int(capture),
        "cudnn_conv_algo_search": "HEURISTIC",
        # TF32 keeps 10 bits, too few for edges and crops. A graph that can spare precision
        # has a half-precision export instead.
        "use_tf32": 0,
    }
    session = ort.InferenceSession(graph, options, [(CUDA, cuda)], enable_fallback=False)
    # onnxruntime falls back to the CPU without raising.
    if CUDA not in session.get_providers():
        raise StartupError("CUDA 13 and cuDNN 9 could not be loaded; install the `cuda` extra")
    return session
