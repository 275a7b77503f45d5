"""Keeping the libraries that Prudent uses from reporting to their makers."""

import os
import sys

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",  # also for transformers and trl
    "DISABLE_SAFETENSORS_CONVERSION": "1",  # or transformers asks a service to convert old weights
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def switch_off_telemetry() -> None:
    """Set each variable that the user has not set. Importing Prudent calls this, in any process."""
    unset = {name: value for name, value in SWITCHES.items() if name not in os.environ}
    os.environ.update(unset)
    # The hub's client reads its variable once, which may have been before Prudent was imported.
    hub = sys.modules.get("huggingface_hub.constants")
    if hub and "HF_HUB_DISABLE_TELEMETRY" in unset:
        vars(hub)["HF_HUB_DISABLE_TELEMETRY"] = True
