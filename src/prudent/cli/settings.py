"""From flags to the library's typed settings."""

import re
from typing import Any, Literal

from prudent.belief import Origin
from prudent.cli.flags import InputFlags, ModelFlags, PolicyFlags, RunFlags, SamplingFlags
from prudent.cli.groups import given
from prudent.errors import InputError, PrudentError
from prudent.formats.columns import parse_mapping
from prudent.formats.reading import Input, Reader
from prudent.formats.records import belief_of
from prudent.models.loading import DEFAULT_MODEL, ModelOptions
from prudent.policy import Policy
from prudent.run.runner import RunOptions


def sampling_changes(flags: SamplingFlags, n: int | None) -> dict[str, Any]:
    changes = given(flags)
    if changes.pop("greedy", False):
        if "temperature" in changes:
            raise InputError("--greedy is temperature 0; give one or the other")
        changes |= {"temperature": 0, "n": 1}
    if flags.stop:
        changes["stop"] = [_unescape(string) for string in flags.stop]
    if flags.template is not None:
        changes["template"] = _unescape(flags.template)
    return changes if n is None else changes | {"n": n}


def model_options(flags: ModelFlags, device: str | None, fallback: str | None) -> ModelOptions:
    options = given(flags)
    name = options.pop("model", fallback)
    if name is None and flags.base_url is not None:
        raise InputError("--base-url needs -m, the endpoint's name for the model")
    return ModelOptions(name=DEFAULT_MODEL if name is None else name, device=device, **options)


def policy_from(flags: PolicyFlags, changes: dict[str, Any]) -> Policy:
    changes = given(flags) | changes
    path = changes.pop("policy", None)
    policy = (Policy() if path is None else Policy.load(path)).replace(**changes)
    require_used(policy, changes)
    return policy


def require_used(policy: Policy, changes: dict[str, Any]) -> None:
    """A flag that the rule would ignore is a mistake."""
    for name in ("utility", "tokenizer", "diagonal"):
        if name in changes and policy.rule != "mbr":
            raise InputError(f"--{name} applies to --rule mbr, not {policy.rule}")


def input_from(
    path: str, flags: InputFlags, lines_are: Literal["prompts", "samples"], n: int | None
) -> Input:
    return Input(
        path=path,
        format=flags.input_format,
        columns=parse_mapping(flags.column or ()),
        encoding=flags.encoding,
        sheet=flags.sheet,
        source=flags.source,
        lines_are=lines_are,
        n=n,
    )


def run_options(flags: RunFlags) -> RunOptions:
    options = given(flags)
    if str(flags.output) == "-":
        del options["output"]
    return RunOptions(**options)


def first_origin(reader: Reader) -> Origin | None:
    """How the file's first belief was drawn, so that topping up needs no flags but -n."""
    try:
        return belief_of(next(reader.records()), reader.settings.columns).origin
    except PrudentError:  # the run itself reports this, with its place
        return None


def _unescape(text: str) -> str:
    """Shells make a real newline awkward to type."""
    return re.sub(r"\\([nt\\])", lambda found: {"n": "\n", "t": "\t"}.get(found[1], "\\"), text)
