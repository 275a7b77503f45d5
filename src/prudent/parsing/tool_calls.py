"""Parsing replies that call tools, in a message's own field or in any model's notation.

A call is a JSON object, a Python call, or a name with its arguments. Tags say where it starts.
"""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from prudent.beliefs.belief import Prompt
from prudent.beliefs.replies import ToolCall
from prudent.core.stats import digest
from prudent.parsing import code
from prudent.parsing.protocol import Parsed
from prudent.parsing.question import last_turn
from prudent.text import json_values
from prudent.text.code import tree_of
from prudent.text.markdown import fences_in

MAX_CALLS = 128

_NS = r"(?:\w++:|｜DSML｜)?"  # an XML namespace
_TOOL = r"[\w.-]++"
_OPENER = (
    rf"<{_NS}(?:(?!end_)[a-z]++_)?(?:tool|function)_?calls?>|<\|tool_call(?:_start)?\|?>"
    r"|\[TOOL_CALLS\]"
    r"|<\|(?:python_tag|python_start|start_action|action_start\|> ?<\|plugin)\|>"
    r"|^functools(?=\[)|^```tool_(?:code|call)\n"
)
# Each of these names its tool, so it needs no opener.
_HEADS = (
    rf"<function=({_TOOL})>",  # Llama, Qwen-Coder
    # MiniMax and DeepSeek's DSML. Other XML has an <invoke> too.
    rf"<{_NS}invoke name=[\"']?({_TOOL})[\"']?>(?=\s*+(?:</?{_NS}(?:parameter|invoke)|\Z))",
    rf"<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?({_TOOL})(?:<｜tool▁sep｜>)?",  # DeepSeek
    # Kimi
    rf"<\|tool_call_begin\|> ?(?:functions\.)?({_TOOL}):\d++ ?<\|tool_call_argument_begin\|>",
    rf"commentary to=functions\.({_TOOL})[^{{\n]{{0,60}}(?=\{{)",  # gpt-oss
)
_FENCE = r"\s*+(?:```(?:json|python)?\s*+)?"
# A tag counts only with a call after it, and not in backticks: prose may mention one.
_START = re.compile(
    rf"(?<!`)(?:(?:{'|'.join(_HEADS)}){_FENCE}|(?:{_OPENER}){_FENCE}"
    rf"(?:(?=[{{\[]|{_TOOL}\(|<function=|<{_NS}invoke |\Z)"
    rf"|call:(?P<gemma>[\w.:-]++)(?=\{{)"
    rf"|({_TOOL})(?:\[CALL_ID\]\w++)?(?:\[ARGS\]|\s*+(?=\{{|<arg_key>|</tool_call>))\s*+))",
    re.I | re.M,
)
# With no tag, calls are a list on a line of its own, or one plain call that is the whole reply.
_BARE_CALLS = re.compile(
    rf"^\[(?=\s*+{_TOOL}\(\s*+(?:\w++\s*+=|\)))|\A[a-z]\w{{3,}}+\((?=\w++=[^\n]*\)\s*\Z)", re.M
)
_PYTHON_CALL = re.compile(rf"\[?\s*+{_TOOL}\(")
_NEXT_CALL = re.compile(rf"[\s;,]*+(?=\{{|{_TOOL}\()")
_LEFT_OVER = re.compile(r"\s*+[}\]]")
_LINE_END = re.compile(r"[ \t]*+(?:\r?\n|\Z|<\|)")
_ARGUMENT = re.compile(
    rf"(?:<{_NS}parameter(?:=| name=)[\"']?(?P<name>[^>\"'\n]++)[\"']?(?P<attributes>[^>\n]*+)>"
    r"|<arg_key>(?P<key>[^<\n]++)</arg_key>\s*+<arg_value>)"
    rf"(?P<value>.*?)</{_NS}(?:parameter|arg_value)>\s*+",
    re.S,
)
_CLOSER = re.compile(rf"</{_NS}(?:function|invoke|tool_call)>")
_PYTHON_TOKEN = re.compile(r"""("{3}|'{3}|["'])(?:\\.|(?!\1).)*+\1?|[()\[\]]""", re.S)
_GEMMA_END = re.compile(r"<end_function_call>|<tool_call\|>|\Z")
_GEMMA_TOKEN = re.compile(
    r'(<escape>|<\|"\|>)(.*?)\1|"(?:\\.|[^"\\])*+"|([^\s"<:,{}\[\]]++):?', re.S
)
_JSON_NAMES = {"true": True, "false": False, "null": None}

KIND = "tool-calls"

