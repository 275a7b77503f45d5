"""The utilities by name, and building one from a form such as "0.3*chrf + 0.7*cosine"."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

from prudent.core import checks
from prudent.core.checks import Registry
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.judges.utilities import MutualEntailment, Rating
from prudent.readers.llm import LmJudge
from prudent.readers.nli import NliModel, load_nli
from prudent.utilities import composed
from prudent.utilities.protocol import Utility

UtilityLike: TypeAlias = str | Utility | Callable[..., float]

_WEIGHT = r"\s*(\d*\.?\d+)\s*\*\s*"
_DEFAULT_METRIC = re.compile(
    rf"(?<![^\s*])comet(?::(?:default)?)?(?=(?:@[\d.]+)?\s*(?:$|\+{_WEIGHT}))"
)


class Term(NamedTuple):
    weight: float | None
    name: str
    argument: str | None


class Helpers(NamedTuple):
    """What a utility may be built from, besides its argument."""

    nli: Callable[[], NliModel]
    judge: Callable[[], LmJudge]
    device: str | None
    tokenizer: str | None
    precision: Callable[[], str]


@dataclass(frozen=True)
class UtilitySpec:
    """All that the rest of Prudent needs to know of a utility before it is built.

    Attributes:
        build: Makes it, given what follows the colon in its form, and the helpers.
        options: The settings that it reads.
        pools_counts: Whether a corpus is scored by pooling its `statistics`, not by a mean of rows.
        served: Whether any caller of the server may ask for it.
    """

    build: Callable[[str | None, Helpers], Utility]
    takes_argument: bool = False
    options: tuple[str, ...] = ()
    loads_model: bool = False
    pools_counts: bool = False
    served: bool = False


@cache
def _made(path: str, *arguments: object) -> Utility:
    """Build a utility once in a process. Its module and kernels are imported only then."""
    module, _, name = path.rpartition(".")
    made: Utility = getattr(import_module(f"prudent.{module}"), name)(*arguments)
    return made


def _with_model(build: Callable[[str | None, Helpers], Utility], *options: str) -> UtilitySpec:
    return UtilitySpec(build, takes_argument=True, options=options, loads_model=True)


_PYTHON = _with_model(lambda path, _: _made("utilities.composed.imported", path or ""))


def _lexical(name: str, *arguments: int, **declared: Any) -> UtilitySpec:
    path = f"utilities.lexical.{name}"
    return UtilitySpec(lambda *_: _made(path, *arguments), served=True, **declared)


def _encoder(path: str) -> UtilitySpec:
    return _with_model(lambda model, helpers: _made(path, model, helpers.device))


def _bleu(_: str | None, helpers: Helpers) -> Utility:
    return _made("utilities.lexical.Bleu", *filter(None, [helpers.tokenizer]))


def _bertscore(model: str | None, helpers: Helpers) -> Utility:
    return _made("utilities.neural.BertScore", model, helpers.device, helpers.precision())


def _nli(model: str | None, helpers: Helpers) -> Utility:
    return MutualEntailment(
        load_nli(model, helpers.device, helpers.precision()) if model else helpers.nli()
    )


def _lm(model: str | None, helpers: Helpers) -> Utility:
    return Rating(
        LmJudge(ModelSpec(name=model, device=helpers.device)) if model else helpers.judge()
    )


def _plugged_in(plugin: Any) -> UtilitySpec:
    once = cache(plugin)
    return UtilitySpec(lambda *_: once())


UTILITIES: Registry[UtilitySpec] = Registry(
    "utility",
    "prudent.utilities",
    {
        "chrf": _lexical("ChrF", pools_counts=True),
        "chrf++": _lexical("ChrF", 2, pools_counts=True),
        "bleu": UtilitySpec(_bleu, options=("tokenizer",), served=True),
        **{f"rouge-{n}": _lexical("RougeN", n) for n in (1, 2, 3, 4)},
        "rouge-l": _lexical("RougeL"),
        "exact": _lexical("ExactMatch"),
        "ter": UtilitySpec(lambda *_: _made("utilities.lexical.Ter")),  # too slow to serve
        "cosine": _encoder("utilities.neural.Cosine"),
        "bertscore": _with_model(_bertscore),
        "cross-encoder": _encoder("utilities.neural.CrossEncoding"),
        "comet": _encoder("metric.utility.MetricUtility"),
        "nli": _with_model(_nli, "nli_model"),
        "lm": _with_model(_lm, "judge_model"),
        "python": _PYTHON,
    },
    wrap=_plugged_in,
)


def specs_of(*forms: UtilityLike) -> list[UtilitySpec]:
    """Check the forms and return their specs, without loading anything. An object has no spec."""
    for form in forms:
        missing = [name for name in ("matrix", "signature", "range") if not hasattr(form, name)]
        if missing and not (isinstance(form, str) or callable(form)):
            checks.refuse("utility", f"a name, a function or an object with a {missing[0]}", form)
    return [
        UTILITIES[term.name] for form in forms if isinstance(form, str) for term in _terms(form)
    ]


def options_of(*forms: UtilityLike) -> set[str]:
    return {name for spec in specs_of(*forms) for name in spec.options}


def runs_code(form: UtilityLike) -> bool:
    return not isinstance(form, str) or _PYTHON in specs_of(form)


def pools_counts(form: str) -> bool:
    return _terms(form)[0].weight is None and specs_of(form)[0].pools_counts


def with_metric_named(form: Any, metric: str) -> Any:
    """Name this metric wherever the form uses the default, so that it outlasts a new default."""
    return _DEFAULT_METRIC.sub(f"comet:{metric}", form) if isinstance(form, str) else form


def build_utility(form: UtilityLike, helpers: Helpers) -> Utility:
    if not isinstance(form, str):
        return form if hasattr(form, "matrix") else composed.Function(form)  # type: ignore[return-value]
    parts = [(weight, UTILITIES[name].build(rest, helpers)) for weight, name, rest in _terms(form)]
    if parts[0][0] is None:
        return parts[0][1]
    return composed.Mixture([(weight or 0, part) for weight, part in parts])


@lru_cache(maxsize=256)
def _terms(form: str) -> list[Term]:
    terms = [_term(piece) for piece in re.split(rf"\+(?={_WEIGHT.replace('(', '(?:')})", form)]
    if not all(term.weight for term in terms) and (len(terms) > 1 or terms[0].weight == 0):
        raise InputError("each part of a mixture needs a weight above 0: 0.3*chrf + 0.7*bertscore")
    return terms


def _term(piece: str) -> Term:
    weighted = re.match(_WEIGHT, piece)
    name, colon, argument = piece[weighted.end() if weighted else 0 :].strip().partition(":")
    if not UTILITIES[name].takes_argument and colon:
        raise InputError(f"the utility {name} takes nothing after a colon")
    return Term(float(weighted[1]) if weighted else None, name, argument or None)
