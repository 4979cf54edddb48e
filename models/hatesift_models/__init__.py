"""Text to scores: the model and its bundle format."""

import os

# Libraries read these as they are imported, and every process of Hatesift's imports this package before them.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would keep a device id, and report to Microsoft
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # the hub's client would report on the host and its downloads
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # transformers would ask a bot to convert a backbone
