"""A graph as ONNX's protocol buffer. The numbers are those of the fields in onnx.proto.

The onnx package would write the same bytes, but takes longer to import than a model takes to load.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

KINDS = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
MICROSOFT = "com.microsoft"

_OPERATOR_SETS = {"": 20, MICROSOFT: 1}


def model(nodes: Sequence[bytes], constants: Sequence[bytes], *ends: Sequence[bytes]) -> bytes:
    """`ends` are the inputs, and then the outputs."""
    graph = _message({1: nodes, 2: "prudent", 5: constants, 11: ends[0], 12: ends[1]})
    sets = [_message({1: domain, 2: version}) for domain, version in _OPERATOR_SETS.items()]
    return _message({1: 10, 7: graph, 8: sets})


def node(
    operator: str, domain: str, ends: tuple[list[str], list[str]], attributes: Mapping[str, Any]
) -> bytes:
    places = {float: (2, 1), int: (3, 2), list: (8, 7)}  # the value's field, and its kind
    written = [
        _message({1: name, places[type(value)][0]: value, 20: places[type(value)][1]})
        for name, value in attributes.items()
    ]
    return _message({1: ends[0], 2: ends[1], 4: operator, 5: written, 7: domain})


def constant(name: str, array: NDArray[Any], *, is_elsewhere: bool) -> bytes:
    elsewhere = {13: _message({1: "location", 2: name}), 14: 1}
    content: dict[int, Any] = elsewhere if is_elsewhere else {9: array.tobytes()}
    return _message({1: array.shape, 2: KINDS[array.dtype.name], 8: name, **content})


def end(name: str, kind: str) -> bytes:
    """An input or an output, of any shape."""
    return _message({1: name, 2: _message({1: _message({1: KINDS[kind]})})})


def _message(fields: Mapping[int, Any]) -> bytes:
    return b"".join(
        _field(number, item)
        for number, value in fields.items()
        for item in (value if isinstance(value, list | tuple) else [value])
    )


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % (1 << 64))
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