_NAME = re.compile(r"[^(\n]{1,256}")
_ABOUT_CODE = re.compile(r"```|\b(?:python|repr)\b", re.I)
_ABOUT_TOOLS = re.compile(r"\btools?\b|\bfunction[ _-]call", re.I)


def fits(prompt: Prompt | None, texts: Sequence[Parsed]) -> bool:
    """Return whether any text calls a tool. One is enough, as replies in words stay its rivals.

    A Python list of calls with no tag around it is code if the user's turn is about code.
    """
    turn = last_turn(prompt)
    is_about_code = code.is_asked_for(turn) or _ABOUT_CODE.search(turn)
    is_code = is_about_code and not _ABOUT_TOOLS.search(turn)
    return any(calls_tools(text, untagged=not is_code) for text in texts)


def calls_tools(text: Parsed, *, untagged: bool = True) -> bool:
    """Return whether the reply tries to call a tool, even if the call is broken."""
    if text.sample.refusal is not None:
        return False
    if text.sample.tool_calls or _first_start(text.shown):
        return True
    try:
        return untagged and bool(_bare_calls(text.shown))
    except ValueError:
        return text.sample.is_cut_off


def parse(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Make each `answer` the reply's calls. A reply in words stays as it is, as a rival answer."""
    known: dict[object, dict[str, Any]] = {}

    def read(text: Parsed) -> Parsed:
        key = text.shown, text.sample.is_cut_off, *(call[:2] for call in text.sample.tool_calls)
        if key not in known:
            known[key] = _read(text)
        return replace(text, **known[key])

    return [read(text) if calls_tools(text) else text for text in texts]


def openai_calls(text: Parsed) -> list[dict[str, Any]]:
    """Return a reply's calls in OpenAI's form, each with an id, or [] if one is broken."""
    calls = _calls(text) if arguments_by_tool(text) else []
    return [
        call._replace(id=call.id or f"call_{digest(str(i), *call[:2])}").for_openai()
        for i, call in enumerate(calls)
    ]


def arguments_by_tool(text: Parsed) -> dict[str, list[Any]]:
    """Return the parsed arguments of each tool's calls, or {} if a call is broken."""
    by_tool: dict[str, list[Any]] = {}
    try:
        for call in _calls(text):
            arguments = json_values.load(call.arguments)
            if not (_NAME.fullmatch(call.name) and isinstance(arguments, dict)):
                return {}
            by_tool.setdefault(json_values.nfc(call.name), []).append(arguments)
    except ValueError:
        return {}
    return by_tool


def _read(text: Parsed) -> dict[str, Any]:
    by_tool = {
        name: sorted(calls, key=json_values.canonical)
        for name, calls in sorted(arguments_by_tool(text).items())
    }
    answer = "\n".join(
        f"{name}({json_values.canonical(call)})"
        for name, calls in by_tool.items()
        for call in calls
    )
    fields, shown = json_values.flatten(by_tool) if by_tool else {}, text.shown
    if by_tool and text.sample.tool_calls:
        calls = [{"name": c.name, "arguments": json_values.load(c.arguments)} for c in _calls(text)]
        shown = json_values.written(calls)
    # "I don't know, so I will look it up" beside a call declines nothing.
    return {"shown": shown, "answer": answer, "kind": KIND, "fields": fields, "refusal": None}


def _calls(text: Parsed) -> list[ToolCall]:
    """Return a reply's calls. Raises `ValueError` if one is broken or the reply is cut off."""
    if text.sample.is_cut_off or text.sample.refusal is not None:
        raise ValueError("the reply is not whole")
    calls = list(text.sample.tool_calls) or _written_calls(text.shown)
    if len(calls) > MAX_CALLS:
        raise ValueError("too many calls")
    return [call._replace(arguments=call.arguments.strip() or "{}") for call in calls]


def _written_calls(text: str) -> list[ToolCall]:
    """Return the calls in the text. Raises `ValueError` if one of them is broken."""
    calls: list[ToolCall] = []
    start = _first_start(text)
    if start is None:
        return _bare_calls(text)
    while start and len(calls) <= MAX_CALLS:
        end = start.end()
        if name := next(filter(None, start.groups()), None):
            arguments, end = (_gemma_arguments if start["gemma"] else _arguments)(text, end)
            calls.append(ToolCall(name, arguments))
        elif not text.startswith("<", end):
            more, end = _calls_at(text, end)
            calls += more
            while len(calls) <= MAX_CALLS and (following := _NEXT_CALL.match(text, end)):
                more, end = _calls_at(text, following.end())
                calls += more
        if _LEFT_OVER.match(text, end):
            raise ValueError("a call was closed too early")
        start = _START.search(text, end)
        if "<tool_call>" in text[end : start.start() if start else None]:
            raise ValueError("a call is in no known form")
    return calls


def _first_start(text: str) -> re.Match[str] | None:
    """Return the first call's tag. A call in a fence is an example, unless that opens the text."""
    start = _START.search(text)
    before = text[: start.start()].strip() if start else ""
    is_fenced = any(not fence.is_closed for fence in fences_in(f"{before}\n"))
    opens_reply = before.startswith("```") and len(before) < 16
    return None if is_fenced and not opens_reply else start


def _bare_calls(text: str) -> list[ToolCall]:
    """Return the Python calls that stand on lines of their own, with no tag."""
    calls: list[ToolCall] = []
    end = 0
    while len(calls) <= MAX_CALLS and (start := _BARE_CALLS.search(text, end)):
        if "```" in text[end : start.start()]:
            return []
        more, end = _python_calls(text, start.start())
        if not _LINE_END.match(text, end):
            return []
        calls += more
    return calls


def _calls_at(text: str, start: int) -> tuple[list[ToolCall], int]:
    """Return the call or list of calls at `start`, in Python or JSON, and where it ends."""
    if _PYTHON_CALL.match(text, start):
        return _python_calls(text, start)
    value, end = json_values.decode(text, start)
    return [*map(_json_call, value if isinstance(value, list) else [value])], end


def _json_call(value: Any) -> ToolCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    name = value.get("name", value.get("tool_name")) if isinstance(value, dict) else None
    if not isinstance(name, str):
        raise ValueError("a call has no name")
    keys = [key for key in ("arguments", "parameters", "args", "input") if key in value]
    if not keys and value.keys() - {"name", "id", "type"}:
        raise ValueError("a call's arguments are under no known key")
    arguments: Any = value[keys[0]] if keys else {}
    return ToolCall(
        name, arguments if isinstance(arguments, str) else json_values.written(arguments)
    )


def _python_calls(text: str, start: int) -> tuple[list[ToolCall], int]:
    """Return the Python calls at `start`, and their end. Nothing is run."""
    depth, end = 0, start
    for token in _PYTHON_TOKEN.finditer(text, start):
        depth += (token[0] in "([") - (token[0] in ")]")
        if not depth:
            end = token.end()
            break
    match tree_of(text[start:end]):
        case ast.Module([ast.Expr(ast.List(nodes))]):
            return [*map(_python_call, nodes)], end
        case ast.Module([ast.Expr(node)]):
            return [_python_call(node)], end
    raise ValueError("a call is not valid Python")


class _JsonNames(ast.NodeTransformer):
    """Models mix JSON's true, false and null into Python."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_NAMES[node.id]) if node.id in _JSON_NAMES else node


def _python_call(node: ast.expr) -> ToolCall:
    if not isinstance(node, ast.Call) or node.args:
        raise ValueError("a call's arguments have no names")
    try:
        name = ast.unparse(node.func).removesuffix(".call")  # Llama's own tools end so
        given = {k.arg: ast.literal_eval(_JsonNames().visit(k.value)) for k in node.keywords}
        if None in given or len(given) < len(node.keywords):
            raise ValueError("an argument is unpacked or repeated")
        return ToolCall(name, json.dumps(given, ensure_ascii=False, allow_nan=False))
    except (TypeError, RecursionError) as error:
        raise ValueError("an argument is no JSON value") from error


def _arguments(text: str, start: int) -> tuple[str, int]:
    """Read a JSON object, or a tag for each argument, whose value is JSON or bare text."""
    if text.startswith("{", start):
        end = json_values.decode(text, start)[1]
        return text[start:end], end
    arguments = {}
    while argument := _ARGUMENT.match(text, start):
        bare = argument["value"].removeprefix("\n").removesuffix("\n")
        value = bare
        if 'string="true"' not in (argument["attributes"] or ""):
            with suppress(ValueError):
                value = json_values.load(bare)
        arguments[argument["name"] or argument["key"]], start = value, argument.end()
    if not _CLOSER.match(text, start):
        raise ValueError("a call is not closed")
    return json_values.written(arguments), start


def _gemma_arguments(text: str, start: int) -> tuple[str, int]:
    """Gemma writes JSON with bare keys, and with a token of its own for the quotation mark."""

    def as_json(token: re.Match[str]) -> str:
        if token[1]:
            return json_values.written(token[2])
        is_key = token[3] and token[0] != token[3]
        return f"{json_values.written(token[3])}:" if is_key else token[0]

    end = next(_GEMMA_END.finditer(text, start)).start()
    return json_values.written(json_values.load(_GEMMA_TOKEN.sub(as_json, text[start:end]))), end
