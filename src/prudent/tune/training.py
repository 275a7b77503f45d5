"""Training a language model on examples, with trl and peft. Importing needs the tune extra."""

import copy
import logging
import math
import re
import shutil
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl
from transformers.trainer_utils import get_last_checkpoint

from prudent.beliefs.belief import Belief
from prudent.beliefs.messages import tools_among
from prudent.core.errors import InputError, ModelError
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.sampling import Sampling
from prudent.core.settings.tuning import TuneSettings
from prudent.formats.records import errors_at
from prudent.models.local.tokens import Tokens
from prudent.models.protocol import require_prompt
from prudent.models.pytorch import hub
from prudent.tune import trainers
from prudent.tune.examples import Example, sampling_of, trl_row
from prudent.tune.trainers import Ids, Seq2SeqRow, Seq2SeqTuner

_SAVES = 10
_NOT_A_NUMBER = "the loss is no longer a number; lower the learning rate"


class Training:
    """Trains on ids from the sampler's own `Tokens`, so on the prompts that the model will see."""

    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        beliefs: Sequence[Belief],
        sampling: Sampling,
        how: TuneSettings,
    ) -> None:
        self._network, self._tokenizer = network, tokenizer
        self._beliefs, self._sampling, self._how = beliefs, sampling, how
        self._tokens = Tokens(tokenizer, network.config, network.generation_config)
        self._is_seq2seq = bool(network.config.is_encoder_decoder)
        if how.freeze_encoder and not self._is_seq2seq:
            raise InputError("freeze-encoder applies to an encoder-decoder")

    def run(
        self,
        examples: Sequence[Example],
        held_out: Sequence[Example],
        checkpoints: Path,
        *,
        are_own: bool,
    ) -> tuple[Any, dict[str, float]]:
        """Return the trained network with adapters merged, and its held-out loss before and after.

        Args:
            are_own: This model drew the samples, so it has only their hedges to learn.
        """
        remedy = "lower `batch_size` and raise `accumulate`, or use LoRA or a smaller model"
        use_cache = self._network.config.to_dict().get("use_cache", True)
        generation = copy.deepcopy(self._network.generation_config)
        with _quietly(), hub.memory_explained(remedy), self._in_target_language():
            transformers.set_seed(self._sampling.seed % 2**32)
            trainer = self._trainer(examples, held_out, checkpoints, are_own)
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.add_callback(_ProgressCallback())
            losses = {"loss_before": trainer.evaluate()["eval_loss"]} if held_out else {}
            if earlier := _last_whole(checkpoints):
                warn_once("resuming where an earlier run of this training stopped")
            trainer.train(resume_from_checkpoint=earlier)
            losses |= {"loss_after": trainer.evaluate()["eval_loss"]} if held_out else {}
            network = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
            network = network if self._how.full else network.merge_and_unload()
        is_sound = all(weight.isfinite().all() for weight in network.parameters())
        if not (is_sound and all(map(math.isfinite, losses.values()))):
            raise ModelError(_NOT_A_NUMBER)
        # Trainers switch the cache off, and rewrite the tokens that end a response.
        network.config.use_cache, network.generation_config = use_cache, generation
        return network, losses

    def _trainer(
        self, examples: Sequence[Example], held_out: Sequence[Example], folder: Path, are_own: bool
    ) -> Any:
        how, pairs = self._how, examples[0].rejected is not None
        appends = are_own and not self._is_seq2seq and examples[0].plain is not None
        shared = {
            "output_dir": str(folder),
            "num_train_epochs": how.epochs,
            "learning_rate": how.rate_for(pairs=pairs, appends=appends),
            "lr_scheduler_type": "cosine",
            "warmup_steps": 0.1,
            "per_device_train_batch_size": how.batch_size,
            "per_device_eval_batch_size": how.batch_size,
            "gradient_accumulation_steps": how.accumulate,
            "seed": self._sampling.seed % 2**32,
            "use_cpu": self._network.device.type == "cpu",
            "bf16": how.bf16,
            "save_steps": 1 / _SAVES,
            "save_total_limit": 2,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "disable_tqdm": True,
            "report_to": "none",
            "dataloader_pin_memory": False,
        }
        build = self._rows if self._is_seq2seq else self._pairs if pairs else self._completions
        build = self._lessons if appends else build
        data = {
            "train_dataset": build(examples),
            "eval_dataset": build(held_out) if held_out else None,
        }
        if self._is_seq2seq or appends:
            arguments = transformers.TrainingArguments(**shared, remove_unused_columns=False)
            data["args"] = on_one_device(arguments, self._network.device)
        if self._is_seq2seq:
            return Seq2SeqTuner(model=self._adapted(), beta=how.beta if pairs else None, **data)
        if appends:
            rows = [*data["train_dataset"], *(data["eval_dataset"] or ())]
            longest = max(len(p) + len(one.wordings[0][0]) for p, own in rows for one in own)
            data |= {"branches": trainers.reads_trees(self._network, longest)}
            data |= {"model": self._upper_layers(), "end_ids": self._tokens.end_ids}
            return trainers.HedgeTuner(**data)
        data |= {"model": self._network, "processing_class": copy.deepcopy(self._tokenizer)}
        data["peft_config"] = None if how.full else self._lora()
        if not pairs:
            arguments = trl.SFTConfig(**shared, max_length=None)  # type: ignore[attr-defined]
            return trl.SFTTrainer(args=on_one_device(arguments, self._network.device), **data)  # type: ignore[attr-defined]
        reference = copy.deepcopy(self._network) if how.full else None
        arguments = trl.DPOConfig(**shared, max_length=None, beta=how.beta)  # type: ignore[attr-defined]
        on_one_device(arguments, self._network.device)
        return trl.DPOTrainer(args=arguments, ref_model=reference, **data)  # type: ignore[attr-defined]

    def _in_target_language(self) -> AbstractContextManager[None]:
        drawn = [sampling_of(belief, self._sampling) for belief in self._beliefs]
        if len({sampling.target_language for sampling in drawn}) > 1:
            raise InputError("the rows differ in their `target_language`; tune on one at a time")
        return self._tokens.languages.writing(drawn[0])

    def _lora(self, targets: Any = "all-linear") -> Any:
        rank, task = self._how.lora_rank, None if self._is_seq2seq else "CAUSAL_LM"
        return peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets, task_type=task)

    def _adapted(self) -> Any:
        network, frozen = self._network, set()
        if self._how.freeze_encoder:
            frozen = set(network.get_encoder().requires_grad_(False).modules())
        if self._how.full:
            return network
        frozen.add(network.get_output_embeddings())
        linear = [(n, m) for n, m in network.named_modules() if isinstance(m, torch.nn.Linear)]
        return peft.get_peft_model(network, self._lora([n for n, m in linear if m not in frozen]))

    def _upper_layers(self) -> Any:
        """Adapt only the top third, which keeps knowledge and spares most of the backward pass."""
        if self._how.full:
            return self._network
        linear = torch.nn.Linear, transformers.pytorch_utils.Conv1D
        depths = {
            name: int(found[1])
            for name, module in self._network.named_modules()
            if isinstance(module, linear) and (found := re.search(r"\.(\d+)\.", name))
        }
        first = 2 * (max(depths.values()) + 1) // 3
        upper = [name for name, depth in depths.items() if depth >= first]
        return peft.get_peft_model(self._network, self._lora(upper))

    def _encoded(self, examples: Sequence[Example]) -> Iterator[tuple[Ids, tuple[Ids, ...]]]:
        prompts: dict[int, Ids] = {}
        for row, *texts in (example[:3] for example in examples):
            belief = self._beliefs[row]
            with errors_at(f"row {belief.id}"):
                sampling = sampling_of(belief, self._sampling)
                if row not in prompts:
                    asked = require_prompt(belief), belief.context, sampling
                    prompts[row] = (*self._tokens.prompt(*asked, tools_among(belief.extra)),)
                responses = tuple(
                    (*self._tokens.response(text, chat=sampling.chat),) for text in texts if text
                )
                self._tokens.require_room(len(prompts[row]), max(map(len, responses)))
            yield prompts[row], responses

    def _rows(self, examples: Sequence[Example]) -> Any:
        lessons: dict[Ids, Counter[tuple[Ids, ...]]] = {}
        for prompt, responses in self._encoded(examples):
            lessons.setdefault(prompt, Counter())[responses] += 1
        return [Seq2SeqRow(*row) for row in lessons.items()]

    def _lessons(self, examples: Sequence[Example]) -> Any:
        lessons: dict[Ids, Counter[trainers.Lesson]] = {}
        for example, (prompt, _) in zip(examples, self._encoded(examples), strict=True):
            chat = sampling_of(self._beliefs[example.row], self._sampling).chat
            ended = partial(self._tokens.response, chat=chat)
            answer = ended(example.plain or "")[: -len(ended(""))]
            wordings = tuple(((*ended(text),), gap) for text, gap in example.gaps)
            lessons.setdefault(prompt, Counter())[trainers.Lesson((*answer,), wordings)] += 1
        return [trainers.Row(*row) for row in lessons.items()]

    def _completions(self, examples: Sequence[Example]) -> Any:
        rows = []
        for prompt, (reply,) in self._encoded(examples):
            mask = [0] * len(prompt) + [1] * len(reply)
            rows.append({"input_ids": [*prompt, *reply], "completion_mask": mask})
        return datasets.Dataset.from_list(rows)

    def _pairs(self, examples: Sequence[Example]) -> Any:
        """Return the pairs as text for trl's DPO, without any that spell a control token."""
        rows = []
        for example, _ in zip(examples, self._encoded(examples), strict=True):
            belief = self._beliefs[example.row]
            chat = sampling_of(belief, self._sampling).chat and bool(self._tokenizer.chat_template)
            row = trl_row(example, belief, self._sampling, chat=chat)
            if self._tokens.spells_control(str(row)):
                warn_once("pairs whose text spells one of the model's control tokens are left out")
            else:
                rows.append(row)
        if not rows:
            raise InputError("every pair spells one of the model's control tokens")
        return datasets.Dataset.from_list(rows)


