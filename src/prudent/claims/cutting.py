"""Cutting Markdown into sentences, list items and cells, and telling which claim something."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from prudent.readers.protocol import Reader
from prudent.readers.wording import less_courtesy
from prudent.text import detect_language
from prudent.text.language import language_of_word
from prudent.text.markdown import Block, blocks_of
from prudent.text.markup import is_lead_in, unmarked
from prudent.text.sentences import sentence_texts, sentences_in
from prudent.text.words import rarity

_LABEL = re.compile(r"(\*\*|__)[^*_\n]{1,60}?(?:[:：.]\1|\1 ?[:：]|\1 [-–—])\s*")
_ONLY_BOLD = re.compile(r"(\*\*|__)[^*\n]{1,80}\1")
_SOURCES_TITLE = re.compile(
    r"[*_]*(?:sources?(?: used| cited| consulted)?|references?|citations?|bibliography|works cited"
    r"|quellen?|références|fuentes?|referencias|fontes?|referências|fonti|bronnen|источники"
    r"|参考(?:文献|资料|資料)|来源|出典|출처|स्रोत|المصادر|المراجع)[*_ :：]*",
    re.I,
)
_CITATION = re.compile(r"\[|https?://")
PRONOUN = re.compile(r"(?:He|She|It|They)\b(?!'| is (?:\w+ )?(?:to|that)\b)|(His|Her|Its|Their)\b")
_NAME = r"[^\W\d_a-z][\w.'-]*"
_REFERS_BACK = re.compile(r"^(?:Its?|They|Their)\b|\b(?:s?he|his|her)\b", re.I)
_SUBJECT = re.compile(rf"((?:{_NAME} (?:(?:of|the|van|de|von) )*){{0,4}}{_NAME})(?:,| \(| [a-z])")
_CLAUSE = re.compile(r".*(?:[;；]\s*|\.\s+)|.*[,，、]\s*|.*\s", re.S)
_TICKS = dict.fromkeys("✓✔✅", "yes") | dict.fromkeys("✗✘❌", "no")
_LONGEST_SENTENCE = 600  # characters
_NAME_RARITY = 2.3
_OPENER = 1.2  # the rarity under which a word only opens its sentence
_FRAGMENT_WORDS = 4


@dataclass(frozen=True, eq=False)
class Piece:
    """A sentence, or a table's cell.

    Attributes:
        statement: What the piece says, in plain words, or "" if it claims nothing.
        subject: The piece's named subject, or the one that its leading pronoun stands for.
        scope: The heading, lead-in or parent item that the piece stands under.
        label: How many of the first characters are a label, such as "**Power:** ".
    """

    start: int
    end: int
    statement: str
    subject: str = ""
    scope: str = ""
    label: int = 0
    block: Block | None = field(default=None, repr=False)

    @property
    def is_cell(self) -> bool:
        return self.block is not None and self.block.kind == "cell"

    @property
    def standalone(self) -> str:
        """The statement, with a leading pronoun replaced by the subject."""
        pronoun = PRONOUN.match(self.statement) if self.subject else None
        if pronoun is None:
            return self.statement
        return self.subject + "'s" * bool(pronoun[1]) + self.statement[pronoun.end() :]


def pieces_of(text: str, reader: Reader, root: Block | None = None) -> list[Piece]:
    """Return a response's pieces in order. A piece that states no fact has an empty statement."""
    sentences = dict(_cut(text, root or blocks_of(text), with_code=False))
    asked = [piece for piece, sentence in sentences.items() if sentence]
    chances = reader.states_fact([sentences[piece] for piece in asked])
    stating = {piece for piece, chance in zip(asked, chances, strict=True) if chance > 0.5}
    pieces = list(sentences)
    stating -= _listed_sources(text, pieces, stating)
    for place, piece in enumerate(pieces):
        if piece in stating and not _labels_a_list(piece.statement, piece):
            pieces[place] = replace(piece, statement=piece.statement or sentences[piece])
        elif not piece.is_cell:
            pieces[place] = replace(piece, statement="", subject="")
    return pieces


def source_pieces(text: str) -> list[Piece]:
    """Return the pieces of a context or a sample, where headings and code are evidence too."""
    return [piece for piece, _ in _cut(text, blocks_of(text), with_code=True) if piece.statement]


def language_of_claims(pieces: Sequence[Piece], question: str = "") -> str:
    return detect_language(" ".join(piece.statement for piece in pieces[:20]), question) or "en"


def is_heading(text: str, block: Block) -> bool:
    """Return whether a block is a heading, or a bold line that serves as one."""
    if block.kind != "paragraph" or len(block.lines) > 1:
        return block.kind == "heading"
    line, is_top = text[slice(*block.lines[0])], block.parent and block.parent.kind == "root"
    says_more = re.search(r"[.!。]|[:：] ?[^\s*_]|\d{2}", line)
    return bool(is_top and block.beside(1) and _ONLY_BOLD.fullmatch(line) and not says_more)


def subject_of(sentence: str) -> str:
    named = _SUBJECT.match(sentence[:120])
    return named[1] if named and _is_name(named[1]) else ""


