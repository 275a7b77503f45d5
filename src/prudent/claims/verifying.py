"""Putting claims to a reader that takes whole documents and gives the final verdict itself."""

from collections.abc import Sequence

from prudent.claims.cutting import Piece
from prudent.claims.documents import Documents
from prudent.readers.protocol import ClaimVerdict, Reader
from prudent.text.normalise import words_of


def verified(
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> list[ClaimVerdict]:
    """Return the reader's finding on each claim, with the sentence or field that it quotes."""
    claims = [f"{p.scope}: {p.standalone}" if p.scope else p.standalone for p in pieces]
    return [_placed(own, documents) for own in reader.verifies(documents.whole, question, claims)]


def _placed(found: ClaimVerdict, documents: Documents) -> ClaimVerdict:
    """Widen the evidence to the sentence or field of its document that has most of its words."""
    name, words = found.passage, {*words_of(found.evidence or "")}
    lines = [line for line in documents.lines if line.passage == name]
    if not lines and any(own.name == name and own.text[:1] in "{[" for own in documents.whole):
        # A field's path begins with the name of its JSON document, which is "" for the context.
        lines = [line for line in documents.lines if str(line.passage).startswith(str(name))]
    shared = [len(words.intersection(words_of(f"{line.statement} {line.text}"))) for line in lines]
    if not any(shared):
        return found._replace(passage=None) if name == "" else found
    line = lines[shared.index(max(shared))]
    return found._replace(passage=line.passage, evidence=line.text)
