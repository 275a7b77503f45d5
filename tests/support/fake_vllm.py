"""Stands in for the package vllm, with the names, limits and outputs that version 0.36 has."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import transformers

from tests.support.tiny import next_logprobs

CONTEXT_THAT_FITS = 100
OPTIONS = {"generation_config", "enable_prefix_caching", "logprobs_mode", "max_model_len"}
OPTIONS |= {"device_ids", "gpu_memory_utilization", "kv_cache_memory_bytes"}


@dataclass(kw_only=True)
class SamplingParams:
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    seed: int | None = None
    stop: list = field(default_factory=list)
    stop_token_ids: list = field(default_factory=list)
    max_tokens: int = 16
    logprobs: int | None = None
    prompt_logprobs: int | None = None

    def __post_init__(self):
        if not (0 <= self.temperature <= 2 and 0 < self.top_p <= 1 and self.max_tokens >= 1):
            raise ValueError("out of range")
        if len(self.stop) > 4:
            raise ValueError("Too many stop strings")


class LLM:
    def __init__(self, model, *, dtype="auto", revision=None, trust_remote_code=False, **engine):
        assert engine.keys() <= OPTIONS
        if engine.get("max_model_len") != -1:
            raise ValueError("To serve at least one request with the model's max seq len...")
        self.options, self.model_config = engine, SimpleNamespace(max_model_len=CONTEXT_THAT_FITS)
        self._network = transformers.AutoModelForCausalLM.from_pretrained(
            model, dtype=dtype, revision=revision
        )
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(model, revision=revision)

    def generate(self, prompts, sampling_params=None, *, use_tqdm=True):
        asked = zip(prompts, sampling_params, strict=True)
        return [self._request(prompt["prompt_token_ids"], how) for prompt, how in asked]

    def _request(self, prompt, how):
        chance, ids = np.random.default_rng(how.seed), []
        while len(ids) < how.max_tokens and not self._has_stopped(ids, how):
            raw = next_logprobs(self._network, prompt, ids)[-1]
            raw[np.argsort(-raw)[how.top_k or len(raw) :]] = -np.inf
            ids.append(int((raw + how.temperature * chance.gumbel(size=len(raw))).argmax()))
        steps = [None, *self._logprobs(prompt[:1], prompt[1:] + ids)]
        written = steps[len(prompt) :] if how.logprobs is not None else None
        return SimpleNamespace(
            prompt_logprobs=steps[: len(prompt)] if how.prompt_logprobs is not None else None,
            outputs=[SimpleNamespace(token_ids=ids, logprobs=written)],
        )

    def _has_stopped(self, ids, how):
        """The token that stops a request is among its ids."""
        ends, text = (
            (self._tokenizer.eos_token_id, *how.stop_token_ids),
            self._tokenizer.decode(ids),
        )
        return bool(ids) and (ids[-1] in ends or any(string in text for string in how.stop))

    def _logprobs(self, before, ids):
        rows = zip(ids, next_logprobs(self._network, before, ids), strict=False)
        return [{token: SimpleNamespace(logprob=float(row[token]))} for token, row in rows]
