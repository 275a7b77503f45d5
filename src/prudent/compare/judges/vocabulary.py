"""The closed classes of words that the learned judge knows, as `matching.pieces` spells them."""

from prudent.compare.judges.matching import pieces


def _set(words: str) -> frozenset[str]:
    return frozenset(pieces(words))


FUNCTION_WORDS = _set(
    "the a an of in on at to by for from with as and or is are was were be been being it its this "
    "that these those he she they his her their them who whom which what when where how why do "
    "does did has have had there s i you we about approximately around roughly also "
    "der die das ist le la les de el es est"
)
ALTERNATIVES = _set("or oder ou или 或")
MONTH_NAMES = pieces(
    "january february march april may june july august september october november december"
)

# Words of one line exclude each other.
_RIVALS = """north south east west
northern southern eastern western
left right
upper lower
before after
more less fewer
above below
over under
positive negative
increase decrease
increases decreases
major minor
male female
jr sr
< > ≤ ≥ <= >= ≠
monday tuesday wednesday thursday friday saturday sunday
red green blue yellow black white
alpha beta gamma delta"""
RIVALS = {word: line for line in _RIVALS.splitlines() for word in line.split()}

# Each word of comparison, with its scale and its direction on it.
_SCALES = """larger bigger greater higher taller longer more heavier most largest größer höher \
länger mehr groter grand grande mayor maior больше выше 大 高 多 / smaller lower shorter less \
fewer lighter least smallest kleiner kürzer weniger petit petite pequeño pequeña menor piccolo \
меньше ниже 小 低 少
older earlier before oldest älter früher старше / younger later newer after youngest jünger später
faster quicker / slower
better / worse
closer nearer / farther further
hotter warmer / colder cooler"""
COMPARATIVES = {
    word: (scale, direction)
    for scale, line in enumerate(_SCALES.splitlines())
    for direction, words in enumerate(line.split("/"))
    for word in pieces(words)
}
THAN = _set("than чем 比")
THAN_AFTER_A_DEGREE = _set("als que che di dan")
DEGREES = _set("más menos plus moins più meno mais")
