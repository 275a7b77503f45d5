"""Prudent: draw a language model's belief once; then choose, abstain or hedge from it.

The names in `__all__` are the public API. Submodules are internal and may change.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
