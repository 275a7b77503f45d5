"""What a certificate depends on, and whether it covers an answer."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from prudent import text
from prudent.beliefs.belief import Belief, Origin
from prudent.beliefs.messages import media_in, tools_among
from prudent.core.errors import InputError
from prudent.core.identity import difference
from prudent.core.notes import warn_once
from prudent.core.settings.base import settings_of
from prudent.core.settings.policy import Choosing, Scoring
from prudent.core.settings.sampling import Sampling
from prudent.core.stats import digest
from prudent.formats.fields import stored
from prudent.formats.migrate import SEAL
from prudent.guarantees.calibration import VERDICT, Calibration
from prudent.guarantees.sets import EACH_CLASS
from prudent.parsing.protocol import ParsedBelief
from prudent.parsing.registry import parsers_for
from prudent.policy.choose import goes_by_meaning, rule_options, with_checks
from prudent.policy.inputs import NOBODY, is_unsampled
from prudent.policy.instructions import fits, keeps_changing, templates_for
from prudent.policy.policy import Policy, certifies_replies, quantifiers_of, signals_of
from prudent.policy.settling import VERDICT_VERSION
from prudent.quantifiers import selection
from prudent.quantifiers.protocol import Need
from prudent.quantifiers.registry import COMBINED, GROUNDEDNESS, QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.rules import WORDING_VERSION
from prudent.rules.protocol import glossary_signature
from prudent.rules.registry import RULES, reads
from prudent.rules.structured import structure_signature
from prudent.utilities.protocol import Utility

Traits = Mapping[str, list[str]]
SYSTEM, TURNS, CONTEXT, TOOLS, PARSED, REPLIES = (
    "system message", "turns", "context", "tools", "parsed", "replying model"
)  # fmt: skip
_WORDED_TRAITS = {
    "logprobs": "on replies {} log-probabilities, and this is one {} them",
    "review": "with reviews by {}, and here they are by {}",
    "samples": "with samples from {}, and here they are from {}",
    "claims": "on {}, and these are {}",
    "evidence": "on claims that were held to {}, and these to {}",
    "response": "on responses that {}, and this is one that {}",
}
_NONE, _ANY = "none", "any"
_MEDIA = "picture or file"
_CHANGING = "changing parts"
ANSWERING_VERSION = 1
"""Raise it when a rule, the stopping rule or the normal form of answers changes its results."""

READING = "reading version"
READING_VERSION = f"{text.SIGNATURE} wording-{WORDING_VERSION}"
"""What a certificate or a run records under `READING`, if its scores rest on how text is read."""

_CHOICES = ("quantifier", "threshold", "early_stop", "vote_threshold")
_OF_CLAIMS = ("claims", "atomic", "drop_below")


def asked_traits(belief: Belief) -> dict[str, list[str]]:
    """Return the traits of a conversation that are known before any sample is drawn."""
    turns = belief.prompt if isinstance(belief.prompt, tuple) else ()
    system = [turn.content for turn in turns if turn.role in ("system", "developer")]
    offered = tools_among(belief.extra)
    tools = offered.get("tools") or belief.extra.get("tools")
    if offered.get("tool_choice", "auto") != "auto":
        tools = [tools, offered["tool_choice"]]
    return {
        SYSTEM: [json.dumps(system) if system else _NONE],
        TURNS: [str(len(turns) - len(system) if turns else 1)],
        CONTEXT: [_ANY if belief.context else _NONE],
        _MEDIA: [_ANY if any(map(media_in, turns)) else _NONE],
        TOOLS: [digest(json.dumps(tools, sort_keys=True, default=str)) if tools else _NONE],
    }


def traits_of(reading: ParsedBelief) -> dict[str, list[str]]:
    """Return all of a belief's traits, including what its samples show."""
    named = {sample.extra.get("model") for sample in reading.belief.samples}
    return asked_traits(reading.belief) | {
        PARSED: [reading.parsed],
        REPLIES: sorted(name for name in named if isinstance(name, str)),
    }


