"""Bringing a stored document up to the newest format. No other module knows an older one.

A migration runs in memory each time a file is read, and never rewrites the file. To change a
format, add a step to the end of `_STEPS` and an example to `tests/formats/stored`.

No step decides whether a certificate survives. A certificate holds the version of everything that
its scores rest on, so it lapses by itself when one of those differs from today's.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatch
from typing import Any

from prudent.core.identity import ModelId
from prudent.core.segment import language_pair
from prudent.core.stats import digest

Document = dict[str, Any]

SEAL = "calibrator and promise"
"""The name under which a certificate's settings hold its seal."""

_SEALED_IF_PRESENT = (
    *("unit", "by", "thresholds", "binding", "levels", "ledger", "sets", "then", "claims"),
    "runs",
)
_BARE_COMET = re.compile(r"(?<![\w:/.-])comet(?::default|:(?=@))?(?![\w:/.-])")
_PUBLISHED_RULES = ("cutoff", "structure-weights", "structure-clusters")
_SCORING_AT_FIRST = {"extract": None, "precision": "float32", "grounding": False}
_DEFAULT_LENGTH = 64
_SAME_METRICS = {"comet|default@": "comet|minilm@"}
_LOCAL_REVISION = re.compile(r"folder-.*|[0-9a-f]{40}")
_FILES_OF_A_MODEL = (
    *("config.json", "generation_config.json", "model.safetensors", "model.safetensors.index.json"),
    *("model-?????-of-?????.safetensors", "tokenizer.json", "tokenizer_config.json"),
    *("chat_template.jinja", "modules.json", "sentence_bert_config.json"),
)


def migrate(kind: str, version: int, document: Document) -> Document:
    """Return the document as the newest version of its format would hold it."""
    for step_kind, makes, step in _STEPS:
        if step_kind == kind and version < makes:
            document = step(document)
    return document


def files_before_lists(kind: str, names: Iterable[str]) -> list[str]:
    """Return the files that Prudent wrote in a folder whose record does not yet list them."""
    places = ("encoder-?/", "encoder-??/") if kind == "metric" else ("", "1_Pooling/")
    ours = ["heads.safetensors", *(place + name for place in places for name in _FILES_OF_A_MODEL)]
    return [name for name in names if any(fnmatch(name, pattern) for pattern in ours)]


def seal_of(calibration: Mapping[str, Any]) -> str:
    """Return a digest of a stored calibration, which any edit to its promise changes."""
    parts = dict(calibration)
    if stage := parts.get("then"):
        own = stage["calibration"]
        sealed = [seal_of(own), own["settings"], own["sources"]]
        parts["then"] = [stage["threshold"], stage["passed"], *sealed]
    added = [parts[name] for name in _SEALED_IF_PRESENT if parts.get(name) is not None]
    promise = [parts["calibrator"], parts["risk"], parts["delta"], *added]
    return digest(json.dumps([*promise, parts["labels"]] if added else promise, sort_keys=True))


def _policy_4(policy: Document) -> Document:
    """Replace `edition` by the settings that it stood for, and fill in the old defaults."""
    if not {"sampling", "rule", "meaning"} <= policy.keys():
        return policy  # every release wrote these, so a person wrote this file for today's defaults
    scoring = _SCORING_AT_FIRST | policy.get("scoring", {})
    choosing = {"checks": False} | policy.get("choosing", {})
    is_first = scoring.pop("edition", 1) == 1
    policy = {"hedge": "rivals"} | policy | {"scoring": scoring, "choosing": choosing}
    for settings, name in ((policy, "utility"), (choosing, "coarse")):
        if isinstance(settings.get(name), str):
            settings[name] = _BARE_COMET.sub("comet:minilm", settings[name])
    if is_first:
        choosing["checks"] = False
        policy |= _as_published(policy)
    if policy["sampling"].get("max_tokens") == _DEFAULT_LENGTH:
        policy["sampling"]["max_tokens"] = None
    if calibration := policy.get("calibration"):
        policy.setdefault("judge", _judge_in(calibration["settings"], scoring.get("judge_model")))
        _respell_calibration(calibration)
    return policy


def _run_2(run: Document) -> Document:
    """Respell a run's settings, and state the dtype that a local model ran in by default."""
    if run.get("dtype") is None and _LOCAL_REVISION.fullmatch(run.get("revision") or ""):
        run["dtype"] = "float32"
    if run.get("command") in ("sample", "judge"):
        return run
    settings = _respelled(run)
    unrecorded = ["precision"]
    if run.get("command") == "decide":
        unrecorded += ["grounding"]
    elif run.get("edition", 1) == 1 and run.get("format") in ("csv", "tsv"):
        settings["table version"] = 1  # it has fewer columns, so no row of today's fits it
    if run.get("command") == "quantify":
        unrecorded += ["quantifier", "hedge"]
    return {name: value for name, value in settings.items() if name not in unrecorded}


def _metric_4(metric: Document) -> Document:
    """Replace `edition`, and name each language pair without its regions."""
    record = metric["record"]
    record["follows_checks"] = record.pop("edition", 1) > 1
    record["by_sentence"] = record["follows_checks"] and not record.pop("whole_rows", False)
    if variances := metric.get("variances"):
        counts = Counter(map(language_pair, variances))
        # The errors of two regions cannot be joined, so those keep names that no row has.
        names = {
            lp: language_pair(lp) if counts[language_pair(lp)] == 1 else lp for lp in variances
        }
        metric["variances"] = {name: variances[lp] for lp, name in names.items()}
        metric["ratios"] = {name: f"ratios/{lp}" for lp, name in names.items()}
    return metric


_STEPS: tuple[tuple[str, int, Callable[[Document], Document]], ...] = (
    ("policy", 4, _policy_4),
    ("run", 2, _run_2),
    ("metric", 4, _metric_4),
)
"""Each step's kind of document, and the version that it makes. The others only added fields."""


def _respell_calibration(calibration: Document) -> None:
    """Respell the recorded settings, and renew the seal if it was intact before."""
    was_whole = calibration["settings"].get(SEAL) == seal_of(calibration)
    calibration["settings"] = _respelled(calibration["settings"])
    if calibration.get("then"):
        _respell_calibration(calibration["then"]["calibration"])
    if was_whole:
        calibration["settings"][SEAL] = seal_of(calibration)


def _respelled(recorded: Document) -> Document:
    """Return the settings that a certificate or a run recorded, under today's names."""
    settings = _SCORING_AT_FIRST | recorded
    settings.pop("claims version", None)
    if settings.pop("edition", 1) == 1:
        settings |= _as_published(settings)
    for old, new in _SAME_METRICS.items():
        settings |= {n: v.replace(old, new) for n, v in settings.items() if isinstance(v, str)}
    return settings


def _as_published(settings: Document) -> Document:
    """Return the names that the published methods have, which edition 1 ran under plain names."""
    renamed = {"meaning": "nli-plain"} if settings.get("meaning") == "nli" else {}
    if settings.get("rule") in _PUBLISHED_RULES:
        renamed["rule"] = f"{settings['rule']}-published"
    return renamed


def _judge_in(settings: Document, name: str | None) -> Document | None:
    """Find the judge's revision or endpoint, which older files hold only within a signature."""
    for signature in settings.values() if name else ():
        if found := re.search(rf"(?:^|\|){re.escape(name or '')}@([^|]+)", str(signature)):
            place = {"endpoint" if "://" in found[1] else "revision": found[1]}
            return ModelId(name or "", **place).to_dict()
    return None
