"""What to send to one endpoint, learned from what it turns down. Knows nothing of HTTP."""

import hashlib
import json
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from prudent.core.belief import Message
from prudent.core.errors import InputError, ModelError
from prudent.core.settings.sampling import Sampling
from prudent.models.remote.transport import RefusedError

_MOST_CHOICES = 128
_MOST_LISTED, _FEWEST_LISTED = 20, 5  # top_logprobs: the usual cap, and a stricter one
_SURELY_FITS = 2000  # bytes of prompt; about 500 tokens

# Servers cut the distribution by defaults of their own unless told not to. SGLang refuses top_k 0.
_UNCUT = {"top_k": -1, "min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1}
_NEUTRAL = {"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}
_OBEY_UNCUT = ("llama-server", "vllm", "sglang")
_STRICT_HOSTS = ("api.openai.com", ".openai.azure.com", ".googleapis.com", "api.anthropic.com")
_OPENAI_HOSTS = _STRICT_HOSTS[:2]
_ABOUT_CHOICES = re.compile(
    r"""(?<![\w\\])n(?!\w)|n_cmpl|candidate|number of (choices|slots)""", re.I
)
_ABOUT_LENGTH = re.compile(r"context[ _](size|length|window)|too long|too large", re.I)


class UnsupportedError(ModelError):
    """The endpoint turns down a setting that the user chose."""

    status = 400


class Dialect:
    """Shared by all requests to the endpoint, so that each lesson is paid for once."""

    def __init__(self, model: str, url: str) -> None:
        host = urlsplit(url).hostname or ""
        self._model = model
        self._length_field = (
            "max_completion_tokens" if host.endswith(_OPENAI_HOSTS) else "max_tokens"
        )
        self._is_strict = host.endswith(_STRICT_HOSTS)
        self._left_out = set(_UNCUT) if self._is_strict else set()
        self._most_choices = _MOST_CHOICES
        self.tokens_listed = _MOST_LISTED
        self._accepted: dict[str, Any] = {}  # fields of requests that worked; of n, the largest
        self._server: str | None = None
        self._reseeded = False
        self._lock = threading.Lock()

    def request(
        self, chat: Sequence[Message], sampling: Sampling, start: int, count: int, retry: int = 0
    ) -> tuple[str, dict[str, Any]]:
        """The route and body that ask for as many of these samples as one request may."""
        turns = [turn._asdict() for turn in chat]
        body: dict[str, Any] = {"model": self._model}
        if sampling.chat:
            # Left unsaid, top_logprobs is 20 on llama-server, which is slow.
            route, body["messages"] = "/chat/completions", turns
            optional: dict[str, Any] = {"logprobs": True, "top_logprobs": 1}
        elif len(chat) == 1:
            route, body["prompt"], optional = "/completions", chat[0].content, {"logprobs": 1}
        else:
            raise InputError("a prompt of several chat messages needs the chat template on")
        body[self._length_field] = sampling.max_tokens
        # Some models refuse any n, even 1; vLLM refuses more than 1 at temperature 0.
        if (choices := min(count, self._most_choices)) > 1 and sampling.temperature > 0:
            body["n"] = choices
        # Servers give choice i the seed plus i, so seeds that count up would repeat samples.
        digest = hashlib.blake2b(json.dumps([sampling.seed, turns, start, retry]).encode()).digest()
        optional |= _NEUTRAL | _UNCUT | {"seed": int.from_bytes(digest[:4], "big") >> 1}
        if sampling.stop:
            optional["stop"] = list(sampling.stop)
        kept = {name: value for name, value in optional.items() if name not in self._left_out}
        return route, body | kept | _asked_for(sampling)

    @property
    def lists_tokens(self) -> bool:
        """Whether asking for the likeliest tokens may work."""
        return not {"logprobs", "top_logprobs"} & self._left_out

    def must_try_alone(self, chat: Sequence[Message]) -> bool:
        """llama-server aborts when a prompt past its context asks for several choices."""
        size = sum(len(turn.content.encode("utf-8", "replace")) for turn in chat)
        may_abort = not self._is_strict and self._server in (None, "llama-server")
        return may_abort and size > _SURELY_FITS

    def adapt(self, refusal: RefusedError, body: Mapping[str, Any], sampling: Sampling) -> bool:
        """Learn from a refusal that names its cause. Whether another request is worth sending."""
        if refusal.status not in (400, 422) or _ABOUT_LENGTH.search(refusal.message):
            return False
        said = f"{refusal.parameter or ''} {refusal.message}"
        named = {name for name in body if re.search(rf"(?<!\w){name}(?!\w)", said)}
        if refusal.parameter in body:
            named = {str(refusal.parameter)}
        with self._lock:
            # A complaint may quote the whole request, but what worked before is not its cause.
            named -= self._accepted.keys()
            about_choices = refusal.parameter == "n" or _ABOUT_CHOICES.search(said)
            if about_choices and body.get("n", 1) > self._accepted.get("n", 1):
                self._most_choices = min(self._most_choices, body["n"] // 2)
                return True
            if "max_tokens" in named and re.search("support|unknown|max_completion", said, re.I):
                self._length_field = "max_completion_tokens"
                return True
            if re.search("logprob", said, re.I):
                if body.get("top_logprobs", 0) > _FEWEST_LISTED:
                    self.tokens_listed = _FEWEST_LISTED
                    return True
                named |= {"logprobs", "top_logprobs"} & (body.keys() - self._accepted.keys())
            if needed := sorted(named & _asked_for(sampling).keys()):
                said = f"this endpoint does not take your {needed[0]}: {refusal.message}"
                raise UnsupportedError(said)
            spare = named & {*_NEUTRAL, *_UNCUT, "seed", "stop", "logprobs", "top_logprobs"}
            self._left_out |= spare
            return bool(spare)

    def plainer(self, body: Mapping[str, Any], sampling: Sampling) -> dict[str, Any] | None:
        """The request without our non-standard fields, to try after a refusal that names none."""
        unusual = (_UNCUT.keys() & body.keys()) - _asked_for(sampling).keys()
        if unusual <= self._accepted.keys():
            return None
        return {name: value for name, value in body.items() if name not in unusual}

    def learn(
        self, body: Mapping[str, Any], choices: int, server: str | None, *, retry: int
    ) -> None:
        """Learn from a request that worked."""
        with self._lock:
            self._server = server or "unknown"
            self._left_out |= _UNCUT.keys() - body.keys()
            self._accepted |= {**body, "n": max(body.get("n", 1), self._accepted.get("n", 1))}
            self._reseeded |= retry > 0
            if choices < body.get("n", 1):
                self._most_choices = min(self._most_choices, choices)

    def caveats(self, sampling: Sampling) -> tuple[str, ...]:
        """Where the samples so far may depart from what was asked."""
        if self._server is None:
            return ()
        found = []
        if self._server == "ollama":
            found.append("Ollama cuts to its own top_k, which only its Modelfile can switch off")
        elif self._server not in _OBEY_UNCUT or {"top_k", "min_p", "top_p"} & self._left_out:
            found.append("the server may cut the distribution by defaults of its own")
        if sampling.top_k is not None and self._server not in _OBEY_UNCUT:
            found.append("the server may have ignored top_k")
        if "temperature" in self._left_out:
            found.append("the server takes no temperature and used its own")
        if "seed" in self._left_out:
            found.append("the server takes no seed, so these samples cannot be drawn again")
        if self._reseeded:
            found.append("some requests were redrawn because a sample was not valid UTF-8")
        return tuple(found)


def _asked_for(sampling: Sampling) -> dict[str, Any]:
    """Settings that the user chose, and that must therefore never be dropped."""
    chosen = {"temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": sampling.top_k}
    chosen["response_format"] = json.loads(sampling.response_format or "null")
    return {
        name: value for name, value in chosen.items() if value not in (None, _NEUTRAL.get(name))
    }