def binding_for(
    questions: Iterable[tuple[str, Traits]], changing: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Return the values that each trait took, given each row's question and traits.

    Texts are kept only as digests. `changing` matches the parts of a system prompt to disregard.
    """
    found = {
        (q, name, v) for q, traits in questions for name, values in traits.items() for v in values
    }
    counts: dict[str, Counter[str]] = {}
    for _, name, value in sorted(found):
        counts.setdefault(name, Counter())[value] += 1
    if SYSTEM in counts:
        counts[SYSTEM] = _system_binding(counts[SYSTEM], changing)
    for name in {SYSTEM, TOOLS} & counts.keys():
        given = Counter({value: count for value, count in counts[name].items() if value != _NONE})
        if keeps_changing(given):
            warn_once(f"rows differ in their {name}, so the certificate is for any like theirs")
            counts[name] = Counter(_NONE if value == _NONE else _ANY for value in counts[name])
    binding = {name: sorted(own) for name, own in sorted(counts.items())}
    return binding | ({_CHANGING: list(changing)} if changing else {})


def _system_binding(seen: Counter[str], changing: Sequence[str]) -> Counter[str]:
    """Return a template for the prompts that differ only in parts, and a digest for each other."""
    for pattern in changing:
        if not any(_fixed_turns(v, [pattern]) != _fixed_turns(v, ()) for v in seen if v != _NONE):
            raise InputError(f"`changing` {pattern!r} matches no row's system prompt")
    texts, digests, binding = Counter[str](), {}, Counter[str]()
    for value, count in seen.items():
        if value == _NONE:
            binding[value] = count
        else:
            turns = _fixed_turns(value, changing)
            texts[text := " ".join(turns)] += count
            digests[text] = digest(*turns)
    for template, covered in list(templates_for(texts)):
        warn_once(
            "the system prompt has a changing part; the certificate holds while the rest of it "
            "stays the same"
        )
        binding[template] = sum(texts.pop(text) for text in covered)
    return binding + Counter({digests[text]: count for text, count in texts.items()})


def _fixed_turns(value: str, changing: Sequence[str]) -> list[str]:
    turns: list[str] = json.loads(value)
    for pattern in changing:
        turns = [re.sub(pattern, "…", turn) for turn in turns]
    return [" ".join(turn.split()) for turn in turns]


def why_unbound(binding: Traits, traits: Traits) -> str | None:
    """Return how these traits lie outside the binding, or None. Unknown traits are not compared."""
    for name, values in traits.items():
        known = binding.get(name, [_NONE] if name == _MEDIA else values)  # older ones had none
        for value in values:
            if name == SYSTEM and value not in known and value != _NONE:
                turns = _fixed_turns(value, binding.get(_CHANGING, ()))
                matching = (own for own in known if own[0] == "[" and fits(own, " ".join(turns)))
                value = next(matching, digest(*turns))
            if value not in known and (why := _outside(name, value, known)):
                return f"the policy was calibrated {why}"
    return None


def why_ungrouped(calibration: Calibration, belief: Belief) -> str | None:
    """Return why the policy's promise for each group does not cover this row, or None."""
    by, sets = calibration.by, calibration.sets
    if by is None or (sets and by == EACH_CLASS):
        return None
    if (group := group_in(belief, by)) is None:
        return f"the policy has a promise for each {by}, and this question names none"
    is_known = group in calibration.groups
    return None if is_known else f"the policy was not calibrated on the {by} {group[:60]!r}"


def group_in(belief: Belief, field: str) -> str | None:
    """Return the row's group as text that is the same from a table and from JSON, or None."""
    with suppress(InputError):
        value = stored(belief, field)
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        if isinstance(value, str | int | float):
            return (json.dumps(value) if isinstance(value, bool) else str(value).strip()) or None
    return None


def _outside(name: str, value: str, known: list[str]) -> str | None:
    if name == TURNS:
        counts = sorted(int(count) for count in known if count.isdecimal()) or [1]
        span = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        is_within = counts[0] <= int(value) <= counts[-1]
        return None if is_within else f"on conversations of {span} turns, and this has {value}"
    if name == PARSED:
        return f"on answers parsed as {' or '.join(known)}, and this one is {value}"
    if name in _WORDED_TRAITS:
        return _WORDED_TRAITS[name].format(" or ".join(known), value)
    if name == REPLIES:
        return f"on replies from {' or '.join(map(repr, known))}, and this one is from {value!r}"
    if value == _NONE:
        return f"with {'a ' * (name != TOOLS)}{name}, and this question has none"
    if _ANY in known:
        return None
    if known == [_NONE]:
        return f"with no {name}"
    return f"with {'other' if name == TOOLS else 'another'} {name}"


def may_have_sources(binding: Mapping[str, Sequence[str]]) -> bool:
    """Return whether the rows that it covers may have a context, or turns with tools' results."""
    return _ANY in binding.get(CONTEXT, ()) or [*binding.get(TURNS, "1")] != ["1"]


def certified_settings(policy: Policy, tools: Toolkit) -> dict[str, Any]:
    """Return all that a certificate depends on in the policy and the models that score for it."""
    names = quantifiers_of(policy)
    used = _needs_of(names)
    scoring = policy.scoring
    settings = {
        **{name: getattr(policy, name) for name in _CHOICES},
        "reader": _reader_signature(policy, tools),
        **({} if certifies_replies(policy) else rule_settings(policy, tools)),
        **_drawing(policy.sampling),
        "n": policy.sampling.n,
        "meaning": policy.meaning if isinstance(policy.meaning, str) else tools.reader.signature,
        "extract": extract_signature(policy),
        "clusters": scoring.clusters,
        "precision": tools.precision,
        "verdicts": scoring.verdicts if "adequacy" in used else None,
        **models_of(names, tools, meaning=policy.early_stop or goes_by_meaning(policy)),
        **{f"{name} version": QUANTIFIERS[name].version for name in names},
        "answering version": ANSWERING_VERSION,
        "grounding": scoring.grounding,
        SEAL: policy.calibration and policy.calibration.seal,
    }
    rules = {"ignore_fields": scoring.ignore_fields, "field_thresholds": policy.field_thresholds}
    settings |= {name: rule for name, rule in rules.items() if rule}
    binding = policy.calibration and policy.calibration.binding
    if _reads_text(policy, names) or (scoring.grounding and may_have_sources(binding or {})):
        settings[READING] = READING_VERSION
    if policy.claims:
        settings |= {name: getattr(policy, name) for name in _OF_CLAIMS}
        settings |= models_of((), tools, meaning=True)
        settings |= {"splitter": tools.judge().signature} if policy.atomic else {}
    return as_json(_for_verdicts(policy, settings) if certifies_replies(policy) else settings)


def _for_verdicts(policy: Policy, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings for `check`, whose traits hold the schema and the way of drawing."""
    used = signals_of(policy)
    unused = {*_drawing(policy.sampling), *["n"] * ("samples" not in used)}
    return {name: value for name, value in settings.items() if name not in unused} | {
        "signals": sorted(used.intersection(policy.signals)),
        "min_gain": policy.min_gain,
        "verdict version": VERDICT_VERSION,
    }


def drawn_by(origin: Origin) -> str:
    """Name the model and the settings that shape its samples, apart from their length."""
    settings = _drawing(
        origin.sampling.replace(max_tokens=Sampling.max_tokens, response_format=None)
    )
    chosen = [f"{name} {v}" for name, v in settings.items() if v != getattr(Sampling, name)]
    return ", ".join(filter(None, [str(origin.id), origin.dtype, *chosen]))


def task_settings(
    policy: Policy, tools: Toolkit, task: str, names: Sequence[str], first_n: int | None
) -> dict[str, Any]:
    """Return the settings that a resumed run must share with the run before it."""
    rule = rule_settings(policy, tools) | {"extract": extract_signature(policy)}
    if task == "decide":
        reading = {READING: READING_VERSION} if _chooses_by_text(policy) else {}
        return as_json(rule | reading | {"n": first_n, "seed": policy.sampling.seed})
    signed = policy.replace(reader=_reader_signature(policy, tools))
    settings: dict[str, Any] = signed.to_dict() | {"first_n": first_n}
    del settings["choosing"]["checks"]  # the rule's settings have it where it has an effect
    del settings["signals"], settings["min_gain"]  # which only `check` reads
    del settings["ambiguity_threshold"]  # no file is asked back about
    del settings["scoring"]["precision"]  # and the models' signatures have this
    settings |= settings.pop("sampling") | settings.pop("choosing") | settings.pop("scoring") | rule
    settings["max_tokens"] = policy.sampling.max_tokens
    settings["calibration"] = policy.calibration and policy.calibration.seal
    own = quantifiers_of(policy) if task == "answer" or COMBINED in names else ()
    settings |= models_of([name for name in (*names, *own) if name != COMBINED], tools)
    if _reads_text(policy, [*names, *own]):
        settings[READING] = READING_VERSION
    if task == "quantify":
        del settings["quantifier"], settings["hedge"]
        return as_json({"quantifiers": names} | settings)
    settings["meaning"] = tools.reader.signature
    if policy.hedge == "interweave" or policy.atomic:
        settings |= {"rewriter": tools.judge().signature, "rewriter dtype": tools.judge().id.dtype}
    return as_json(settings)


def _reader_signature(policy: Policy, tools: Toolkit) -> str:
    return str(policy.reader) if tools.chosen_reader is None else tools.chosen_reader.signature


def _reads_text(policy: Policy, quantifiers: Sequence[str]) -> bool:
    """Return whether its choice or its scores rest on how Prudent reads sentences and values."""
    by_meaning = policy.meaning not in ("lexical", "nli-plain") and isinstance(policy.meaning, str)
    return by_meaning or policy.claims or GROUNDEDNESS in quantifiers or _chooses_by_text(policy)


def _chooses_by_text(policy: Policy) -> bool:
    extract = policy.scoring.extract
    forms = [extract] if isinstance(extract, str) else extract or ()
    is_parsed = any(not form.startswith("regex:") for form in forms)
    by_meaning = reads(policy.rule, "meaning") and policy.meaning not in ("lexical", "nli-plain")
    return is_parsed or by_meaning or with_checks(policy).checks


def rule_settings(policy: Policy, tools: Toolkit) -> dict[str, Any]:
    """Return the rule and what it reads, with each model's revision, checking that they exist.

    A setting at its default is left out, so that adding one voids no older certificate.
    """
    rule, options = policy.rule, rule_options(policy, tools)
    usual = vars(Choosing(checks=False))  # the checks count only where they have an effect
    chosen = {name: value for name, value in vars(options.choosing).items() if value != usual[name]}
    settings = {"rule": rule, "diagonal": policy.diagonal, **chosen}
    if reads(rule, "utility"):
        settings |= _signed("utility", options.utility())
    if glossary := policy.choosing.glossary:
        settings["glossary"] = glossary_signature(glossary)
    if "coarse" in chosen:
        settings |= _signed("coarse", options.coarse())
    if RULES[rule].loads_model:
        settings["structure"] = structure_signature(policy.choosing.structure, tools.device)
    if reads(rule, "meaning"):
        settings["rule's meaning"] = tools.reader.signature
    return settings


def models_of(
    quantifiers: Sequence[str], tools: Toolkit, *, meaning: bool = False
) -> dict[str, str]:
    """Return the signatures of the quantifiers' models, and with `meaning` of the meaning's."""
    used = _needs_of(quantifiers) + (["meaning"] if meaning else [])
    found = {f"{need} model": selection.signature(need, tools) for need in used}
    found |= {f"{need} dtype": selection.dtype(need, tools) for need in used}
    return {name: value for name, value in found.items() if value}


def extract_signature(policy: Policy) -> str | list[str] | None:
    signatures = [parser.signature for parser in parsers_for(policy.scoring.extract)]
    return signatures[0] if len(signatures) == 1 else signatures or None


def source_of(belief: Belief) -> dict[str, Any]:
    """Return how a belief's samples were drawn, as far as the belief records it."""
    origin, named = belief.origin, belief.extra.get("model")
    if is_unsampled(belief):
        return {"drawn by": NOBODY, "model": named if isinstance(named, str) else None}
    source: dict[str, Any] = {"drawn by": "Prudent" if origin else "another program"}
    if origin is None:
        source["model"] = named if isinstance(named, str) else None
    else:
        source |= origin.id.to_dict() | _drawing(origin.sampling)
    return as_json(source | {"separate candidates": belief.candidates is not None})


def why_void(calibration: Calibration, settings: Mapping[str, Any], belief: Belief) -> str | None:
    """Return why the calibration does not cover this belief under these settings, or None."""
    if why := why_changed(calibration, settings):
        return why
    changes = [stored_difference(seen, source_of(belief)) for seen in calibration.sources]
    return f"the policy was calibrated on samples with {changes[0]}" if all(changes) else None


def why_changed(calibration: Calibration, settings: Mapping[str, Any]) -> str | None:
    """Return how these settings differ from those that were calibrated, or None."""
    if not (changed := stored_difference(calibration.settings, settings)):
        return None
    is_outdated = calibration.settings.get(READING) != settings.get(READING)
    if is_outdated and _has_same_choices(calibration.settings, settings):
        return _lapsed(calibration)
    return f"the policy was calibrated with {changed}"


def _has_same_choices(before: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Return whether the user changed none of the settings that decide how text is read."""
    return all(before.get(name) == now.get(name) for name in ("meaning", "extract", "quantifier"))


def _lapsed(calibration: Calibration) -> str:
    """Say that a release has changed the scores, and name the command that certifies them again."""
    risk, sets = calibration.risk, calibration.sets
    target = "--cost-wrong COST --cost-silence COST" if risk is None else f"--risk {risk:g}"
    if sets and risk is not None:
        target = f"--classes {','.join(sets.classes)} --coverage {1 - risk:g}"
    target += f" --delta {calibration.delta:g}" if calibration.delta is not None else ""
    target += f" --by {calibration.by}" * bool(calibration.by)
    target += " --response FIELD" * (calibration.quantifier == VERDICT)
    target += " --then SECOND" * bool(calibration.then)
    return (
        "Prudent has changed how it reads answers since this policy was calibrated; certify it "
        f"again with `prudent calibrate LABELLED --policy POLICY {target} -o POLICY`"
    )


def why_outside(calibration: Calibration, belief: Belief, traits: Traits) -> str | None:
    """Return how this conversation differs from the kinds that were calibrated on, or None."""
    return why_unbound(calibration.binding or {}, traits) or why_ungrouped(calibration, belief)


def stored_difference(before: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """Return the first difference in words. A setting that a file lacks had its default."""
    if before == now:
        return None
    declared = [settings_of(group) for group in (Sampling, Choosing, Scoring, Policy)]
    usual = as_json({name: s.default for group in declared for name, s in group.items()})
    lacking = {name: usual[name] for name in now if name in usual and name not in before}
    return difference({**before, **lacking}, now)


def _signed(name: str, utility: Utility) -> dict[str, Any]:
    dtypes = getattr(utility, "dtypes", None)  # of the language models that it asks
    return {name: utility.signature} | ({f"{name} dtype": dtypes} if dtypes else {})


def _needs_of(quantifiers: Sequence[str]) -> list[Need]:
    return sorted({need for name in quantifiers for need in QUANTIFIERS[name].needs})


def _drawing(sampling: Sampling) -> dict[str, Any]:
    """Return the sampling settings that shape the distribution, so not the seed or the count."""
    return {
        name: getattr(sampling, name) for name, s in settings_of(Sampling).items() if s.certifies
    }


def as_json(values: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(values)))
