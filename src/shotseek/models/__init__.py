"""What a model does (its role), the libraries that load it, and the runtimes that run it."""

import os

# These libraries report usage, or call a service, unless told not to before their import.
os.environ.update(
    OPENVINO_TELEMETRY_OPTOUT="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    DISABLE_SAFETENSORS_CONVERSION="1",
)
