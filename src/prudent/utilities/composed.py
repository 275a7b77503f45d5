"""Utilities made from others, and from a user's function."""

import hashlib
import importlib
import importlib.util
import inspect
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from prudent.core.errors import InputError
from prudent.core.stats import Scores
from prudent.utilities.protocol import Utility, checked_matrix, may_abstain, remarks_of


class Mixture:
    """A weighted sum. A part that runs to 100 is divided by that, so that weights compare."""

    def __init__(self, parts: Sequence[tuple[float, Utility]]) -> None:
        self._parts = [(w / (100 if part.range[1] == 100 else 1), part) for w, part in parts]
        self.signature = " + ".join(f"{weight:g}*({part.signature})" for weight, part in parts)
        low, high = (sum(w * part.range[end] for w, part in self._parts) for end in (0, 1))
        self.range = (low, high)
        self.symmetric = all(part.symmetric for _, part in parts)
        self.dtypes = [dtype for _, part in parts for dtype in getattr(part, "dtypes", ())]
        self.may_abstain = any(may_abstain(part) for _, part in parts)

    def matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Scores:
        total = np.zeros((len(candidates), len(samples)))
        for weight, part in self._parts:
            total += weight * checked_matrix(part, candidates, samples, prompt)
        return total

    def remarks(self, texts: Sequence[str]) -> Iterator[str]:
        for _, part in self._parts:
            yield from remarks_of(part, texts)


class Function:
    """Calls `function(candidate, sample)`, with `prompt` too if it has such a parameter."""

    range = (-math.inf, math.inf)
    symmetric = False

    def __init__(self, function: Callable[..., float], version: str = "") -> None:
        self._function = function
        self.signature = f"python|{getattr(function, '__name__', type(function).__name__)}{version}"
        self._takes_prompt = False
        with suppress(TypeError, ValueError):  # some built-in functions have no signature
            self._takes_prompt = "prompt" in inspect.signature(function).parameters

    def matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Scores:
        more = {"prompt": prompt} if self._takes_prompt else {}
        rows = [[self._function(one, other, **more) for other in samples] for one in candidates]
        return np.array(rows, dtype=np.float64)

    def scores(self, candidates: Sequence[str], prompt: str) -> Scores:
        """Score without references: the prompt stands in for the sample."""
        return self.matrix(candidates, [prompt], prompt)[:, 0]


def imported(path: str) -> Utility:
    """Load a function or a utility from "file.py:name" or "package.module:name"."""
    source, _, name = path.rpartition(":")
    if not source or not name:
        raise InputError("name a Python utility as python:FILE.py:FUNCTION")
    try:
        module = (
            _file_module(Path(source))
            if source.endswith(".py")
            else importlib.import_module(source)
        )
        found: Any = getattr(module, name)
        code = Path(file).read_bytes() if (file := getattr(module, "__file__", None)) else b""
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"the utility {path} did not load: {type(error).__name__}: {error}"
        ) from error
    if not (callable(found) or hasattr(found, "matrix")):
        raise InputError(f"{path} is neither a function nor a utility")
    version = f"@{hashlib.blake2b(code, digest_size=4).hexdigest()}"
    made: Utility = found if hasattr(found, "matrix") else Function(found, version)
    return made


def _file_module(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"prudent_user_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
