"""The tools that a question offers the model. They lie among its own fields, as in a request."""

import json
import re
from collections.abc import Mapping
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.replies import plain

TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls")
_CHOICES = {"auto": "auto", "none": "none", "required": "required", "any": "required"}
_SIGNS_OF_A_TOOL = {"function", "custom", "parameters", "input_schema"}
# Fields of a request that switch on a provider's own search, connectors or code execution.
_PROVIDER_TOOL_FIELDS = (
    *("web_search_options", "search_parameters", "enable_search", "plugins", "mcp_servers"),
    *("container", "data_sources"),
)
# Anthropic defines these tools, but the caller runs them.
_RUN_BY_CALLER = ("function", "custom", "bash_", "text_editor_", "computer_", "memory_")
_IS_A_FUNCTION = re.compile("function_?declarations|toolSpec|cachePoint", re.I)


def tool_fields(
    tools: object = None, tool_choice: object = None, parallel_tool_calls: object = None
) -> dict[str, Any]:
    """Checked, and as OpenAI's chat route takes them. They may be in Anthropic's or Responses'."""
    listed = [*map(_tool, checks.items("`tools`", () if tools is None else tools))]
    choice = None if tool_choice is None else _choice(tool_choice)
    if not listed:
        if choice not in (None, "auto", "none"):
            raise InputError("`tool_choice` asks for a call, and there are no `tools`")
        return {}
    if parallel_tool_calls is not None:
        checks.flag("`parallel_tool_calls`", parallel_tool_calls)
    values = zip(TOOL_FIELDS, (listed, choice, parallel_tool_calls), strict=True)
    try:
        return dict(json.loads(json.dumps({name: v for name, v in values if v is not None})))
    except (TypeError, ValueError, RecursionError):
        checks.refuse("`tools`", "made of JSON values", tools)


def tools_among(fields: Mapping[str, Any], *, marked: bool = False) -> dict[str, Any]:
    """Return the tools that a row offers, with their cache marks only if `marked`.

    A row's `tools` may also be a count or a list of names, which only passes through.
    """
    tools = fields.get("tools")
    if not isinstance(tools, list | tuple) or not any(map(_defines_a_tool, tools)):
        return {}
    offered = tool_fields(*map(fields.get, TOOL_FIELDS))
    return offered if marked else without_marks(offered)


def without_marks(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request's fields with no `cache_control` on its tools."""
    tools = [{n: v for n, v in t.items() if n != "cache_control"} for t in fields.get("tools", ())]
    return dict(fields) | ({"tools": tools} if tools else {})


def provider_tool_in(request: Mapping[str, Any]) -> str | None:
    """Name a tool that the provider would run itself for this request, or return None."""
    for name in _PROVIDER_TOOL_FIELDS:
        if request.get(name) or request.get(name) == {}:
            return name
    tools = request.get("tools")
    for given in tools if isinstance(tools, list | tuple) else ():
        tool = None if isinstance(given, type) else plain(given)
        if not isinstance(tool, Mapping):
            continue
        if "type" in tool and not str(tool["type"]).startswith(_RUN_BY_CALLER):
            return str(tool["type"])
        if not tool.keys() & {"type", "name", *_SIGNS_OF_A_TOOL}:  # Gemini names a tool by its key
            own = (n for n, v in tool.items() if v is not None and not _IS_A_FUNCTION.match(n))
            if found := next(own, None):
                return str(found)
    nested = (request.get(name) for name in ("extra_body", "model_kwargs"))
    return next(filter(None, (provider_tool_in(n) for n in nested if isinstance(n, Mapping))), None)


def require_no_provider_tool(request: Mapping[str, Any]) -> None:
    if name := provider_tool_in(request):
        raise InputError(
            f"the provider runs the tool {name[:60]!r} itself, and would run it again for every "
            "sample; leave it out, and give what it found as `context`"
        )


def _defines_a_tool(tool: object) -> bool:
    return isinstance(tool, Mapping) and (
        tool.get("type") == "function" or bool(tool.keys() & _SIGNS_OF_A_TOOL)
    )


def _tool(tool: Any) -> dict[str, Any]:
    if not isinstance(tool, Mapping):
        checks.refuse("each of `tools`", "an object, as OpenAI or Anthropic takes it", tool)
    if isinstance(tool.get("custom"), Mapping):
        return dict(tool)
    require_no_provider_tool({"tools": [tool]} if "type" in tool else {})
    if tool.get("type") not in (None, "function", "custom"):
        raise InputError(f"a tool of the type {tool['type']!r} cannot be offered; only functions")
    function = tool.get("function", tool)
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        checks.refuse("each of `tools`", "a function with a name", tool)
    spelled = {"parameters": function.get("input_schema"), **function}
    names = ("name", "description", "parameters", "strict")
    kept = {name: spelled[name] for name in names if spelled.get(name) is not None}
    mark = tool.get("cache_control") or function.get("cache_control")
    return {"type": "function", "function": kept} | ({"cache_control": mark} if mark else {})


def _choice(choice: Any) -> str | dict[str, Any]:
    if isinstance(choice, str):
        return _CHOICES[checks.one_of("tool_choice", choice, _CHOICES)]
    if not isinstance(choice, Mapping):
        checks.refuse("`tool_choice`", "auto, none, required or an object", choice)
    if isinstance(choice.get("name"), str):
        return {"type": "function", "function": {"name": choice["name"]}}
    return _CHOICES.get(str(choice.get("type"))) or dict(choice)
