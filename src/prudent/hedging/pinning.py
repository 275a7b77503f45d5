"""The claims that cannot be dropped alone: a procedure's steps, and those that head others."""

import re
from collections import defaultdict
from collections.abc import Sequence

from prudent.compare.claims.cutting import Piece, is_lead_in
from prudent.compare.claims.placing import Cut
from prudent.text import detect_language
from prudent.text.markdown import Block

_OF_STEPS = re.compile(r"\b(?:steps?|instructions|directions|method|procedure)\b|^to \w", re.I)
_ASKS_FOR_STEPS = re.compile(r"\bhow (?:do|to|can|should|would)\b|\bsteps?\b|\brecipe\b", re.I)
_STARTS_A_STEP = re.compile(
    r"\W*(?:step|first|then|next|finally|once|after|when|you|add|apply|attach|bake|boil|call|check"
    r"|choose|clean|click|close|confirm|connect|cook|copy|cover|create|cut|download|drain|enter"
    r"|fill|find|fold|go|heat|hold|insert|install|keep|leave|let|log|make|mix|navigate|open|pick"
    r"|place|plug|pour|preheat|press|print|pull|push|put|remove|repeat|restart|rinse|run|save"
    r"|select|send|serve|set|sign|start|stir|submit|switch|take|tap|turn|type|unplug|use|visit"
    r"|wait|wash)\b",
    re.I,
)


def levels_of(cut: Cut, supports: Sequence[float], question: str) -> list[float]:
    """For each claim, the highest threshold at which it stays: its own support, or another's."""
    best: defaultdict[Block | None, float] = defaultdict(lambda: -1.0)
    for claim, support in zip(cut.claims, supports, strict=True):
        for block in (host.block for host in claim.hosts):
            while block and best[block] < support:
                best[block], block = support, block.parent
    pieces: dict[Block | None, list[Piece]] = {}
    for piece in cut.pieces:
        pieces.setdefault(piece.block, []).append(piece)
    is_english = detect_language(cut.text) in ("en", None)
    held: dict[Block | None, float] = {None: -1.0}
    for block in cut.root.walk():
        is_ordered = block.kind == "list" and block.children[0].number
        is_procedure = is_ordered and (
            not is_english or _is_procedure(block, pieces, cut, question)
        )
        held[block] = max(held[block.parent], best[block] if is_procedure else -1.0)

    def heading(host: Piece) -> float:
        """What has no claims, such as code, stays as long as anything does."""
        block = host.block
        if block is None or block.parent is None or block.kind != "paragraph":
            return -1.0
        below = block.parent.children[1:] if block.parent.kind == "item" and not block.place else []
        if (after := block.beside(1)) and host is pieces[block][-1]:
            below += [after] * is_lead_in(cut.text[host.start : host.end])
        return max((best[own] if best[own] >= 0 else best[cut.root] for own in below), default=-1.0)

    return [
        max([support, *(max(held[host.block], heading(host)) for host in claim.hosts)])
        for claim, support in zip(cut.claims, supports, strict=True)
    ]


def _is_procedure(
    items: Block, pieces: dict[Block | None, list[Piece]], cut: Cut, question: str
) -> bool:
    """Else its numbers only count or rank. In other languages a numbered list is taken for one."""
    before = pieces.get(items.beside(-1), [])[-1:]
    lead_in = cut.text[before[0].start : before[0].end] if before else ""
    firsts = [
        own[0] for item in items.children for own in map(pieces.get, item.children[:1]) if own
    ]
    orders = sum(bool(_STARTS_A_STEP.match(cut.text, first.start)) for first in firsts)
    is_said = _OF_STEPS.search(lead_in) or _ASKS_FOR_STEPS.search(question[-300:])
    return bool(is_said) or 2 * orders >= len(items.children)
