"""vLLM as a `LanguageModel`. It is given token ids, so prompts and endings are as elsewhere."""

import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers

from prudent.beliefs.belief import Belief, Origin, PromptLike, Sample
from prudent.core import checks
from prudent.core.errors import InputError, ModelError
from prudent.core.identity import DTYPES, ModelId, ModelSpec
from prudent.core.scope import current_scope
from prudent.core.settings.sampling import Sampling
from prudent.models.identity import base_of_adapter, revision_of
from prudent.models.local import files
from prudent.models.local.decoding import stream_keys
from prudent.models.local.model import account_for, is_cut_off_after_thinking
from prudent.models.local.tokens import Prefix, Tokens
from prudent.models.protocol import Draw, NotTakenError, require_prompt
from prudent.models.pytorch import hub

# It reads these when it is imported. Standard output is for results, and an engine in a process
# of its own would run the user's script again.
os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
os.environ.setdefault("VLLM_ENABLE_V1_MULTIPROCESSING", "0")

import vllm

_SHARE_OF_FREE_MEMORY = 0.8  # the rest is for the reader and other models
_MOST_STOPS = 4  # it refuses more, and `has_ended` applies them all
_TEMPERATURES = (0.01, 2.0)  # it raises a lower one without asking, and refuses a higher
_LACKED = ("epsilon", "beam", "response_format")


