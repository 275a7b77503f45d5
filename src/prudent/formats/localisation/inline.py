"""The text of an XLIFF segment as it was last edited, with its inline codes written as tags."""

import html
import re
import sys

from prudent.formats.localisation.elements import Element

# A start and an end are the same code as the one element that would hold the text between them.
_STARTS = {"g": "g", "bx": "g", "bpt": "g", "pc": "pc", "sc": "pc"}
_ENDS = {"ex": "g", "ept": "g", "ec": "pc"}
_VOID = ("x", "ph", "it")
_PLACEHOLDER = re.compile(r"[$%]?\{\{?[\w.]{1,60}\}\}?|%[\w().@$#+-]{1,40}")
_TAG_NAME = re.compile(r"<([A-Za-z][\w:-]{0,40})")
_MOST_SHOWN = 200  # characters of a code or of protected text


def texts_of(unit: Element, src: Element, mt: Element | None) -> tuple[str, str, str | None]:
    """Return the source, the translation, and what is wrong with the order of its codes."""
    source = _Reading(unit)
    original = source.text_of(src)
    target = _Reading(unit, source)
    translation = target.text_of(mt) if mt else ""
    for text, tag in source.protected.items():
        if tag not in translation:  # it may be kept without its mark
            alone = rf"(?<![A-Za-z]){re.escape(text)}(?![A-Za-z]|[^<>]*>)"
            translation = re.sub(alone, tag.replace("\\", r"\\"), translation)
    early = min(target.reversed - source.reversed, default=None)
    return original, translation, early and f"the code “{early}” ends before it starts"


class _Reading:
    """Reads one side. The translation's takes from the source's what its own codes leave unsaid."""

    def __init__(self, unit: Element, source: "_Reading | None" = None) -> None:
        self._data, self._source = unit.child("originalData"), source
        self._ended: set[str] = set()
        self._copies: set[str] = set()
        self.codes: dict[str, str] = {}
        self.protected: dict[str, str] = {}
        self.reversed: set[str] = set()

    def text_of(self, parent: Element) -> str:
        return "".join(i if isinstance(i, str) else self._written(i) for i in parent.content)

    def _written(self, item: Element) -> str:
        if item.get("mtype") == "x-sdl-deleted" or item.get("tctype") == "del":
            return ""
        if item.name in (*_STARTS, *_ENDS, *_VOID):
            return self._code(item)
        if item.name == "cp":
            return _character(item.get("hex"))
        text = self.text_of(item)
        if (item.get("translate") == "no" or item.get("mtype") == "protected") and text.strip():
            tag = f'<mrk text="{html.escape(text.strip()[:_MOST_SHOWN])}"/>'
            if self._source is None or text.strip() in self._source.protected:
                return text.replace(text.strip(), self.protected.setdefault(text.strip(), tag))
        return text

    def _code(self, item: Element) -> str:
        pair = item.get("startRef") or item.get("rid") or item.get("id")
        own = item.get("id") or pair
        holds_text = item.name in ("g", "pc")
        subs = (f"<sub>{self.text_of(sub)}</sub>" for sub in item.children("sub"))
        within = self.text_of(item) if holds_text else "".join(subs)
        if self._source and own not in self._source.codes and item.get("copyOf"):
            self._copies.add(pair)
        if pair in self._copies:  # the format lets a translator add these
            return within
        if item.name in _ENDS:
            self._ended.add(pair)
            return f"{within}</{_ENDS[item.name]}>"
        if item.name in _STARTS and not holds_text and pair in self._ended:
            self.reversed.add(pair)
        inherited = self._source.codes.get(own, "") if self._source else ""
        code = self.codes[own] = self._native(item) or inherited
        said = f'id="{html.escape(own)}"' + f' code="{html.escape(code)}"' * bool(code)
        if item.name in _VOID:
            return f"<{item.name} {said}/>{within}"
        return f"<{_STARTS[item.name]} {said}>{within}" + f"</{item.name}>" * holds_text

    def _native(self, item: Element) -> str:
        """Return what a code stands for. Of a tag only the name is sure to be kept."""
        name = item.get("dataRef") or item.get("dataRefStart")
        held = self._data.children("data") if self._data else []
        data = next((other.text for other in held if other.get("id") == name), "")
        text = data or ("" if item.name in ("g", "pc") else item.text)
        if _PLACEHOLDER.fullmatch(text):
            return text
        tag = _TAG_NAME.match(text)
        return tag[1].lower() if tag else data[:_MOST_SHOWN]


def _character(code: str) -> str:
    try:
        return chr(min(int(code, 16), sys.maxunicode)).encode(errors="replace").decode()
    except ValueError:
        return "\ufffd"
