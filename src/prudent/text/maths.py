"""Comparing expressions with Math-Verify, in a process that is ended if it takes too long."""

import atexit
import cmath
import json
import logging
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

SECONDS = 2.0
"""The time limit of one request. Python and SymPy take about as long to start again."""

_LONGEST = 300
_MOST_COMPARISONS = 200
_FUNCTIONS = "sqrt|pi|sin|cos|tan|log|ln|exp"
_SYMBOLS = {
    "π": r"\pi ",
    "∞": r"\infty ",
    "×": r"\times ",
    "·": r"\cdot ",
    "÷": "/",
    "±": r"\pm ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "≠": r"\ne ",
    "∪": r"\cup ",
    "²": "^2",
    "³": "^3",
    "√": "sqrt",
    "**": "^",
    "<=": r"\le ",
    ">=": r"\ge ",
}
_SIGN_OF_MATHS = re.compile(
    r"\\[a-zA-Z{]|[\^=<>]|[\w)] ?[+*] ?[\w(]|\d[a-z(!]|\d ?[-/] ?[a-z(]|\b[a-z] ?[-/] ?\w"
    r"|\d\)?(?:,| and| or) ?[-(]?\d|^-[a-z]$"
)
_WORD = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{4,}|[^\x00-\x7f]|[@#\"`]")
_ENVIRONMENT = re.compile(r"\\(?:begin|end)\{\w+\}")
_TOO_LARGE = re.compile(
    r"\^[{( ]*\d+(?: *\^|[ )}]*!)|\^[{( ]*-?\d{5}|\d{5}[ )}]*!|![ )}]+!|!!!|\d[eE]\+?\d{4}"
    r"|\\binom\{\d{6}"
)


class Comparer:
    """Compares the expressions of one belief. Once one takes too long, the rest are unequal."""

    def __init__(self) -> None:
        self._left = _MOST_COMPARISONS

    def equal(self, first: str, second: str) -> bool:
        if not self._left or _TOO_LARGE.search(first) or _TOO_LARGE.search(second):
            return False
        try:
            one, other = _ask(first), _ask(second)
            if one is None or other is None or _differ(one, other):
                return False
            self._left -= 1
            return bool(_ask(first, second))
        except TimeoutError:
            self._left = 0
            return False


def as_latex(text: str) -> str | None:
    """Return an expression in LaTeX, or None if the text is words."""
    if len(text) > _LONGEST:
        return None
    if text.isalnum() and text.isascii() and not re.fullmatch(r"\d+[a-z]{1,2}", text):
        return None  # a code, in which the order matters
    for symbol, command in _SYMBOLS.items():
        text = text.replace(symbol, command)
    text = text.replace("\\sqrt(", "sqrt(")
    text = re.sub(r"(?<!\\)sqrt ?(?:\(([^()]*)\)|(\w+))", r"\\sqrt{\1\2}", text)
    text = re.sub(rf"(?<![\\a-z])({_FUNCTIONS})(?![a-z])", r"\\\1 ", text)
    text = re.sub(r"\^(?:\(([^()]*)\)|(-?\d+))", r"^{\1\2}", text)
    if not _SIGN_OF_MATHS.search(text) or _WORD.search(_ENVIRONMENT.sub("", text)):
        return None
    if re.search(r"(?<![\\\w])(?!and|or)[a-zA-Z]{2,} [a-zA-Z]{2,}", text):
        return None
    return re.sub(",? (?:and|or) ", ", ", text).strip()


class _Worker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._cannot_start = False

    def ask(self, *latex: str) -> Any:
        """Return the worker's reply. Raises `TimeoutError` if the process ended instead."""
        with self._lock:
            process = self._process or self._start()
            if process is None or process.stdin is None or process.stdout is None:
                return None
            reply = ""
            try:
                with suppress(OSError):
                    print(json.dumps(latex), file=process.stdin, flush=True)
                    reply = process.stdout.readline()
            finally:
                # After an interrupt too, or the next request would get this one's reply.
                if not reply:
                    self.close()
            if not reply:
                raise TimeoutError
            return json.loads(reply)

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> "subprocess.Popen[str] | None":
        if self._cannot_start:
            return None
        # Without -P, this folder's numbers.py would hide the standard library's.
        command = [sys.executable, "-P", Path(__file__).with_name("maths_worker.py"), str(SECONDS)]
        with suppress(OSError):
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                text=True,
            )
            if process.stdout and process.stdout.readline():
                self._process = process
                return process
            process.communicate()
        self._cannot_start = True
        logging.getLogger("prudent").warning(
            "Math-Verify did not start, so expressions are compared as text; "
            "run: pip install math-verify"
        )
        return None


# By process id, since a forked process must not share its parent's pipes.
_workers: dict[int, _Worker] = {}


def _worker() -> _Worker:
    return _workers.setdefault(os.getpid(), _Worker())


atexit.register(lambda: _worker().close())


@lru_cache(maxsize=4096)
def _ask(*latex: str) -> Any:
    return _worker().ask(*latex)


def _differ(one: list[float], other: list[float]) -> bool:
    """Return whether two expressions differ at one point, which spares most calls of `simplify`."""
    if not one or not other:
        return False
    first, second = complex(*one), complex(*other)
    if cmath.isnan(first) or cmath.isnan(second):
        return False
    noise = 1e-12 if 0 in (first, second) else 0
    return not cmath.isclose(first, second, rel_tol=1e-5, abs_tol=noise)
