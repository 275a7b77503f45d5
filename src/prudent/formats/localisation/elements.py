"""Parsing XML into elements that know their byte offsets. No entity or DTD is followed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import escape

from prudent.formats.localisation.units import Edit, Source, source_of
from prudent.formats.opening import File

# If this matches bytes, they are not the UTF-16 that an earlier program declared.
_DECLARATION = rb"""\A<\?xml[^>]{0,100}?encoding\s*=\s*["'](?!(?i:utf-16))([\w.:-]{1,40})"""
_TAG = re.compile(rb"""<(?:[^>"']+|"[^"]*"|'[^']*')*+>""")
_ATTRIBUTE = re.compile(rb"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_ROOT = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\])?\s*>)*+<(?:\w+:)?(\w+)", re.S
)
_DEEPEST = 100


@dataclass(eq=False)
class Element:
    """An element, which spans `start` to `end`. Its start tag ends at `opened`."""

    prefix: str
    name: str
    attributes: dict[str, str]
    line: int
    start: int
    opened: int
    end: int = 0
    content: list["Element | str"] = field(default_factory=list)

    def children(self, *names: str) -> list["Element"]:
        """Return the children in this element's namespace that have these names, or all."""
        own = (item for item in self.content if isinstance(item, Element))
        return [e for e in own if e.prefix == self.prefix and (not names or e.name in names)]

    def child(self, *names: str) -> "Element | None":
        return next(iter(self.children(*names)), None)

    def descendants(self, *names: str) -> Iterator["Element"]:
        for child in self.children():
            yield from [child] if child.name in names else child.descendants(*names)

    def everything(self) -> Iterator["Element"]:
        """Yield all the elements within this one, in any namespace."""
        for item in self.content:
            if isinstance(item, Element):
                yield item
                yield from item.everything()

    def key_of(self, name: str) -> str:
        """Return an attribute's name with whatever prefix it has here, as in mq:status."""
        return next((key for key in self.attributes if key.endswith(f":{name}")), name)

    def get(self, name: str) -> str:
        return self.attributes.get(self.key_of(name), "")

    @property
    def text(self) -> str:
        return "".join(item if isinstance(item, str) else item.text for item in self.content)

    @property
    def language(self) -> str | None:
        return self.attributes.get("xml:lang") or self.attributes.get("lang")


def root_name(file: File) -> str | None:
    if not file.head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        return None
    found = _ROOT.match(file.opening_text[:10_000])
    return found[1].lower() if found else None


def parse(file: File, encoding: str | None, *roots: str) -> tuple[Source, Element]:
    source = source_of(file, encoding, _DECLARATION)
    parser = expat.ParserCreate("utf-8")
    top = Element("", "", {}, 0, 0, 0)
    opened = [top]

    def tag_end() -> int:
        return _TAG.match(source.data, parser.CurrentByteIndex).end()  # type: ignore[union-attr]

    def start(name: str, attributes: dict[str, str]) -> None:
        line, (prefix, colon, local) = parser.CurrentLineNumber, name.rpartition(":")
        if len(opened) > _DEEPEST:
            raise file.error(f"the XML is nested more than {_DEEPEST} levels deep", line)
        element = Element(
            prefix + colon, local, attributes, line, parser.CurrentByteIndex, tag_end()
        )
        opened[-1].content.append(element)
        opened.append(element)

    def end(_: str) -> None:
        element = opened.pop()
        is_void = source.data[element.opened - 2 : element.opened] == b"/>"
        element.end = element.opened if is_void else tag_end()

    def refuse(name: str, *_: object) -> None:
        raise file.error(
            f"the XML has an entity of its own, '{name}', which could expand without end or read "
            "another file; export it without entities",
            parser.CurrentLineNumber,
        )

    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: opened[-1].content.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(source.data, True)
    except expat.ExpatError as error:
        cause = f"not well-formed XML: {expat.ErrorString(error.code)} at column {error.offset + 1}"
        raise file.error(cause, error.lineno) from error
    [root] = (item for item in top.content if isinstance(item, Element))
    if root.name.lower() not in roots:
        raise file.error(f"it opens with <{root.name}>, not <{roots[0]}>", root.line)
    return source, root


def with_attributes(source: Source, element: Element, **values: str) -> Iterator[Edit]:
    tag = _ATTRIBUTE.finditer(source.data, element.start, element.opened)
    spans = {found[1].decode(): found.span(2) for found in tag}
    named = element.start + len(f"<{element.prefix}{element.name}".encode())
    last = max((end for _, end in spans.values()), default=named)
    for name, value in values.items():
        if name in spans:
            yield Edit(spans[name][0] + 1, spans[name][1] - 1, value)
        else:
            yield Edit(last, last, f' {name}="{value}"')


def written(like: Element, name: str, attributes: str, text: str) -> str:
    """Return the XML of a new element in the namespace of `like`."""
    return f"<{like.prefix}{name}{attributes}>{escape(text)}</{like.prefix}{name}>"


def after(source: Source, element: Element, added: Sequence[str]) -> Edit:
    indent = _indent(source, element)
    return Edit(element.end, element.end, "".join(indent + text for text in added))


def before(source: Source, element: Element, added: Sequence[str]) -> Edit:
    at, indent = element.start - len(_indent(source, element)), _indent(source, element)
    return Edit(at, at, "".join(indent + text for text in added))


def removed(source: Source, element: Element) -> Edit:
    return Edit(element.start - len(_indent(source, element)), element.end, "")


def _indent(source: Source, element: Element) -> str:
    """Return the line break and spaces before an element, if it begins a line."""
    found = re.search(rb"\r?\n[ \t]*\Z", source.data[max(0, element.start - 200) : element.start])
    return found[0].decode() if found else ""