class VllmModel:
    """A model on vLLM. Each sample is a request with its own seed, and shares the prefix cache."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec, self._id = spec, identify(spec)
        source = hub.source_of(spec.name, spec.revision)
        config = hub.load_config(spec.name, spec.revision)
        stated = files.stated(spec.name, "generation_config.json", spec.revision) or vars(config)
        ending = transformers.GenerationConfig(eos_token_id=stated.get("eos_token_id"))
        tokenizer = hub.load_tokenizer(spec.name, spec.revision)
        with hub.explained(spec.name):
            self._engine = vllm.LLM(
                spec.name,
                dtype=self._id.dtype,
                generation_config="vllm",  # or the model's own top_p and penalties would apply
                enable_prefix_caching=True,
                logprobs_mode="raw_logprobs",
                max_model_len=-1,  # as much of the model's context as fits
                **_placement(spec),
                **source,
            )
        longest, self._lock = self._engine.model_config.max_model_len, threading.Lock()
        self._tokens = Tokens(tokenizer, config, ending, longest)
        self.reads_chats, self.spare_tokens = self._tokens.reads_chats, self._tokens.spare
        self.switches_thinking = self._tokens.switches_thinking

    def __repr__(self) -> str:
        return f"<local model {self._id.name} on vLLM>"

    def origin(self, sampling: Sampling) -> Origin:
        return Origin(self._id.name, sampling, revision=self._id.revision, dtype=self._id.dtype)

    def draw(self, draws: Sequence[Draw], sampling: Sampling) -> list[list[Sample]]:
        _require_taken(sampling)
        with self._lock:
            prompts = [self._tokens.prompt(d.prompt, d.context, sampling, d.tools) for d in draws]
            for prompt in prompts:
                self._tokens.require_room(len(prompt), sampling.max_tokens)
            asked = [
                (prompt, position)
                for draw, prompt in zip(draws, prompts, strict=True)
                for position in range(draw.start, draw.start + draw.count)
            ]
            samples = self._generate(asked, sampling, may_think=False)
            cramped = [n for n, s in enumerate(samples) if is_cut_off_after_thinking(s)]
            cramped = cramped if sampling.room_to_think else []
            again = self._generate([asked[n] for n in cramped], sampling, may_think=True)
        roomier = dict(zip(cramped, again, strict=True))
        rest = (roomier.get(place, sample) for place, sample in enumerate(samples))
        drawn = [[next(rest) for _ in range(draw.count)] for draw in draws]
        account_for(draws, [*map(len, prompts)], drawn, current_scope())
        return drawn

    def score(
        self,
        prompt: PromptLike,
        texts: Sequence[str],
        *,
        context: str | None = None,
        sampling: Sampling | None = None,
    ) -> list[Sample]:
        """Score each text as a finished response to `prompt`, with raw log-probabilities."""
        sampling, texts = sampling or Sampling(), checks.texts("texts", texts)
        with self._lock:
            ids = self._tokens.prompt(require_prompt(Belief(prompt)), context, sampling)
            responses = [self._tokens.response(text, chat=sampling.chat) for text in texts]
            self._tokens.require_room(len(ids), max(map(len, responses), default=0) + 1)
            reading = [vllm.SamplingParams(max_tokens=1, prompt_logprobs=0) for _ in texts]
            outputs = self._run([ids + response for response in responses], reading)
        scored = []
        for text, response, output in zip(texts, responses, outputs, strict=True):
            steps = zip(response, output.prompt_logprobs[len(ids) :], strict=True)
            whole = Prefix(tuple(response), tuple(step[token].logprob for token, step in steps))
            scored.append(replace(self._sample(whole, ()), text=text))
        return scored

    def _generate(
        self, asked: Sequence[tuple[list[int], int]], sampling: Sampling, *, may_think: bool
    ) -> list[Sample]:
        rooms = [self._tokens.room_to_think(len(ids), sampling) * may_think for ids, _ in asked]
        stops = sampling.stop[:_MOST_STOPS]
        settings = [
            vllm.SamplingParams(
                temperature=sampling.temperature,
                top_k=sampling.top_k or 0,
                top_p=sampling.top_p or 1.0,
                seed=_seed(sampling.seed, *own),
                max_tokens=sampling.max_tokens + room,
                stop=[] if may_think else [*stops],  # a thought may hold one
                stop_token_ids=self._tokens.end_ids,
                logprobs=0,  # of the chosen token alone
            )
            for own, room in zip(asked, rooms, strict=True)
        ]
        samples, prompts = [], [ids for ids, _ in asked]
        for ids, room, output in zip(prompts, rooms, self._run(prompts, settings), strict=True):
            [written], prefix = output.outputs, self._tokens.start(ids)
            for token, step in zip(written.token_ids, written.logprobs, strict=True):
                prefix = self._tokens.grown(prefix, token, step[token].logprob, 0.0)
                if self._tokens.has_ended(prefix, sampling, room):
                    break
            samples.append(self._sample(prefix, sampling.stop))
        return samples

    def _sample(self, prefix: Prefix, stop: Sequence[str]) -> Sample:
        """Return the sample for a finished prefix, without entropies, which vLLM does not give."""
        filled = prefix._replace(entropies=(0.0,) * len(prefix.ids))
        return replace(self._tokens.sample(filled, stop), token_entropies=None)

    def _run(self, prompts: Sequence[list[int]], settings: Sequence[Any]) -> list[Any]:
        given = [{"prompt_token_ids": ids} for ids in prompts]
        try:
            return list(self._engine.generate(given, settings, use_tqdm=False)) if given else []
        except Exception as error:  # its errors share no narrower class
            raise ModelError(f"vLLM could not run this: {files.first_line(error)}") from error


load = VllmModel


def identify(spec: ModelSpec) -> ModelId:
    if (spec.device or "cuda").partition(":")[0] not in ("cuda", hub.AUTO):
        raise InputError("vLLM runs on a GPU; give a `device` such as cuda:1, or leave it out")
    config = None if base_of_adapter(spec.name) else hub.load_config(spec.name, spec.revision)
    if config is None or config.is_encoder_decoder:
        raise ModelError(
            f"vLLM is given only whole decoder-only models, and '{spec.name}' is not one; "
            "use `runtime` pytorch"
        )
    stored = str(config.dtype).removeprefix("torch.")
    dtype = spec.dtype or (stored if stored in DTYPES else "float32")
    return ModelId(spec.name, revision_of(spec.name, spec.revision), dtype)


def _seed(seed: int, prompt: list[int], position: int) -> int:
    [key] = stream_keys(seed, prompt, [position])
    return int(np.random.Generator(np.random.Philox(key=key)).integers(1 << 62))


def _placement(spec: ModelSpec) -> dict[str, Any]:
    """Return the engine's options for its GPU and memory. By itself it takes all of the first."""
    device = hub.pick_device(spec.device)
    if device.type != "cuda":
        return {}
    free, total = torch.cuda.mem_get_info(device)
    return {
        "device_ids": [device.index or 0],
        "gpu_memory_utilization": _SHARE_OF_FREE_MEMORY * free / total,
        "kv_cache_memory_bytes": int((spec.batch_memory or 0) * 1e9) or None,
    }


def _require_taken(sampling: Sampling) -> None:
    for name in _LACKED:
        if getattr(sampling, name):
            raise NotTakenError(
                f"Prudent cannot ask vLLM for `{name}`; use another `runtime`", name
            )
    low, high = _TEMPERATURES
    if sampling.temperature and not low <= sampling.temperature <= high:
        raise InputError(f"vLLM takes a `temperature` of 0, or from {low:g} to {high:g}")
