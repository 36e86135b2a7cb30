"""The heavy side: the library, its searches and the service that answers agents."""

import os

# onnxruntime's official builds otherwise report usage to Microsoft, and nothing may leave the home network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
