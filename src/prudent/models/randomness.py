"""Telling whether a model that Prudent cannot see into gives real samples."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from prudent.core.belief import Belief, Sample
from prudent.core.usage import tokens_in_text

SAMPLERS = frozenset(("temperature", "top_p", "top_k", "seed", "random_seed", "topP", "topK"))
"""The settings that can make every sample the same."""

# Where providers nest further settings. A schema or a tool may have a field named temperature.
_NESTED_ENDINGS = ("kwargs", "body", "config", "options", "params", "parameters", "fields")
_LONG_PROSE = 40  # tokens; sampled prose of this length hardly ever repeats word for word
_MANY_PROMPTS = 20


def unfixed(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings without any of `SAMPLERS`, also where those are nested."""
    kept = {n: unfixed(v) if _nests(n, v) else v for n, v in settings.items() if n not in SAMPLERS}
    return kept | ({"do_sample": True} if "do_sample" in kept else {})


def is_fixed(settings: Mapping[str, Any]) -> bool:
    """Return whether these settings make a model greedy or give it one seed."""
    greedy = {"temperature": 0, "top_p": 0, "top_k": 1, "do_sample": False}
    return (
        any(settings.get(name) == value for name, value in greedy.items())
        or any(settings.get(name) is not None for name in ("seed", "random_seed"))
        or any(is_fixed(value) for name, value in settings.items() if _nests(name, value))
    )


def _nests(name: object, value: object) -> bool:
    return isinstance(value, Mapping) and str(name).lower().endswith(_NESTED_ENDINGS)


def are_identical(samples: Sequence[Sample]) -> bool:
    """Return whether there are several samples and all say the same, in their thinking too."""
    said = {(s.text, s.thinking, *(call[:2] for call in s.tool_calls)) for s in samples}
    return len(samples) > 1 and len(said) == 1


class Variation:
    """What one model's samples have shown so far of whether it varies."""

    def __init__(self) -> None:
        self._has_varied = False
        self._unanimous: set[Hashable] = set()
        self._lock = threading.Lock()

    def observe(self, question: Hashable, samples: Sequence[Sample]) -> None:
        with self._lock:
            if not are_identical(samples):
                self._has_varied |= len(samples) > 1
            elif len(self._unanimous) < _MANY_PROMPTS:
                self._unanimous.add(hash(question))

    def why_fixed(self, belief: Belief) -> str | None:
        """Return any evidence that the belief's identical samples are not random."""
        if not self._has_varied and len(self._unanimous) >= _MANY_PROMPTS:
            return f"has never varied on any of {_MANY_PROMPTS} or more prompts"
        text = belief.samples[0].text.strip()
        is_prose = not text.startswith(("{", "[", "<", "```")) and not belief.samples[0].tool_calls
        if is_prose and tokens_in_text(text) >= _LONG_PROSE:
            return "repeated a long text word for word"
        return None
