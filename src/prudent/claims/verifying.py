"""Putting claims to a reader that takes whole documents and gives the final verdict itself."""

from collections.abc import Sequence

from prudent.claims.cutting import Piece
from prudent.claims.documents import Documents, Line
from prudent.readers.protocol import ClaimVerdict, Reader
from prudent.text.normalise import words_of


def verified(
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> list[ClaimVerdict]:
    """Return the reader's finding on each claim, with the sentence or field that it quotes."""
    claims = [f"{p.scope}: {p.standalone}" if p.scope else p.standalone for p in pieces]
    found = reader.verifies(documents.whole, question, claims)
    return [_placed(own, claim, documents) for own, claim in zip(found, claims, strict=True)]


def _placed(found: ClaimVerdict, claim: str, documents: Documents) -> ClaimVerdict:
    """Replace the evidence by the sentence or field of its document that it overlaps most."""
    name, quoted, claimed = found.passage, {*words_of(found.evidence or "")}, {*words_of(claim)}
    lines = [line for line in documents.lines if line.passage == name]
    if not lines and any(own.name == name and own.text[:1] in "{[" for own in documents.whole):
        # A field's path begins with the name of its JSON document, which is "" for the context.
        lines = [line for line in documents.lines if str(line.passage).startswith(str(name))]

    def fit(line: Line) -> tuple[float, int]:
        """Long evidence holds several lines whole, and then the claim's words decide."""
        words = {*words_of(line.statement)}
        shared = len(quoted & {*words, *words_of(line.text)})
        return min(1, shared / max(1, min(len(words), len(quoted)))), len(claimed & words)

    line = max(lines, key=fit, default=None) if quoted else None
    if line is None or not fit(line)[0]:
        return found._replace(passage=None) if name == "" else found
    return found._replace(passage=line.passage, evidence=line.text)
