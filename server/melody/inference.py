"""Running the shipped ONNX networks, each on one thread.

onnxruntime is the quicker, but has no wheel for the newest Python. OpenCV's wheel fits every Python, and gives the
same output to within rounding.
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from humdinger.shared.features.framing import Floats

Network = Callable[[Floats], Floats]
"""One input to one output, both without the batch axis. Any thread may call it."""

if sys.version_info < (3, 15):
    import onnxruntime

    @cache
    def load_network(file: Path) -> Network:
        """The network in an ONNX file, loaded once."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # It keeps a plan for each length of input, and tracks end in any.
        session = onnxruntime.InferenceSession(file.read_bytes(), options, providers=["CPUExecutionProvider"])
        return lambda features: np.asarray(session.run(None, {"features": features[None]})[0][0])

else:
    import threading

    import cv2

    @cache
    def load_network(file: Path) -> Network:
        """The network in an ONNX file, loaded once."""
        cv2.setNumThreads(1)
        network, lock = cv2.dnn.readNetFromONNX(np.fromfile(file, np.uint8)), threading.Lock()

        def run(features: Floats) -> Floats:
            with lock:  # The network holds its input and output.
                network.setInput(features[None])
                return np.array(network.forward()[0])

        return run
