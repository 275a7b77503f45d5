"""The process in which Math-Verify runs: a line of JSON in, a line out.

It is run as a script. SymPy cannot be interrupted on a thread, and a huge power holds the
interpreter's lock, so a watchdog written in C ends the whole process when a request takes too long.
"""

import faulthandler
import json
import logging
import os
import re
import sys
import zlib
from contextlib import suppress
from functools import lru_cache
from typing import Any

_NUMERAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
_MOST_BYTES = 2 << 30


def _name_or_numeral(text: str, *_: object, **__: object) -> Any:
    """Replace SymPy's reader of strings, which would pass them to `eval`."""
    import sympy

    if text.isidentifier():
        return sympy.Symbol(text)
    if not _NUMERAL.fullmatch(text):
        raise ValueError(text)
    return sympy.Integer(int(text)) if text.lstrip("+-").isdigit() else sympy.Float(text)


@lru_cache(maxsize=1024)
def _expression(latex: str) -> Any:
    # Math-Verify's own `parse` also searches prose, and hands what it finds to `parse_expr`.
    from latex2sympy2_extended.latex2sympy2 import ConversionConfig, latex2sympy
    from latex2sympy2_extended.math_normalization import NormalizationConfig

    return latex2sympy(
        latex,
        normalization_config=NormalizationConfig(malformed_operators=True, boxed="none"),
        conversion_config=ConversionConfig(lowercase_symbols=False),
    )


def _probe(latex: str) -> list[float]:
    """Return the real and imaginary parts at one point, or [] for a set or a relation."""
    import sympy

    expression = _expression(latex)
    if isinstance(expression, sympy.Expr):
        with suppress(TypeError, ValueError, OverflowError):
            symbols = expression.free_symbols
            point = {name: 0.5 + zlib.crc32(str(name).encode()) / 2**32 for name in symbols}
            value = complex(expression.evalf(subs=point))
            return [value.real, value.imag]
    return []


def _equal(first: str, second: str) -> bool:
    """Compare both ways, as one way Math-Verify lets an equation's right side stand for it."""
    from math_verify import verify

    one, other = _expression(first), _expression(second)
    return all(
        verify(gold, given, allow_set_relation_comp=True, timeout_seconds=None)
        for gold, given in ((one, other), (other, one))
    )


def _prepare() -> None:
    from sympy.parsing import sympy_parser

    logging.disable()
    _equal(r"\frac{(x+1)^2}{\sqrt{2}}", r"2\sin(x)")  # loads what is loaded on first use
    sympy_parser.parse_expr = sympy_parser.eval_expr = _name_or_numeral
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))


def main(seconds: float) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    _prepare()
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        faulthandler.dump_traceback_later(seconds, exit=True)
        latex = json.loads(line)
        reply = None
        with suppress(Exception):
            reply = _probe(*latex) if len(latex) == 1 else _equal(*latex)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(float(sys.argv[1]))