class _ProgressCallback(transformers.TrainerCallback):
    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if not all(math.isfinite(logs.get(name, 0)) for name in ("loss", "grad_norm")):
            raise ModelError(_NOT_A_NUMBER)
        current_scope().advanced("training", state.global_step, state.max_steps)


def on_one_device(arguments: Any, device: torch.device) -> Any:
    """Keep a trainer on this device. By default it would copy the model to every GPU."""
    vars(arguments).update(_n_gpu=min(arguments.n_gpu, 1), _setup_devices=device)
    arguments.distributed_state.device = device
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return arguments


def _last_whole(folder: Path) -> str | None:
    """Return the last complete checkpoint, after deleting any that a kill left half written."""
    while folder.is_dir() and (last := get_last_checkpoint(str(folder))):
        state = Path(last, "trainer_state.json")
        if state.is_file() and state.read_bytes().rstrip().endswith(b"}"):
            return str(last)
        shutil.rmtree(last)
    return None


@contextmanager
def _quietly() -> Iterator[None]:
    theirs = [logging.getLogger(name) for name in ("trl", "accelerate", "peft", "datasets")]
    levels, had_bars = [logger.level for logger in theirs], datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        for logger in theirs:
            logger.setLevel(logging.ERROR)
        with hub.quietly(), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(theirs, levels, strict=True):
            logger.setLevel(level)
        if had_bars:
            datasets.enable_progress_bars()
