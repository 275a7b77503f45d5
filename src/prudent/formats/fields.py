"""Reading a row's own fields, such as its labels and its claims."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from json import loads
from typing import Any, NamedTuple

from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.stats import number_distinct
from prudent.formats.beliefs import ROW_FIELDS
from prudent.formats.columns import plain_name, truth_in
from prudent.formats.tables import list_in

MOST_CHARACTERS = 2000

_EXPECTED_CLAIMS = "a list of texts, or of objects that have a 'text'"


class GivenClaim(NamedTuple):
    """A claim that a row brings, and where the row says that it starts in the response."""

    text: str
    start: int | None = None


def stored(belief: Belief, name: str) -> Any:
    """Return a field's value, or None if it is empty. A cell that holds a list is parsed."""
    wanted = plain_name(name)
    own = {plain_name(key): value for key, value in belief.extra.items()}
    own |= {key: getattr(belief, key) for key in ROW_FIELDS}
    if wanted not in own:
        raise InputError(
            f"there is no field '{name}'; the row's own are {', '.join(belief.extra) or 'none'}"
        )
    value = belief.extra.get(name, own[wanted])
    if isinstance(value, str) and value.startswith("["):
        with suppress(InputError):
            return list_in(value, None)
    return None if value == "" else value


def for_each_sample(belief: Belief, name: str) -> list[Any]:
    """Return a field's value for each sample. Under -n, the spare values are dropped."""
    values = checks.items(name, stored(belief, name), "a list with a value for each sample")
    if len(values) < len(belief.samples):
        raise InputError(f"{name} has {len(values)} values for {len(belief.samples)} samples")
    return list(values[: len(belief.samples)])


def labels_of_samples(belief: Belief, name: str) -> list[int]:
    """Return each sample's class from a field, numbered in order of appearance."""
    labels = for_each_sample(belief, name)
    for label in labels:
        if not isinstance(label, str | int | float) or label == "":
            checks.refuse(f"each of {name}", "a number or a name", label)
    return number_distinct(labels)[1]


def verdict(name: str, value: Any) -> bool | None:
    """Return the truth value that a person wrote, or None for a blank."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if (truth := truth_in(value)) is None:
        checks.refuse(name, "true or false, yes or no, or 1 or 0", value)
    return truth


def claims_in(belief: Belief) -> list[GivenClaim] | None:
    """Return the claims that a row brings, or None if it has no such field."""
    if (listed := _claim_objects(belief)) is None:
        return None
    claims = []
    for place, claim in enumerate(listed):
        text = checks.text(f"claims[{place}].text", claim.get("text")).strip()
        if not 0 < len(text) <= MOST_CHARACTERS:
            raise InputError(f"claims[{place}] must have 1 to {MOST_CHARACTERS:,} characters")
        start = claim.get("start")
        claims.append(GivenClaim(text, start if type(start) is int and start >= 0 else None))
    return claims


def labels_of_claims(belief: Belief, key: str) -> list[bool | None] | None:
    """Return whether each of a row's claims is true, or None if it brings none."""
    if (listed := _claim_objects(belief)) is None:
        return None
    return [verdict(f"claims[{place}].{key}", claim.get(key)) for place, claim in enumerate(listed)]


def with_response(belief: Belief) -> Belief:
    """Return the belief, with its claims joined as the response if it has none."""
    if belief.response is not None or not (claims := claims_in(belief)):
        return belief
    return replace(belief, response="\n".join(claim.text for claim in claims))


def _claim_objects(belief: Belief) -> list[Mapping[str, object]] | None:
    if (value := belief.extra.get("claims")) in (None, ""):
        return None
    if isinstance(value, str):  # a table's cell
        with suppress(ValueError, RecursionError):
            value = loads(value)
    value = stored(belief, "claims") if isinstance(value, str) else value
    claims = [
        {"text": claim} if isinstance(claim, str) else claim
        for claim in checks.items("claims", value, _EXPECTED_CLAIMS)
    ]
    if not all(isinstance(claim, Mapping) for claim in claims):
        checks.refuse("claims", _EXPECTED_CLAIMS, value)
    return claims
