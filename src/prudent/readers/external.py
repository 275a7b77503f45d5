"""Readers that others made, which the entry point `prudent.readers` names."""

from typing import Any

from prudent.core.checks import Registry
from prudent.readers.protocol import Reader


def _as_reader(plugin: Any) -> Reader:
    reader = plugin if isinstance(plugin, Reader) else plugin()
    if not isinstance(reader, Reader):
        raise TypeError("it is neither a Reader nor a function that returns one")
    return reader


PLUGINS: Registry[Reader] = Registry("reader", "prudent.readers", {}, _as_reader)


def load_outside(name: str, device: str | None) -> Reader:
    """Return the reader that a name stands for."""
    return PLUGINS[name]
