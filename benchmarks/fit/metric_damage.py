"""Damage to good translations, which the built-in metric learns to rank below their originals."""

import random
import re
from collections import defaultdict

_NEGATIONS = {"en": "not", "de": "nicht"}
_AUXILIARY = re.compile(
    r"\b(is|are|was|were|has|have|had|will|would|can|could|ist|sind|war|waren|hat|wird|wurde)\b"
)
_OPPOSITES = (
    "he:she his:her him:her man:woman father:mother son:daughter before:after first:last "
    "more:less most:least many:few large:small high:low new:old good:bad long:short early:late "
    "north:south east:west with:without always:never won:lost began:ended against:for "
    "er:sie seine:ihre vor:nach erste:letzte mehr:weniger große:kleine mit:ohne neue:alte"
)
_OPPOSITE = {
    one: other
    for pair in _OPPOSITES.split()
    for one, other in (pair.split(":"), pair.split(":")[::-1])
}


def damaged(rows, each):
    """(row, text) pairs: `each` kinds of damage to each row, of those that apply to it."""
    vocabulary = defaultdict(list)
    for row in rows:
        vocabulary[row.lp[-2:]] += [w for w in row.mt.split()[1:] if w.isalpha() and len(w) > 3]
    for row in rows:
        kinds = _kinds(row, vocabulary[row.lp[-2:]], draw := random.Random(row.src + row.mt))
        texts = [text for text in dict.fromkeys(kinds) if text != row.mt]
        yield from ((row, text) for text in draw.sample(texts, min(each, len(texts))))


def _kinds(row, vocabulary, draw):
    words = row.mt.split()
    long = [place for place, word in enumerate(words) if word.isalpha() and len(word) > 3]
    if len(words) < 5 or not long:
        return

    def spliced(place, count, *new):
        return " ".join([*words[:place], *new, *words[place + count :]])

    def replaced(place):
        alike = [word for word in vocabulary if word.istitle() == words[place].istitle()]
        return spliced(place, 1, draw.choice(alike))

    yield spliced(draw.choice(long), 1)
    yield spliced(draw.choice(long), 1)
    yield spliced(draw.randrange(len(words) - 2), draw.randint(2, len(words) // 2))
    yield spliced(draw.choice(long), 0, draw.choice(vocabulary))
    yield replaced(draw.choice(long))
    yield replaced(draw.choice(long))
    yield spliced(draw.choice(long), 1, draw.choice(row.src.split())[:12])
    start, count = draw.randrange(len(words) - 3), draw.randint(3, len(words))
    stretch = words[start : start + count]
    yield spliced(start, count, *draw.sample(stretch, len(stretch)))
    yield spliced(start, 0, *stretch[:2] * draw.randint(1, 3))
    yield re.sub(
        r"\d", lambda digit: str((int(digit[0]) + draw.randint(1, 8)) % 10), row.mt, count=1
    )
    negation = _NEGATIONS[row.lp[-2:]]
    if negation in words:
        yield spliced(words.index(negation), 1)
    else:
        yield _AUXILIARY.sub(rf"\1 {negation}", row.mt, count=1)
    if turnable := [place for place, word in enumerate(words) if word in _OPPOSITE]:
        yield spliced(place := draw.choice(turnable), 1, _OPPOSITE[words[place]])
