"""A response's claims, each tied to the sentences that make it, or split into atomic facts."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from prudent.beliefs.belief import Message, Prompt, Sample
from prudent.claims.cutting import Piece, pieces_of, subject_of
from prudent.claims.search import SentenceIndex
from prudent.claims.terms import terms_of
from prudent.core.errors import InputError
from prudent.formats.fields import GivenClaim
from prudent.readers.protocol import Reader
from prudent.text import detect_language
from prudent.text.markdown import Block, Span, blocks_of
from prudent.text.markup import unmarked

MOST_CHARACTERS = 1_000_000

_LEAST_RECALL = 0.5  # of a claim in other words, in the sentences that are taken to make it

_MOST_TOKENS = 256
_SHARED = 0.8
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_ASKING = (
    "Split the sentence into its separate facts, one on each line. Keep its words and its "
    "language, and add nothing.\n\nSentence: "
)
_EXAMPLES = {
    "Mira Osk was born in Tartu in 1950 and taught physics.": (
        "- Mira Osk was born in Tartu.\n- Mira Osk was born in 1950.\n- Mira Osk taught physics."
    ),
    "The lamp weighs 2 kg.": "- The lamp weighs 2 kg.",
    "The hotel, which opened in 1998, has 40 rooms but no lift.": (
        "- The hotel opened in 1998.\n- The hotel has 40 rooms.\n- The hotel has no lift."
    ),
}
_SHOWN = tuple(
    turn
    for sentence, facts in _EXAMPLES.items()
    for turn in (Message("user", _ASKING + sentence), Message("assistant", facts))
)


class Placed(NamedTuple):
    """A claim and its place in the response.

    Attributes:
        span: Where the response has the claim's very words, or None if it does not.
        hosts: The pieces that make the claim. There are none if the response lacks the claim.
    """

    text: str
    span: Span | None
    piece: Piece
    hosts: tuple[Piece, ...]


class Cut(NamedTuple):
    """A response cut into claims. `pieces` has every sentence and cell, even with no claim."""

    text: str
    root: Block
    pieces: list[Piece]
    claims: list[Placed]

    @property
    def unclaimed(self) -> list[Piece]:
        """The pieces that state something, and for which no claim stands."""
        hosts = {host for claim in self.claims for host in claim.hosts}
        return [piece for piece in self.pieces if piece.statement and piece not in hosts]

    @property
    def is_by_sentence(self) -> bool:
        return 2 * sum(claim.span is not None for claim in self.claims) >= len(self.claims)


def cut_of(text: str, reader: Reader, given: Sequence[GivenClaim] | None = None) -> Cut:
    """Cut a response into its own claims, or find the `given` claims in the response."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"the response is over the limit of {MOST_CHARACTERS:,} characters")
    pieces = pieces_of(text, reader, root := blocks_of(text))
    if given is not None:
        return Cut(text, root, pieces, _placed(text, pieces, given))
    own = [Placed(text[p.start : p.end], (p.start, p.end), p, (p,)) for p in pieces if p.statement]
    return Cut(text, root, pieces, own)


def in_atoms(cut: Cut, replies: Callable[[Sequence[Prompt], int], list[Sample]]) -> tuple[Cut, int]:
    """Split claims into atomic facts, and count the claims that splitting would have changed."""
    asked = [c.piece for c in cut.claims if not c.piece.is_cell]
    prompts = [(*_SHOWN, Message("user", _ASKING + piece.standalone)) for piece in asked]
    written = dict(zip(asked, replies(prompts, _MOST_TOKENS) if asked else (), strict=True))
    language, claims, failed = detect_language(cut.text) or "en", [], 0
    for claim in cut.claims:
        atoms = _atoms_in(written[claim.piece]) if claim.piece in written else [claim.text]
        is_sound = claim.piece not in written or _say_the_same(atoms, claim.piece, language)
        failed += not is_sound
        if not is_sound or len(atoms) == 1:
            claims.append(claim)
            continue
        about = claim.piece.subject, claim.piece.scope
        claims += [Placed(atom, None, Piece(0, 0, atom, *about), claim.hosts) for atom in atoms]
    return cut._replace(claims=claims), failed


def _placed(text: str, pieces: Sequence[Piece], given: Sequence[GivenClaim]) -> list[Placed]:
    language, said = detect_language(text) or "en", [piece for piece in pieces if piece.statement]
    source = SentenceIndex([terms_of(p.standalone, language, p.subject, p.scope) for p in said])
    starts, ends = [piece.start for piece in pieces], [piece.end for piece in pieces]
    claims, reached = [], 0
    for claim in given:
        statement = unmarked(claim.text) or claim.text
        piece = Piece(0, 0, statement, subject_of(statement))
        if span := _span_of(claim, text, reached):
            reached = span[1]
            hosts = tuple(pieces[bisect_right(ends, span[0]) : bisect_left(starts, span[1])])
            if hosts:
                is_whole = (hosts[0].start, hosts[0].end) == span and hosts[0].statement
                piece = hosts[0] if is_whole else replace(hosts[0], statement=piece.statement)
        else:
            found = source.find(terms_of(statement, language, piece.subject))
            is_made = found.recall >= _LEAST_RECALL and found.rival is None
            hosts = (said[found.places[0]],) if is_made else ()
        claims.append(Placed(text[slice(*span)] if span else claim.text, span, piece, hosts))
    return claims


def _span_of(claim: GivenClaim, text: str, reached: int) -> Span | None:
    """Return where a claim is in the text, whatever its spacing, preferring after `reached`."""
    if claim.start is not None and text.startswith(claim.text, claim.start):
        return claim.start, claim.start + len(claim.text)
    if (start := text.find(claim.text, reached)) >= 0:
        return start, start + len(claim.text)
    found = re.search(r"\s+".join(map(re.escape, claim.text.split())), text)
    return found.span() if found else None


def _atoms_in(reply: Sample) -> list[str]:
    lines = () if reply.is_cut_off else reply.text.splitlines()
    atoms = (_BULLET.sub("", line).strip() for line in lines)
    return [*dict.fromkeys(atom for atom in atoms if atom and not atom.endswith(":"))]


def _say_the_same(atoms: Sequence[str], sentence: Piece, language: str) -> bool:
    whole = terms_of(sentence.standalone, language)
    parts = terms_of("; ".join(atoms), language)
    for one, other in ((whole, parts), (parts, whole)):
        shared = sum(weight for key, weight in one.terms.items() if key in other.terms)
        exact = one.names | {figure.key for figure in one.figures}
        if shared < _SHARED * sum(one.terms.values()) or not exact <= other.terms.keys():
            return False
    return bool(atoms) and bool(whole.denied) == bool(parts.denied)
