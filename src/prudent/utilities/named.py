"""Utilities by name. Asking for one is what imports its kernels."""

from collections.abc import Callable
from functools import cache
from typing import Any

from prudent.errors import InputError
from prudent.registry import Registry
from prudent.utilities.base import Utility


def _lexical(class_name: str, *settings: int) -> Callable[..., Utility]:
    def build(**options: Any) -> Utility:
        from prudent.utilities import lexical

        built: Utility = getattr(lexical, class_name)(*settings, **options)
        return built

    return build


UTILITIES: Registry[Callable[..., Utility]] = Registry(
    "utility",
    "prudent.utilities",
    {
        "chrf": _lexical("ChrF"),
        "chrf++": _lexical("ChrF", 2),
        "bleu": _lexical("Bleu"),
        **{f"rouge-{n}": _lexical("RougeN", n) for n in (1, 2, 3, 4)},
        "rouge-l": _lexical("RougeL"),
        "exact": _lexical("ExactMatch"),
    },
)


@cache
def utility(name: str, *, tokenizer: str | None = None) -> Utility:
    """The utility of this name: chrf, chrf++, bleu, rouge-1 to rouge-4, rouge-l or exact.

    Args:
        tokenizer: For BLEU: 13a (the default), zh, intl, char, none, ja-mecab or ko-mecab.
    """
    build = UTILITIES[name]
    if tokenizer is None:
        return build()
    if name != "bleu":
        raise InputError(f"a tokenizer applies to the utility bleu, not {name}")
    return build(tokenizer=tokenizer)
