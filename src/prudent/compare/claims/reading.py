"""What an NLI model makes of each claim beside the context's nearest sentences."""

from collections.abc import Sequence
from typing import NamedTuple

from prudent.compare.claims.cutting import Piece, language_of_claims
from prudent.compare.claims.documents import Documents, Line
from prudent.compare.claims.inference import Infer
from prudent.compare.claims.replies import Said, said_by
from prudent.compare.claims.signs import Sighting, sighting_of
from prudent.compare.meaning.base import CONTRADICTION, ENTAILMENT

MOST_FOREIGN_LINES = 200

_FEW_LINES = 12
_LOST = 0.35  # with less recall, words have not found the evidence
_CLEAR = 0.8


class Read(NamedTuple):
    """The two chances are 0 where there is no model, or no evidence for it to read."""

    said: Said
    sighting: Sighting
    entailment: float = 0
    contradiction: float = 0


def read(
    pieces: Sequence[Piece], documents: Documents, question: str, infer: Infer | None
) -> list[Read]:
    language = language_of_claims(pieces, question)
    claims = [said_by(piece, question, language) for piece in pieces]
    found = [Read(said, sighting_of(said, documents)) for said in claims]
    if infer is None:
        return found
    is_foreign = language != documents.language
    most = MOST_FOREIGN_LINES if is_foreign else _FEW_LINES
    every = [[line] for line in documents.lines] if len(documents.lines) <= most else []
    asked: list[tuple[int, list[Line]]] = []
    for place, (said, sighting, *_) in enumerate(found):
        if sighting.lines and _is_quoted(said, sighting.lines[0]):
            found[place] = Read(said, sighting, 1)
            continue
        asked += [(place, sighting.lines)] * bool(sighting.lines)
        if sighting.against is None and (is_foreign or sighting.recall < _LOST):
            asked += [(place, lines) for lines in every if lines != sighting.lines]
    pairs = [(" ".join(line.statement for line in own), claims[i].hypothesis) for i, own in asked]
    rows = infer(pairs, language == "en" and not is_foreign).tolist() if pairs else ()
    for (place, lines), row in zip(asked, rows, strict=True):
        said, sighting, best, _ = found[place]
        if lines is sighting.lines or row[ENTAILMENT] > max(best, _CLEAR):
            sighting = sighting._replace(lines=lines)
            found[place] = Read(said, sighting, row[ENTAILMENT], row[CONTRADICTION])
    return found


def _is_quoted(said: Said, line: Line) -> bool:
    return said.gist.text.rstrip(".") == line.statement.rstrip(".")
