"""Normal forms of code, in which versions that differ only in layout are equal.

The source is only parsed. Names that a caller can see stay: those at the top level, in a class,
and of parameters that are passed by keyword.
"""

import ast
import re
import threading
import warnings
from collections.abc import Iterator
from itertools import count

MAX_CHARACTERS = 100_000

_FILE = "<a sample>"
_PARSING = threading.Lock()  # before 3.12, `ast.parse` keeps its depth in state that threads share
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Documented = ast.Module | ast.ClassDef | _Function
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Named = _Function | ast.ExceptHandler | ast.MatchAs | ast.MatchStar
_READ_NAMES = {"locals", "vars", "eval", "exec", "dir"}

warnings.filterwarnings("ignore", module=_FILE)

BRACED = (
    *("c", "cpp", "c++", "cs", "csharp", "c#", "java", "js", "javascript", "jsx", "ts"),
    *("typescript", "tsx", "go", "golang", "rust", "rs", "php", "dart", "json"),
)

_STRING = r"""(?:"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\\n])*+'?|`[^`]*+`?)"""
_TOKEN = re.compile(
    rf"{_STRING}|(?://|#)[^\n]*+\n?"  # a comment or a directive ends with its line
    r"|(?<=[(=,]) ?/[^/\n]{1,200}+/|return[ \t]*+\n"  # a regular expression; a bare return
    r"|\w++|\+\+|--|&&|\|\||<<|->|=>|::|\*\*|[-+*/%&|^<>=!:]==?|\S",
    re.S,
)
_GAP = re.compile(rf"({_STRING})|(\s++)", re.S)


def tree_of(source: str) -> ast.Module | None:
    """Return the syntax tree of Python source, or None if the source is invalid or too long."""
    if len(source) > MAX_CHARACTERS:
        return None
    try:
        with _PARSING:
            return ast.parse(source, _FILE)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def python_form(source: str) -> str:
    """Return Python's normal form, or "" if the source is invalid or has only comments."""
    if (tree := tree_of(source)) is None:
        return ""
    nodes = list(ast.walk(tree))
    for node in nodes:
        _drop_notes(node)
    try:
        if not any(isinstance(node, ast.Name) and node.id in _READ_NAMES for node in nodes):
            _Numbering({n.arg for n in nodes if isinstance(n, ast.keyword)}).visit(tree, {})
        return ast.unparse(tree)
    except (RecursionError, ValueError):
        return ""


def spaced_form(source: str, language: str) -> str:
    """Return any code with its spacing made uniform.

    Outside the languages with braces, only blank lines and the width of a gap are ignored, since
    `rm -r a /b` is not `rm -r a/b`.
    """
    if language in BRACED:
        return " ".join(token.strip(" ") for token in _TOKEN.findall(source))
    indents = {_indent(gap) for _, gap in _GAP.findall(source) if "\n" in gap} | {0}
    levels = {indent: level for level, indent in enumerate(sorted(indents))}

    def narrowed(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        return "\n" + "  " * levels[_indent(found[2])] if "\n" in found[2] else " "

    return _GAP.sub(narrowed, source)


def _drop_notes(node: ast.AST) -> None:
    if isinstance(node, _Documented) and ast.get_docstring(node, clean=False) is not None:
        node.body = node.body[1:] or ([] if isinstance(node, ast.Module) else [ast.Pass()])
    if isinstance(node, _Function) and not node.decorator_list:  # a decorator may read hints
        node.returns = None
        for parameter in _parameters(node.args):
            parameter.annotation = None


def _parameters(arguments: ast.arguments) -> list[ast.arg]:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs]
    return [parameter for parameter in (*every, arguments.kwarg) if parameter]


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the node and all below it that can bind a name in its scope, in written order."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.comprehension):
            waiting += [*node.ifs, node.iter]
        elif not isinstance(node, _Function | ast.Lambda | ast.ClassDef):
            waiting += reversed(list(ast.iter_child_nodes(node)))


class _Numbering:
    """Numbers local names, except the `keywords` of calls. None among those stands for `**`."""

    def __init__(self, keywords: set[str | None]) -> None:
        self._keywords = keywords
        self._numbers = count(1)

    def visit(self, node: ast.AST, names: dict[str, str]) -> None:
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.Nonlocal):
            node.names = [names.get(name, name) for name in node.names]
        elif isinstance(node, _Named) and node.name:
            node.name = names.get(node.name, node.name)
        if isinstance(node, _Function | ast.Lambda):
            self._function(node, names)
        elif isinstance(node, _Comprehension):
            self._comprehension(node, names)
        else:
            for child in ast.iter_child_nodes(node):
                self.visit(child, names)

    def _function(self, node: _Function | ast.Lambda, outer: dict[str, str]) -> None:
        body = [node.body] if isinstance(node, ast.Lambda) else node.body
        inside = set(map(id, body))
        for child in ast.iter_child_nodes(node):
            if id(child) not in inside:  # defaults and decorators are read outside
                self.visit(child, outer)
        parameters = _parameters(node.args)
        bound, kept, shared = [p.arg for p in parameters], set[str](), set[str]()
        is_decorated = bool(getattr(node, "decorator_list", None))
        kept.update(p.arg for p in node.args.kwonlyargs)
        kept.update(n for n in bound if is_decorated or {n, None} & self._keywords)
        for item in (item for part in body for item in _in_scope(part)):
            if isinstance(item, ast.Name) and not isinstance(item.ctx, ast.Load):
                bound.append(item.id)
            elif isinstance(item, _Named) and item.name:
                bound.append(item.name)
            elif isinstance(item, ast.alias):
                kept.add(item.asname or item.name.partition(".")[0])
            elif isinstance(item, ast.MatchMapping) and item.rest:
                kept.add(item.rest)
            elif isinstance(item, ast.Global):
                kept.update(item.names)
            elif isinstance(item, ast.Nonlocal):
                shared.update(item.names)
        if any(isinstance(item, ast.ClassDef) for item in ast.walk(node)):
            kept.update(bound)  # a class's body binds attributes, which may share a local's name
        names = outer | self._numbered([n for n in bound if n not in kept and n not in shared])
        names |= {name: name for name in kept}
        for parameter in parameters:
            parameter.arg = names.get(parameter.arg, parameter.arg)
        for part in body:
            self.visit(part, names)

    def _comprehension(self, node: _Comprehension, outer: dict[str, str]) -> None:
        first = node.generators[0]
        self.visit(first.iter, outer)
        targets = [item for loop in node.generators for item in ast.walk(loop.target)]
        names = outer | self._numbered(
            [t.id for t in targets if isinstance(t, ast.Name) and isinstance(t.ctx, ast.Store)]
        )
        others = [child for child in ast.iter_child_nodes(node) if child is not first]
        for child in (first.target, *first.ifs, *others):
            self.visit(child, names)

    def _numbered(self, names: list[str]) -> dict[str, str]:
        # No real name has a dollar sign, so none is captured.
        return {name: f"${next(self._numbers)}" for name in dict.fromkeys(names)}


def _indent(gap: str) -> int:
    return len(gap.rpartition("\n")[2].expandtabs(4))
