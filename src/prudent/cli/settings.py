"""From flags to the library's typed settings."""

import re
from typing import Any, Literal

from prudent.cli.flags import (
    AnsweringFlags,
    InputFlags,
    ModelFlags,
    OutputFlags,
    PolicyFlags,
    SamplingFlags,
    WorkerFlags,
)
from prudent.cli.groups import given
from prudent.core.belief import Origin
from prudent.core.errors import InputError, PrudentError
from prudent.core.settings.choosing import CHOOSING_SETTINGS
from prudent.formats.columns import parse_mapping
from prudent.formats.reading import Input, Reader
from prudent.formats.records import belief_of
from prudent.models.loading import DEFAULT_MODEL, ModelSpec
from prudent.policy.policy import Policy, own_model, with_claim_defaults
from prudent.rules.named import require_read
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


def model_options(flags: ModelFlags, device: str | None, fallback: str | None) -> ModelSpec:
    options = given(flags)
    name = options.pop("model", fallback)
    if name is None and flags.base_url is not None:
        raise InputError("--base-url needs -m, the endpoint's name for the model")
    return ModelSpec(name=DEFAULT_MODEL if name is None else name, device=device, **options)


def named_model(flags: ModelFlags, device: str | None, policy: Policy) -> ModelSpec | None:
    """The model that answers, if the flags say anything of one."""
    if not given(flags):
        return None
    if flags.model is None and flags.base_url is None:
        own_model(policy, device)
    return model_options(flags, device, policy.model)


def policy_from(*groups: Any, default: Policy | None = None, **changes: Any) -> Policy:
    """The policy file among these flags, or else the default, with the other flags applied."""
    changes = given(*groups) | changes
    path = changes.pop("policy", None)
    policy = (
        with_claim_defaults(default or Policy(), changes) if path is None else Policy.load(path)
    )
    endpoint = {key: changes.pop(f"judge_{key}", None) for key in ("base_url", "api_key_env")}
    if any(endpoint.values()):
        name = changes.get("judge_model", policy.scoring.judge_model)
        if name is None or endpoint["base_url"] is None:
            raise InputError("a judge at an endpoint needs --judge-model and --judge-base-url")
        changes["judge_model"] = ModelSpec(name=name, **{k: v for k, v in endpoint.items() if v})
    elif policy.calibration and policy.scoring.judge_model and "judge_model" not in changes:
        for model in map(str, policy.calibration.settings.values()):
            if model.startswith(f"{policy.scoring.judge_model}@http"):
                url = model.removeprefix(f"{policy.scoring.judge_model}@")
                raise InputError(
                    f"the policy's judge is at an endpoint; add --judge-base-url {url}"
                )
    policy = policy.replace(**changes)
    require_used(policy, changes)
    return policy


def answering_from(flags: AnsweringFlags, default: Policy | None = None) -> dict[str, Any]:
    """The fields of an `AnswerJob`."""
    groups = (flags.policy, flags.answer, flags.rule, flags.meaning, flags.scoring)
    n, device = flags.common.n, flags.common.device
    policy = policy_from(*groups, default=default, **sampling_changes(flags.sampling, n))
    return {
        "policy": policy,
        "n": samples_wanted(flags.policy, policy, n),
        "device": device,
        "model": named_model(flags.model, device, policy),
        "sets_sampling": bool(given(flags.sampling, flags.model)),
    }


def lines_are(flags: InputFlags) -> Literal["prompts", "samples"]:
    return "samples" if flags.source else "prompts"


def samples_wanted(flags: PolicyFlags, policy: Policy, n: int | None) -> int | None:
    """Of saved samples; None for all."""
    return policy.sampling.n if n is None and flags.policy else n


def require_used(policy: Policy, changes: dict[str, Any]) -> None:
    """A flag that the rule would ignore is a mistake."""
    for name in changes.keys() & {"utility", "tokenizer", "diagonal", *CHOOSING_SETTINGS}:
        require_read(policy.rule, name)
    if "vote_threshold" in changes and not policy.early_stop:
        raise InputError("--vote-threshold applies to --early-stop")


def input_from(
    path: str,
    flags: InputFlags,
    lines_are: Literal["prompts", "samples"],
    n: int | None,
    response: str | None = None,
) -> Input:
    columns = [*(flags.column or ()), *([] if response is None else [f"response={response}"])]
    return Input(
        path=path,
        format=flags.input_format,
        columns=parse_mapping(columns),
        encoding=flags.encoding,
        sheet=flags.sheet,
        source=flags.source,
        lines_are=lines_are,
        n=n,
    )


def run_options(*groups: OutputFlags | WorkerFlags) -> RunOptions:
    options = given(*groups)
    if str(options.get("output")) == "-":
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
