"""Having a chat model split sentences into atomic claims, and checking that it lost nothing."""

import re
from collections.abc import Callable, Sequence

from prudent.compare.claims.cutting import Piece
from prudent.compare.claims.gist import gist_of
from prudent.compare.claims.placing import Cut, Placed
from prudent.core.belief import Message, Prompt, Sample
from prudent.text import detect_language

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


def in_atoms(cut: Cut, replies: Callable[[Sequence[Prompt], int], list[Sample]]) -> tuple[Cut, int]:
    """Also how many sentences stay whole, as their atoms lost or added something."""
    asked = [c.piece for c in cut.claims if not (c.piece.block and c.piece.block.kind == "cell")]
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


def _atoms_in(reply: Sample) -> list[str]:
    lines = () if reply.is_cut_off else reply.text.splitlines()
    atoms = (_BULLET.sub("", line).strip() for line in lines)
    return [*dict.fromkeys(atom for atom in atoms if atom and not atom.endswith(":"))]


def _say_the_same(atoms: Sequence[str], sentence: Piece, language: str) -> bool:
    whole = gist_of(sentence.standalone, language)
    parts = gist_of("; ".join(atoms), language)
    for one, other in ((whole, parts), (parts, whole)):
        shared = sum(weight for key, weight in one.terms.items() if key in other.terms)
        exact = one.names | {figure.key for figure in one.figures}
        if shared < _SHARED * sum(one.terms.values()) or not exact <= other.terms.keys():
            return False
    return bool(atoms) and bool(whole.denied) == bool(parts.denied)
