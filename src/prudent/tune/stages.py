"""From prompts or beliefs to a tuned model's folder, or to a dataset. Each stage resumes."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.belief import Belief
from prudent.core.cache import key_of
from prudent.core.errors import InputError, MissingExtraError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling
from prudent.core.settings.tuning import Tuned, TuneSettings
from prudent.formats.documents import TUNED_MODEL, write_whole
from prudent.formats.files import read_beliefs, write_beliefs
from prudent.formats.folders import partial_folder, replacing, require_replaceable
from prudent.models import loading
from prudent.models.base import draw_beliefs, require_prompt
from prudent.models.loading import ModelSpec
from prudent.policy import certificate
from prudent.policy.policy import HEDGING, Policy, own_model, toolkit_for
from prudent.tune import examples as recipes
from prudent.tune.examples import Example, Recipe
from prudent.tune.export import sampling_of, trl_row, write_dataset

_DISTILLING = Policy(sampling=Sampling(n=20), utility="chrf")
_NO_SAMPLE = "no sample is whole and says something; see --max-tokens"
METHODS = {
    "fut": (recipes.hedged_samples, replace(HEDGING, hedge="postfix"), _NO_SAMPLE),
    "probe": (recipes.confident_samples, HEDGING, _NO_SAMPLE),
    "sft": (recipes.winners, _DISTILLING, _NO_SAMPLE),
    "dpo": (
        recipes.ranked_pairs,
        _DISTILLING,
        "no prompt has two different, whole samples whose utilities differ by more than the margin",
    ),
}
_PROMPTS_A_SAVE = 64
_HELD_OUT_ONE_IN = 20


@dataclass(frozen=True)
class Tuning:
    method: str
    policy: Policy
    model: ModelSpec | None
    device: str | None
    recipe: Recipe
    how: TuneSettings
    progress: Callable[[str, int, int], None] = lambda *_: None
    overwrite: bool = False

    def run(self, beliefs: Sequence[Belief], output: Path, *, exports: bool = False) -> Tuned:
        if not beliefs:
            raise InputError("there are no prompts to tune on")
        for belief in beliefs:
            try:
                require_prompt(belief)
            except InputError as error:
                raise InputError(f"row {belief.id}: {error}") from error
        model = self._model_for(beliefs, exports=exports)
        if not exports:
            self._require_trainable(model, output)
        work = partial_folder(output)
        try:
            beliefs = self._drawn(beliefs, model, work)
            examples = self._examples(beliefs, model, work)
            figures = (self._export if exports else self._train)(beliefs, examples, model, output)
        except InputError:
            if not any(work.glob("beliefs-*")):  # nothing dear to keep
                shutil.rmtree(work, ignore_errors=True)
            raise
        shutil.rmtree(work, ignore_errors=True)
        return Tuned(output, len(examples), len({example.row for example in examples}), figures)

    def _model_for(self, beliefs: Sequence[Belief], *, exports: bool) -> ModelSpec | None:
        drew = {b.origin.model if b.origin and not b.origin.endpoint else None for b in beliefs}
        if self.model is not None:
            if drew - {None, self.model.name} and self.method in ("fut", "probe"):
                warn_once("these samples are another model's, and so is the confidence to learn")
            return self.model
        if len(drew) == 1 and (name := drew.pop()):
            return ModelSpec(name=name, device=self.device)
        if not all(belief.samples for belief in beliefs) or self.policy.model:
            return own_model(self.policy, self.device)
        if exports:
            return None
        raise InputError("the samples do not say which model drew them; name one to tune with -m")

    def _require_trainable(self, model: ModelSpec | None, output: Path) -> None:
        require_replaceable(output, TUNED_MODEL[0], overwrite=self.overwrite)
        if model is None or model.base_url:
            raise InputError("only a local model can be tuned; for an endpoint's, use --export")
        if self.method != "probe" and not all(map(find_spec, ("trl", "peft"))):
            raise MissingExtraError("tuning", "tune")
        model.resolve_revision()

    def _drawn(
        self, beliefs: Sequence[Belief], model: ModelSpec | None, work: Path
    ) -> list[Belief]:
        done, sampling = list(beliefs), self.policy.sampling
        lacking = [place for place, belief in enumerate(beliefs) if not belief.samples]
        for start in range(0, len(lacking), _PROMPTS_A_SAVE):
            assert model is not None
            places = lacking[start : start + _PROMPTS_A_SAVE]
            asked = [beliefs[place] for place in places]
            kept = _file(work, "beliefs", asked, sampling, loading.signature_of(model))
            self.progress("sampling", start, len(lacking))
            if not kept.exists():
                write_beliefs(kept, draw_beliefs(loading.model_for(model), asked, sampling))
            for place, belief in zip(places, read_beliefs(kept), strict=True):
                done[place] = belief
        return done

    def _examples(
        self, beliefs: Sequence[Belief], model: ModelSpec | None, work: Path
    ) -> list[Example]:
        build, _, if_none = METHODS[checks.one_of("tuning method", self.method, METHODS)]
        tools = toolkit_for(self.policy, model, self.device)
        if self.policy.calibration:
            settings = certificate.settings_of(self.policy, tools)
            for why in filter(
                None, {certificate.why_uncertified(self.policy, settings, b) for b in beliefs}
            ):
                warn_once(f"the confidences may not be calibrated: {why}")
        kept = _file(work, "examples", self.method, self.policy, self.recipe, model, beliefs)
        if kept.exists():
            return [Example(*row) for row in json.loads(kept.read_bytes())]
        self.progress("comparing samples", 0, 1)
        if not (examples := build(self.policy, beliefs, tools, self.recipe)):
            raise InputError(f"there is nothing to train on: {if_none}")
        if unused := len(beliefs) - len({example.row for example in examples}):
            warn_once(f"{unused:,} of {len(beliefs):,} prompts gave no example")
        write_whole(kept, [json.dumps(examples).encode()])
        return examples

    def _export(
        self,
        beliefs: Sequence[Belief],
        examples: list[Example],
        model: ModelSpec | None,
        path: Path,
    ) -> dict[str, float]:
        sampling = self.policy.sampling
        chat = sampling_of(beliefs[0], sampling).chat
        if chat and model and not model.base_url and loading.has_local():
            from prudent.models.pytorch.hub import has_chat_template

            chat = has_chat_template(model.name, model.revision)
        write_dataset(path, [trl_row(e, beliefs[e.row], sampling, chat=chat) for e in examples])
        return {}

    def _train(
        self,
        beliefs: Sequence[Belief],
        examples: list[Example],
        model: ModelSpec | None,
        output: Path,
    ) -> dict[str, float]:
        from prudent.models.pytorch import hub
        from prudent.models.pytorch.language.model import load_network

        assert model is not None
        parts = _by_prompt(beliefs, examples)
        record: dict[str, Any] = {"method": self.method, "base": loading.signature_of(model)}
        advanced = partial(self.progress, "training")
        if self.method == "probe":
            from prudent.tune.probe import fit_probe

            record["probe"], figures = fit_probe(
                loading.model_for(model), beliefs, *parts, advanced
            )
        loading.forget_models()  # to make room
        # Updates as small as these would be rounded away in half precision.
        dtype = "float32" if self.how.full else model.dtype
        network, tokenizer = load_network(replace(model, dtype=dtype))
        if self.method != "probe":
            from prudent.tune.training import Training

            steps = _file(partial_folder(output), "steps", record, self.how, self.policy, parts)
            training = Training(network, tokenizer, beliefs, self.policy.sampling, self.how)
            network, figures = training.run(*parts, steps.with_suffix(""), advanced)
            record["training"] = asdict(self.how)
        described = {"hedge": self.policy.hedge, "calibrated": bool(self.policy.calibration)}
        record |= described if self.method == "fut" else {}
        record |= {"recipe": asdict(self.recipe), "examples": len(examples), "held_out": figures}
        record["template"] = sampling_of(beliefs[0], self.policy.sampling).template
        with replacing(output, *TUNED_MODEL, record) as draft, hub.quietly():
            network.save_pretrained(draft)
            tokenizer.save_pretrained(draft)
        return figures


def _by_prompt(
    beliefs: Sequence[Belief], examples: list[Example]
) -> tuple[list[Example], list[Example]]:
    """To train on, and to hold out."""
    key = {
        e.row: key_of(repr(beliefs[e.row].prompt), beliefs[e.row].context or "") for e in examples
    }
    keys = sorted(set(key.values()))
    held = set(keys[: len(keys) // _HELD_OUT_ONE_IN])
    return [e for e in examples if key[e.row] not in held], [
        e for e in examples if key[e.row] in held
    ]


def _file(work: Path, stage: str, *depends_on: object) -> Path:
    work.mkdir(exist_ok=True)
    return work / f"{stage}-{key_of(repr(depends_on)).hex()}.jsonl"
