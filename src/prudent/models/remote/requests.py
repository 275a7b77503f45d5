"""The fields of a request that the user chose, and that must therefore never be dropped."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from prudent.core.chats import FullMessage, without_carried
from prudent.core.settings.sampling import Sampling
from prudent.core.tools import without_marks
from prudent.models.base import UnsupportedError

NEUTRAL = {"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}
OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
ANTHROPIC_HOST = "api.anthropic.com"
OPENROUTER_HOST, DEEPSEEK_HOST = "openrouter.ai", "api.deepseek.com"
STRICT_HOSTS = (*OPENAI_HOSTS, ".googleapis.com", ANTHROPIC_HOST)
_ROUTED_BY = {"temperature", "top_p", "top_k", "response_format", "reasoning"}


def chosen_fields(sampling: Sampling, host: str, *, is_strict: bool) -> dict[str, Any]:
    chosen = {name: getattr(sampling, name) for name in ("temperature", "top_p", "top_k")}
    chosen["response_format"] = json.loads(sampling.response_format or "null")
    chosen |= _thinking(sampling, host, is_strict=is_strict) | extra_fields(sampling)
    kept = {name: v for name, v in chosen.items() if v not in (None, NEUTRAL.get(name))}
    if host == ANTHROPIC_HOST:
        ignored = {"response_format", "reasoning_effort"} & kept.keys()
        if ignored := ignored | ({"temperature"} if sampling.temperature > 1 else set()):
            raise UnsupportedError(
                f"Anthropic's OpenAI route would not apply your `{min(ignored)}`; leave it out",
                min(ignored),
            )
    if host == DEEPSEEK_HOST and kept.get("thinking") != {"type": "disabled"}:
        for name in sorted({"temperature", "top_p"} & kept.keys()):
            raise UnsupportedError(
                f"DeepSeek ignores `{name}` while it thinks; leave it out, or turn `thinking` off",
                name,
            )
    if host.endswith(OPENROUTER_HOST) and kept.keys() & _ROUTED_BY:
        # OpenRouter would otherwise pick a provider that ignores them.
        kept["provider"] = {"require_parameters": True, **kept.get("provider", {})}
    return kept


def extra_fields(sampling: Sampling) -> dict[str, Any]:
    """Those that are None are to be left out."""
    extra = dict(json.loads(sampling.extra_body or "{}"))
    if not extra.get("logprobs", True):
        extra |= {"logprobs": None, "top_logprobs": None}
    return extra


def without_carried_fields(body: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return the request with none of `names` left in its messages and tools."""
    body = without_marks(body) if "cache_control" in names else dict(body)
    if names and "messages" in body:
        turns = map(FullMessage.of, body["messages"])
        body["messages"] = [without_carried(turn, names)._asdict() for turn in turns]
    return body


def _thinking(sampling: Sampling, host: str, *, is_strict: bool) -> dict[str, Any]:
    """Each kind of server has its own switch."""
    effort, thinking = sampling.reasoning_effort, sampling.thinking
    if effort is None and thinking is None:
        return {}
    if host.endswith(OPENROUTER_HOST):
        return {"reasoning": {"effort": effort} if effort else {"enabled": thinking}}
    if host == DEEPSEEK_HOST:
        switch = {"thinking": {"type": "enabled" if sampling.thinks else "disabled"}}
        return switch | ({"reasoning_effort": effort} if effort and sampling.thinks else {})
    if host == ANTHROPIC_HOST and sampling.thinks is False:
        return {"thinking": {"type": "disabled"}}
    if effort or is_strict:
        return {"reasoning_effort": effort or ("medium" if thinking else "none")}
    return {"chat_template_kwargs": {"enable_thinking": thinking}}