def _cut(text: str, root: Block, *, with_code: bool) -> Iterator[tuple[Piece, str]]:
    """Yield each piece with its whole sentence in plain words, or "" for a heading or a cell."""
    heading = subject = ""
    for block in root.walk():
        if block.kind == "table":
            yield from ((cell, "") for cell in _cells(text, block, heading))
        elif is_heading(text, block):
            heading = _plain(text, block)
            subject = heading if _is_name(heading) else ""
            yield Piece(*_extent(block), heading, block=block), ""
        elif block.kind == "paragraph" or (with_code and block.kind in ("fence", "code_block")):
            scope = _scope(text, block) or heading
            if not _REFERS_BACK.search(_plain(text, block)):  # so it is about something new
                subject = heading if _is_name(heading) else ""
            for start, end, label in _sentences(text, block):
                said = less_courtesy(sentence := unmarked(text[start:end]))
                subject = subject_of(said) or subject
                own = subject if said.startswith(subject) or PRONOUN.match(said) else ""
                yield Piece(start, end, said, own, scope, label, block), sentence


def _sentences(text: str, block: Block) -> Iterator[tuple[int, int, int]]:
    """Yield each sentence's start, end and length of label. "**Fast.**" joins the next one."""
    lines = block.lines or [
        m.span() for m in re.compile(r"\S.*").finditer(text, block.start, block.end)
    ]
    waiting: tuple[int, int] | None = None
    for start, end in (
        part for span in sentences_in(text, lines) for part in _bounded(text, *span)
    ):
        if waiting and "\n" in text[waiting[1] : start]:
            yield *waiting, 0
        elif waiting:
            start = waiting[0]
        label = _LABEL.match(text, start, end)
        waiting = (start, end) if label and label.end() == end else None
        if not waiting:
            yield start, end, label.end() - start if label else 0
    if waiting:
        yield *waiting, 0


def _bounded(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut a long sentence at its clauses, so that every piece fits an NLI model."""
    is_dense = len(text[start : start + 20].encode(errors="ignore")) > 40
    most = _LONGEST_SENTENCE // 3 if is_dense else _LONGEST_SENTENCE
    while end - start > most:
        clause = _CLAUSE.match(text, start + most // 4, start + most)
        cut = clause.end() if clause else start + most
        if piece := text[start:cut].rstrip():
            yield start, start + len(piece)
        start = cut
    if text[start:end].strip():
        yield start, end


def _listed_sources(text: str, pieces: Sequence[Piece], stating: set[Piece]) -> set[Piece]:
    """Return the entries of a list of sources that follows a response's last claim."""
    titles = (p for p in reversed(pieces) if _SOURCES_TITLE.fullmatch(text, p.start, p.end))
    if (title := next(titles, None)) is None or title.block is None:
        return set()
    entries = {piece for piece in stating if piece.start > title.start}
    listing = title.block.beside(1)
    in_list = {*listing.walk()} if listing and listing.kind == "list" else set()
    is_closing = all(
        block in in_list or block is title.block or (block and _CITATION.match(text, block.start))
        for block in (entry.block for entry in entries)
    )
    return entries if is_closing and entries != stating else set()


def _labels_a_list(sentence: str, piece: Piece) -> bool:
    """Return whether a sentence is only the short title of a list item that has more below."""
    block = piece.block
    if not (block and (item := block.parent) and item.kind == "item" and item.children[1:]):
        return False
    bare = sentence.rstrip("\"')]”’»」』） ")
    is_label = len(bare.split()) <= _FRAGMENT_WORDS and not re.search(r"[\d.:。]", bare)
    return is_label and block.place == 0 and piece.end == _extent(block)[1]


def _extent(block: Block) -> tuple[int, int]:
    return (block.lines[0][0], block.lines[-1][1]) if block.lines else (block.start, block.end)


def _plain(text: str, block: Block) -> str:
    return unmarked(text[slice(*_extent(block))][:300]).rstrip(":：")


def _scope(text: str, paragraph: Block) -> str:
    """Return the parent item or the lead-in above a list's item, or "" for any other paragraph."""
    item = paragraph.parent
    before = item.parent.beside(-1) if item and item.kind == "item" and item.parent else None
    if before is None or before.kind != "paragraph":
        return ""
    start, end = _extent(before)
    if before.parent and before.parent.kind == "item":
        return _plain(text, before)[:80]
    last = ["", *sentence_texts(text[max(start, end - 160) : end])][-1]
    return unmarked(last).rstrip(":：") if is_lead_in(last) else ""


def _cells(text: str, table: Block, heading: str) -> Iterator[Piece]:
    """Yield a table's cells. The first column only names the rows, unless it is the only one."""
    heads, *rows = ([_plain(text, cell) for cell in row.children] for row in table.children)
    naming = 1 + (
        len(heads) > 2
        and all(row[0].rstrip(".").isdigit() and len(row[0]) < 4 for row in rows)
        and heads[0].lower() in ("#", "no", "no.", "rank", "")
    )
    for row, said in zip(table.children[1:], rows, strict=True):
        for column in range(naming if len(heads) > 1 else 0, len(heads)):
            cell = row.children[column]
            if any(map(str.isalnum, said[column])) or said[column] in _TICKS:
                value = _TICKS.get(said[column]) or unmarked(text[slice(*_extent(cell))])
                name = said[naming - 1] if column else ""
                statement = f"{name} {heads[column]}: {value}".lstrip(" :")
                yield Piece(*_extent(cell), statement, name, heading, block=cell)


def _is_name(words: str) -> bool:
    """Return whether words are a name. A lone word must be rare, as any can start a sentence."""
    first, *rest = words.split() or [""]
    if not first[:1].isupper() or len(rest) > 4 or first.endswith(("ly", "ing", "ed")) * (not rest):
        return False
    if rest:
        is_opener = first != "The" and rarity(first.lower(), "en") < _OPENER
        return rest[-1][0].isupper() and not is_opener
    word = first.lower()
    return rarity(word, "en") >= _NAME_RARITY and rarity(word, language_of_word(word)) > _OPENER
