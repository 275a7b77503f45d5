"""Code in any language, less the white space that cannot matter."""

import re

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


def spaced_form(source: str, language: str) -> str:
    """Outside the languages with braces, a gap, a line's end and indentation can all matter.

    `rm -r a /b` is not `rm -r a/b`, so there only the width of a gap, and blank lines, do not.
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


def _indent(gap: str) -> int:
    return len(gap.rpartition("\n")[2].expandtabs(4))
