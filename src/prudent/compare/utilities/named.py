"""The utilities that take no model, by name. Asking for one is what imports its kernels."""

from collections.abc import Callable
from functools import cache
from typing import Any

from prudent.compare.utilities.base import Utility
from prudent.core.registry import Registry


def _lexical(class_name: str, *settings: int) -> Callable[..., Utility]:
    def build(**options: Any) -> Utility:
        from prudent.compare.utilities import lexical

        built: Utility = getattr(lexical, class_name)(*settings, **options)
        return built

    return build


def _ter() -> Utility:
    from prudent.compare.utilities.edits import Ter

    return Ter()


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
        "ter": _ter,
    },
)


@cache
def plain_utility(name: str, *, tokenizer: str | None = None) -> Utility:
    return UTILITIES[name]() if tokenizer is None else UTILITIES[name](tokenizer=tokenizer)
