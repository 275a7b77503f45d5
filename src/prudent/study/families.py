"""Finding paraphrases: questions with the same gold answer and nearly the same rare words."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from prudent.core.belief import Belief
from prudent.core.questions import question_of
from prudent.core.stats.split import digest
from prudent.core.text import normalise, words_of

# Least cosines. A gold answer that many rows have, such as "yes", is no sign of kinship.
_WITH_RARE_GOLD, _WITH_COMMON_GOLD = 0.4, 0.7
_RARE_GOLD = 30
_RARE_WORD = 0.05  # of the questions
_LONGEST = 4000  # characters, from a question's end
_LOOKED_UP, _COMPARED = 4, 8  # a question's rarest words, and the latest holders of each


def wording_of(belief: Belief) -> str:
    """All that `families_among` needs of a row, as a fact for a survey."""
    gold = min(filter(None, map(normalise, belief.references or ())), default="")
    earlier = belief.prompt[:-1] if isinstance(belief.prompt, tuple) else ()
    setting = digest(belief.context or "", *(t.content for t in earlier if t.role != "system"))
    words = sorted({*words_of(belief.question[-_LONGEST:])})
    return json.dumps([question_of(belief), gold and digest(gold), setting, words])


def families_among(wordings: Sequence[str]) -> dict[str, str]:
    """For each question that has kin, the least digest among them. Order does not matter."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = [*{row[0]: row for row in map(json.loads, sorted(wordings))}.values()]
    holders = Counter(word for *_, words in rows for word in words)
    rarity = {word: math.log((len(rows) + 1) / count) ** 2 for word, count in holders.items()}
    sharing = Counter(gold for _, gold, *_ in rows)
    norms = [math.sqrt(sum(map(rarity.__getitem__, words))) for *_, words in rows]
    index: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    with_gold = Counter((word, gold) for _, gold, _, words in rows for word in words)

    def is_telling(word: str, gold: str) -> bool:
        """Rare, or kept to this answer. Questions made from one template share no such word."""
        share, usual = with_gold[word, gold] / holders[word], sharing[gold] / len(rows)
        return holders[word] <= _RARE_WORD * len(rows) or share >= (1 + usual) / 2

    links = []
    for place, (_, gold, setting, words) in enumerate(rows):
        least = _WITH_RARE_GOLD if gold and sharing[gold] <= _RARE_GOLD else _WITH_COMMON_GOLD
        shared = {word for word in words if holders[word] > 1}
        if math.sqrt(sum(map(rarity.__getitem__, shared))) <= least * norms[place]:
            continue
        rarest = sorted(shared, key=lambda word: (holders[word], word))[:_LOOKED_UP]
        postings = [index[gold, setting, word] for word in rarest]
        for other in {other for posting in postings for other in posting[-_COMPARED:]}:
            both = shared.intersection(rows[other][3])
            is_near = sum(map(rarity.__getitem__, both)) >= least * norms[place] * norms[other]
            if is_near and any(is_telling(word, gold) for word in both):
                links.append((place, other))
        for posting in postings:
            posting.append(place)
    if not links:
        return {}
    graph = coo_array((np.ones(len(links)), tuple(np.array(links).T)), shape=(len(rows),) * 2)
    labels = connected_components(graph, directed=False)[1].tolist()
    sizes, heads = Counter(labels), dict(zip(labels[::-1], rows[::-1], strict=True))
    return {row[0]: heads[own][0] for row, own in zip(rows, labels, strict=True) if sizes[own] > 1}
