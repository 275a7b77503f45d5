"""A decoder that works for any network, and plain forward passes for scoring."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from prudent.models.local.decoding import Indices


class PlainDecoder:
    """A decoder that calls the network the ordinary way, with each row's whole past.

    An encoder-decoder takes several prompts and encodes each once; a decoder-only network takes
    one. Without `cached`, every step reads each row from its beginning.
    """

    def __init__(self, network: Any, prompts: Sequence[Sequence[int]], *, cached: bool) -> None:
        self._network = network
        self._prompts = prompts
        self._cached = cached
        self._cache: Any = None
        self._cache_name = _cache_name(network)
        self._sources: dict[str, Tensor] = {}

    def start(self) -> Tensor:
        device = self._network.device
        ids, mask = pad(self._prompts, device)
        if self._network.config.is_encoder_decoder:
            encoded = self._network.get_encoder()(input_ids=ids, attention_mask=mask)
            self._sources = {"states": encoded.last_hidden_state, "mask": mask}
            ids = torch.tensor([decoder_prefix(self._network)] * len(ids), device=device)
        self._ids = ids
        return self._run(ids)

    def step(self, parents: Indices, tokens: Indices) -> Tensor:
        if parents.tolist() != list(range(len(self._ids))):
            rows = torch.tensor(parents, device=self._ids.device)
            self._ids = self._ids[rows]
            self._sources = {name: value[rows] for name, value in self._sources.items()}
            if self._cached:
                self._cache.reorder_cache(rows)
        new = torch.tensor(tokens, device=self._ids.device)[:, None]
        self._ids = torch.cat([self._ids, new], dim=1)
        return self._run(new if self._cached else self._ids)

    def _run(self, ids: Tensor) -> Tensor:
        inputs: dict[str, Any] = {"use_cache": self._cached}
        if self._cache is not None:
            inputs[self._cache_name] = self._cache
        if self._sources:
            inputs["encoder_outputs"] = BaseModelOutput(self._sources["states"])
            inputs |= {"attention_mask": self._sources["mask"], "decoder_input_ids": ids}
        else:
            inputs["input_ids"] = ids
            if accepts(self._network, "logits_to_keep"):
                inputs["logits_to_keep"] = 1
        output = self._network(**inputs)
        if self._cached:
            self._cache = output[self._cache_name]
        logits: Tensor = output.logits[:, -1]
        return logits


def response_logits(network: Any, prompt: Sequence[int], response: Sequence[int]) -> Tensor:
    """Return the logits [len(response), vocabulary] for a response, from one plain pass."""

    def batch(*parts: Sequence[int]) -> Tensor:
        return torch.tensor([[token for part in parts for token in part]], device=network.device)

    if network.config.is_encoder_decoder:
        decoder_ids = batch(decoder_prefix(network), response[:-1])
        inputs = {"input_ids": batch(prompt), "decoder_input_ids": decoder_ids}
    else:
        inputs = {"input_ids": batch(prompt, response[:-1])}
    keep = {"logits_to_keep": len(response)} if accepts(network, "logits_to_keep") else {}
    logits: Tensor = network(**inputs, **keep, use_cache=False).logits[0, -len(response) :]
    return logits


def require_plain_logits(
    network: Any, found: Tensor, rows: Sequence[tuple[Sequence[int], Sequence[int]]]
) -> None:
    """Refuse logits unless a plain pass over each row's prompt and response gives them too."""
    plain = torch.stack([response_logits(network, p, [*r, 0])[-1].float() for p, r in rows])
    # Half precision differs by rounding alone when the same tokens are batched another way.
    tolerance = 1e-4 if network.dtype == torch.float32 else 0.1
    if not (found.float() - plain).norm() <= tolerance * plain.norm():
        raise NotImplementedError("a trial run differed from a plain forward pass")


def middle_states(
    network: Any, prompt: Sequence[int], responses: Sequence[Sequence[int]]
) -> Tensor:
    """Return the middle layer's state [responses, width] where each last token is chosen."""
    device = network.device
    if network.config.is_encoder_decoder:
        ids, mask = pad([[*decoder_prefix(network), *row[:-1]] for row in responses], device)
        read = network.get_encoder()(input_ids=torch.tensor([prompt], device=device))
        read.last_hidden_state = read.last_hidden_state.expand(len(ids), -1, -1)
        inputs = {"encoder_outputs": read, "decoder_input_ids": ids}
    else:  # padding comes after the tokens that matter, which therefore never see it
        ids, mask = pad([[*prompt, *row[:-1]] for row in responses], device)
        inputs = {"input_ids": ids}
    keep = {"logits_to_keep": 1} if accepts(network, "logits_to_keep") else {}
    output = network(**inputs, **keep, use_cache=False, output_hidden_states=True)
    layers = output.get("decoder_hidden_states") or output["hidden_states"]
    states: Tensor = layers[(len(layers) - 1) // 2][range(len(ids)), mask.sum(1) - 1]
    return states


def decoder_prefix(network: Any) -> list[int]:
    """Return an encoder-decoder's start token, and any token that is forced after it."""
    settings = network.generation_config
    start = settings.decoder_start_token_id
    prefix = [settings.bos_token_id if start is None else start, settings.forced_bos_token_id]
    return [token for token in prefix if token is not None]


def pad(rows: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the ids padded on the right, and the mask that hides the padding."""
    longest = max(map(len, rows))
    ids = [[*row, *[0] * (longest - len(row))] for row in rows]
    mask = [[1] * len(row) + [0] * (longest - len(row)) for row in rows]
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)


def accepts(network: Any, argument: str) -> bool:
    return argument in inspect.signature(network.forward).parameters


def _cache_name(network: Any) -> str:
    """Return the name of the cache argument, as transformers silently ignores a wrong one."""
    names = ("cache", "cache_params", "past_key_values")
    return next((name for name in names if accepts(network, name)), names[-1])
