"""Pretrained models: where they come from, and the small interfaces that hide them."""

import os

# Both libraries read these as they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
