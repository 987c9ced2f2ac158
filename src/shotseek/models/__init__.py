"""What a model does (its role), the libraries that load it, and the runtimes that run it."""

import os
import sys

# These libraries report usage, or call a service, unless told not to before their import.
os.environ.update(
    OPENVINO_TELEMETRY_OPTOUT="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    DISABLE_SAFETENSORS_CONVERSION="1",
    USE_HUB_KERNELS="NO",
)
if _constants := sys.modules.get("huggingface_hub.constants"):  # the user's program has imported it first
    vars(_constants)["HF_HUB_DISABLE_TELEMETRY"] = True
