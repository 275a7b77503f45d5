"""Prudent: draw a language model's belief once; then choose, abstain or hedge from it.

The names in `__all__` are the public API. Submodules are internal and may change.
"""

import lazy_loader

from prudent.core.telemetry import switch_off_telemetry as _switch_off_telemetry

_switch_off_telemetry()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
