"""Taking inline Markdown, bullets and citations off a text."""

import re
import unicodedata

_MARKUP = re.compile(
    r"\[\^?(?:(?:doc|source|ref|passage)\w{0,5}[ :_]{0,2})?\d{1,3}(?:[,;–-] ?\d{1,3}){0,9}\]"
    r"(?:\([^()\s]{1,300}\))?|【[^【】]{0,20}†[^【】]{0,60}】|【\d{1,3}】"
    r"|\((?:sources?|see|quelle|fuente|doc(?:ument)?|passage)\b[^()]{0,80}\)"
    r"|\b(?:passage|document|source)s? \d{1,2}\b|(?<=\S\n)[ \t]{0,8}sources?:.*"
    r"|(?<=\n\n)sources?:.*|</?(?:b|i|em|strong|p|br|li|ul|ol)/?>"
    r"|(?<![\d*])\*{1,3}|\*{1,3}(?![\d*])|`|\b_{1,2}|_{1,2}\b",
    re.I,
)
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(([^()\s]{1,500})\)")
_BULLET = re.compile(r"(?:[-•+>]|#{1,6}|\d{1,2}[.)]|step \d{1,2}[:.]) +(?=\S)", re.I)
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d")
_SAME_SIGNS = str.maketrans("’‘−‑％＄￥٫٬", "''--%$¥.,", "\u200b\ufeff\u00ad")


def is_lead_in(sentence: str) -> bool:
    return sentence.rstrip("*_ ").endswith((":", "："))


def unmarked_lines(text: str) -> str:
    """Return the text's lines without markup and bullets. A link keeps its target."""
    text = _in_one_form(text)
    bare = _LINK.sub(r"\1 (\2)", _MARKUP.sub("", text))
    lines = (bare if any(map(str.isalnum, bare)) else text).splitlines()
    return "\n".join(_unlisted(line, len(lines)) for line in lines)


def unmarked(sentence: str) -> str:
    """Return the sentence on one line, without inline Markdown, link targets and citations."""
    bare = _LINK.sub(r"\1", _MARKUP.sub("", _in_one_form(sentence)))
    return " ".join(re.sub(r"\n[ \t>]*|\\(?=[|*_$])", lambda m: " " * ("\n" in m[0]), bare).split())


def _in_one_form(text: str) -> str:
    text = unicodedata.normalize("NFC", text).translate(_SAME_SIGNS)
    return _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)


def _unlisted(line: str, lines: int) -> str:
    """Return the line without its bullet. A lone "3. März" is no list."""
    line = " ".join(line.split())
    bullet = _BULLET.match(line)
    return line[bullet.end() :] if bullet and (lines > 1 or not line[0].isdigit()) else line
