"""From what a user writes, such as "0.3*chrf + 0.7*bertscore:MODEL", to a utility."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

from prudent.compare.judges.lm import LmJudge
from prudent.compare.judges.utilities import MutualEntailment, Rating
from prudent.compare.meaning.entailment import NliMeaning
from prudent.compare.meaning.named import load_nli
from prudent.compare.utilities import composed, neural
from prudent.compare.utilities.base import Utility
from prudent.compare.utilities.named import UTILITIES, plain_utility
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.metric.utility import MetricUtility
from prudent.models.loading import ModelSpec

UtilityLike: TypeAlias = str | Utility | Callable[..., float]

_ENCODERS = {
    "cosine": neural.Cosine,
    "bertscore": neural.BertScore,
    "cross-encoder": neural.CrossEncoding,
    "comet": MetricUtility,
}
WITH_ARGUMENTS = (*_ENCODERS, "nli", "lm", "python")

_WEIGHT = r"\s*(\d*\.?\d+)\s*\*\s*"


class Term(NamedTuple):
    weight: float | None
    name: str
    argument: str | None


class Helpers(NamedTuple):
    """What the utilities nli and lm run when they name no model of their own."""

    nli: Callable[[], NliMeaning]
    judge: Callable[[], LmJudge]
    device: str | None


def utility_names() -> list[str]:
    return [*UTILITIES.names(), *WITH_ARGUMENTS]


def terms_of(form: UtilityLike) -> list[Term]:
    """Checks the form, and loads nothing. An object has no terms."""
    if not isinstance(form, str):
        missing = [name for name in ("matrix", "signature", "range") if not hasattr(form, name)]
        if missing and not callable(form):
            checks.refuse("utility", f"a name, a function or an object with a {missing[0]}", form)
        return []
    terms = [_term(piece) for piece in re.split(rf"\+(?={_WEIGHT.replace('(', '(?:')})", form)]
    if not all(term.weight for term in terms) and (len(terms) > 1 or terms[0].weight == 0):
        raise InputError("each part of a mixture needs a weight above 0: 0.3*chrf + 0.7*bertscore")
    return terms


def build_utility(form: UtilityLike, tokenizer: str | None, helpers: Helpers) -> Utility:
    if not isinstance(form, str):
        return form if hasattr(form, "matrix") else composed.Function(form)  # type: ignore[return-value]
    parts = [(term.weight, _built(term, tokenizer, helpers)) for term in _terms(form)]
    if parts[0][0] is None:
        return parts[0][1]
    return composed.Mixture([(weight or 0, part) for weight, part in parts])


def _term(piece: str) -> Term:
    weighted = re.match(_WEIGHT, piece)
    name, colon, argument = piece[weighted.end() if weighted else 0 :].strip().partition(":")
    if name not in WITH_ARGUMENTS and name not in UTILITIES:
        checks.one_of("utility", name, utility_names())
    if colon and name not in WITH_ARGUMENTS:
        raise InputError(f"the utility {name} takes nothing after a colon")
    return Term(float(weighted[1]) if weighted else None, name, argument or None)


def _built(term: Term, tokenizer: str | None, helpers: Helpers) -> Utility:
    _, name, argument = term
    if name == "nli":
        return MutualEntailment(load_nli(argument, helpers.device) if argument else helpers.nli())
    if name == "lm":
        own = argument and LmJudge(ModelSpec(name=argument, device=helpers.device))
        return Rating(own or helpers.judge())
    if name in WITH_ARGUMENTS:
        return _lasting(name, argument, helpers.device)
    return plain_utility(name, tokenizer=tokenizer if name == "bleu" else None)


@cache
def _lasting(name: str, argument: str | None, device: str | None) -> Utility:
    if name == "python":
        return composed.imported(argument or "")
    built: Utility = _ENCODERS[name](argument, device)  # type: ignore[assignment]
    return built


_terms = cache(terms_of)
