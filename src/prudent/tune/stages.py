"""Turning prompts or beliefs into a tuned model or a dataset, in stages that each resume."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prudent.beliefs.belief import Belief
from prudent.core.cache import key_of
from prudent.core.errors import InputError, MissingExtraError
from prudent.core.identity import INT8, ModelSpec
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.tuning import Recipe, TuneSettings
from prudent.core.survey import Survey
from prudent.formats.documents import (
    TUNED_MODEL,
    partial_folder,
    replacing,
    require_replaceable,
    write_whole,
)
from prudent.formats.files import read_beliefs, write_beliefs
from prudent.formats.records import errors_at
from prudent.models import loading
from prudent.models.loading import identify
from prudent.models.protocol import require_prompt
from prudent.models.runtimes import has, settled
from prudent.policy.pipeline import Pipeline
from prudent.tune import examples as recipes
from prudent.tune.examples import Example, sampling_of, trl_row, write_dataset

_NO_SAMPLE = "no sample is whole and says something; see `max_tokens`"
METHODS = {
    "fut": (recipes.hedged_samples, _NO_SAMPLE),
    "probe": (recipes.confident_samples, _NO_SAMPLE),
    "sft": (recipes.winners, _NO_SAMPLE),
    "dpo": (
        recipes.ranked_pairs,
        "no prompt has two different, whole samples whose utilities differ by more than the margin",
    ),
}
_PROMPTS_A_SAVE = 64
_HELD_OUT_ONE_IN = 20


@dataclass(frozen=True)
class Tuned:
    """What a tuning wrote, and from how many examples and prompts.

    Attributes:
        held_out: Figures on prompts that it did not train on: the loss before and after, a
            probe's correlation with the samples' confidence, or the share of texts that an embedder
            puts nearest their own label. Empty with few prompts.
    """

    path: Path
    examples: int
    prompts: int
    held_out: dict[str, float]


@dataclass(frozen=True)
class Tuning:
    """One run of `tune`, which samples, builds examples, and then trains or exports."""

    method: str
    pipeline: Pipeline
    recipe: Recipe
    how: TuneSettings
    output: Path
    exports: bool = False
    overwrite: bool = False

    def run(self, beliefs: Sequence[Belief]) -> Tuned:
        if not beliefs:
            raise InputError("there are no prompts to tune on")
        beliefs, survey = [*map(self.pipeline.admit, beliefs)], Survey()
        for belief in beliefs:
            with errors_at(f"row {belief.id}"):
                require_prompt(belief)
                survey.add("", self.pipeline.facts(belief))
        pipeline = self._fitted(survey).changed(early_stop=False)
        model = pipeline.model
        assert isinstance(model, ModelSpec | None)
        if model and not (self.exports or model.base_url) and settled(model).dtype == INT8:
            model = replace(model, dtype="float32", runtime=None)  # samples may stay in int8
        if not self.exports:
            self._require_trainable(model)
        work = partial_folder(self.output)
        try:
            beliefs = _with_samples(pipeline, beliefs, work)
            examples = self._examples(pipeline, beliefs, work)
            figures = (self._export if self.exports else self._train)(beliefs, examples, model)
        except InputError:
            if not any(work.glob("beliefs-*")):  # nothing dear to keep
                shutil.rmtree(work, ignore_errors=True)
            raise
        shutil.rmtree(work, ignore_errors=True)
        return Tuned(self.output, len(examples), len({e.row for e in examples}), figures)

    def _fitted(self, survey: Survey) -> Pipeline:
        given, fitted = self.pipeline.model, self.pipeline.fitted_to(survey)
        sources = map(json.loads, survey.values("source"))
        drew = {source["model"] for source in sources if source.get("dtype")}
        if isinstance(given, ModelSpec) and drew - {given.name} and self.method in ("fut", "probe"):
            warn_once(
                "another model drew these samples, so the tuned model will learn that model's "
                "confidence"
            )
        return fitted.with_model() if survey.lacking("samples") or fitted.policy.model else fitted

    def _require_trainable(self, model: ModelSpec | None) -> None:
        if model is None:
            raise InputError(
                "the samples do not say which model drew them; name the `model` to tune"
            )
        require_replaceable(self.output, TUNED_MODEL[0], overwrite=self.overwrite)
        if model.base_url:
            raise InputError("only a local model can be tuned; for an endpoint's, use `export`")
        if self.method != "probe" and not all(map(find_spec, ("trl", "peft"))):
            raise MissingExtraError("tuning", "tune")
        identify(model)

    def _examples(self, pipeline: Pipeline, beliefs: Sequence[Belief], work: Path) -> list[Example]:
        build, if_none = METHODS[self.method]
        if (calibration := pipeline.policy.calibration) and calibration.risk is not None:
            served = replace(pipeline, policy=self.pipeline.policy)
            one_of_each_origin = {belief.origin: belief for belief in beliefs}.values()
            for why in filter(None, map(served.why_uncertified, one_of_each_origin)):
                warn_once(f"the confidences may not be calibrated: {why}")
        depends = pipeline.depends_on("answer" if self.method in ("fut", "probe") else "decide")
        kept = _stage_file(
            work, "examples", self.method, depends, self.recipe, beliefs, Example._fields
        )
        if not kept.exists():
            current_scope().advanced("comparing samples")
            if not (examples := build(pipeline, beliefs, self.recipe)):
                raise InputError(f"there is nothing to train on: {if_none}")
            if unused := len(beliefs) - len({example.row for example in examples}):
                warn_once(f"{unused:,} of {len(beliefs):,} prompts gave no example")
            write_whole(kept, [json.dumps(examples).encode()])
        return [Example(*row) for row in json.loads(kept.read_bytes())]

    def _export(
        self, beliefs: Sequence[Belief], examples: list[Example], model: ModelSpec | None
    ) -> dict[str, float]:
        sampling = self.pipeline.policy.sampling
        chat = sampling_of(beliefs[0], sampling).chat
        if chat and model and not model.base_url and has("local"):
            from prudent.models.pytorch.hub import has_chat_template

            chat = has_chat_template(model.name, model.revision)
        rows = [trl_row(example, beliefs[example.row], sampling, chat=chat) for example in examples]
        write_dataset(self.output, rows, overwrite=self.overwrite)
        return {}

    def _train(
        self, beliefs: Sequence[Belief], examples: list[Example], model: ModelSpec | None
    ) -> dict[str, float]:
        from prudent.models.pytorch import hub
        from prudent.models.pytorch.model import load_network

        assert model is not None
        policy, output, base = self.pipeline.policy, self.output, identify(model)
        parts = _split_by_prompt(beliefs, examples)
        record: dict[str, Any] = {"method": self.method, "base": str(base), "dtype": base.dtype}
        if self.method == "probe":
            from prudent.tune.probe import fit_probe

            record["probe"], figures = fit_probe(loading.model_for(model), beliefs, *parts)
        loading.forget_models()  # to make room
        # Updates as small as these would be rounded away in half precision.
        dtype = "float32" if self.how.full else model.dtype
        device = None if model.device == hub.AUTO else model.device  # training takes one
        network, tokenizer = load_network(replace(model, dtype=dtype, device=device))
        if self.method != "probe":
            from prudent.tune.training import Training

            steps = _stage_file(partial_folder(output), "steps", record, self.how, policy, parts)
            training = Training(network, tokenizer, beliefs, policy.sampling, self.how)
            are_own = all(b.origin and b.origin.model == base.name for b in beliefs)
            network, figures = training.run(*parts, steps.with_suffix(""), are_own=are_own)
            record["training"] = asdict(self.how)
        described = {"hedge": policy.hedge, "calibrated": bool(policy.calibration)}
        record |= described if self.method == "fut" else {}
        record |= {"recipe": asdict(self.recipe), "examples": len(examples), "held_out": figures}
        record["template"] = sampling_of(beliefs[0], policy.sampling).template
        with replacing(output, *TUNED_MODEL, record) as draft, hub.quietly():
            network.save_pretrained(draft)
            tokenizer.save_pretrained(draft)
        return figures


def _with_samples(pipeline: Pipeline, beliefs: Sequence[Belief], work: Path) -> list[Belief]:
    """Return the beliefs, with samples drawn for those that have none, and saved on the way."""
    done, lacking = list(beliefs), [place for place, b in enumerate(beliefs) if not b.samples]
    for start in range(0, len(lacking), _PROMPTS_A_SAVE):
        assert pipeline.model is not None
        places = lacking[start : start + _PROMPTS_A_SAVE]
        asked = [beliefs[place] for place in places]
        kept = _stage_file(
            work, "beliefs", asked, pipeline.policy.sampling, identify(pipeline.model)
        )
        current_scope().advanced("sampling", start, len(lacking))
        if not kept.exists():
            write_beliefs(kept, pipeline.sample(asked))
        for place, belief in zip(places, read_beliefs(kept), strict=True):
            done[place] = belief
    return done


def _split_by_prompt(
    beliefs: Sequence[Belief], examples: list[Example]
) -> tuple[list[Example], list[Example]]:
    """Split the examples by prompt into those to train on and those to hold out."""
    key = {
        e.row: key_of(repr(beliefs[e.row].prompt), beliefs[e.row].context or "") for e in examples
    }
    keys = sorted(set(key.values()))
    held = set(keys[: len(keys) // _HELD_OUT_ONE_IN])
    training = [example for example in examples if key[example.row] not in held]
    return training, [example for example in examples if key[example.row] in held]


def _stage_file(work: Path, stage: str, *depends_on: object) -> Path:
    """Return the path of a stage's saved result, which changes with what it depends on."""
    work.mkdir(exist_ok=True)
    return work / f"{stage}-{key_of(repr(depends_on)).hex()}.jsonl"
