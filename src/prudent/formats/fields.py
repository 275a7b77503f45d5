"""Reading a row's own fields where a flag names one: labels, verdicts, clusters, groups."""

from contextlib import suppress
from typing import Any

from prudent.core import checks
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.text import number_distinct
from prudent.formats.beliefs import ROW_FIELDS
from prudent.formats.columns import plain_name, truth_in
from prudent.formats.tables import list_in


def stored(belief: Belief, name: str) -> Any:
    """The field's value, with a table's cell that holds a list read as one; None if it is empty."""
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
    """A field that has a value for each sample. With -n there may be more values than samples."""
    values = checks.items(name, stored(belief, name), "a list with a value for each sample")
    if len(values) < len(belief.samples):
        raise InputError(f"{name} has {len(values)} values for {len(belief.samples)} samples")
    return list(values[: len(belief.samples)])


def labels_of_samples(belief: Belief, name: str) -> list[int]:
    """A field that puts each sample in a class, the classes numbered in order of appearance."""
    labels = for_each_sample(belief, name)
    for label in labels:
        if not isinstance(label, str | int | float) or label == "":
            checks.refuse(f"each of {name}", "a number or a name", label)
    return number_distinct(labels)[1]


def verdict(name: str, value: Any) -> bool | None:
    """True or false as people write them; None for a gap."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if (truth := truth_in(value)) is None:
        checks.refuse(name, "true or false, yes or no, or 1 or 0", value)
    return truth
