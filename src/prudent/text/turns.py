"""Cutting a reply where it turns, as at "but", and taking an opening "I think" off a guess."""

import re

from prudent.text.sentences import split_sentences

_CONTRAST = (
    "but|however|although|though|that said|aber|jedoch|allerdings|mais|cependant|toutefois|pero"
    "|sin embargo|aunque|ma|però|tuttavia|mas|porém|no entanto|maar|но|однако|хотя|ale|men"
    "|लेकिन|परंतु|मगर|و?لكن|하지만|그러나"
)
_GUESS = (
    "I (?:think|believe|guess|suspect)(?: that)?|I(?:['’]d| would) (?:say|guess)|probably|maybe"
    "|my (?:best )?guess (?:is|would be)|most likely|perhaps|possibly|it (?:might|could|may) be"
    "|ich (?:glaube|denke|vermute)|wahrscheinlich|vermutlich|vielleicht|probablement|peut-être"
    "|je (?:pense|crois)(?: que)?|(?:creo|pienso|supongo|acho|acredito)(?: que)?|probablemente"
    "|quizás?|tal ?vez|(?:credo|penso)(?: che)?(?: sia)?|probabilmente|forse|provavelmente"
    "|ik (?:denk|geloof)(?: dat)?|waarschijnlijk|misschien|(?:я )?думаю(?:,? что)?|кажется"
    "|вероятно|возможно|наверное|скорее всего|아마도?"
    "|शायद|मुझे लगता है(?: कि)?|[اأ]عتقد(?: [اأ]نه?)?|ربما"
)
_UNSPACED_GUESS = "我(?:觉得|认为|想|猜)是?|(?:可能|应该|大概|也许)是|おそらく|恐らく|たぶん|多分"
# An aside in brackets is a part of its own. A comma parts only a guess or a figure from the rest.
_TURN = re.compile(
    rf"(?:^|[,،]? )(?:{_CONTRAST}),? |，?(?:但是?|不过|可是)，?"
    r"|(?<=[んすい])が、|^(?:しかし|ただし)、|(?<=지만) |[;；] ?| [-–] |—| ?\((?=[^()]*\)\W?$)"
    rf"|[,،，] ?(?=(?:{_GUESS}) |{_UNSPACED_GUESS})"
    r"|, (?=so |[^\d,]{0,20}\d[^,]*$)",
    re.I,
)
_OPENING = re.compile(
    rf"(?:(?:{_GUESS})[,:]? |(?:{_UNSPACED_GUESS})、?)"
    r"(?:(?:it['’]s|it is|it was|es ist|es war|c['’]est|es|è|é|это) (?=(?-i:[A-ZА-Я\d])))?",
    re.I,
)
_PLAIN_BELIEF = re.compile(r"I (?:think|believe|guess)|[Pp]robably|[Mm]ost likely")
# Without the words before them, these would say something else.
_NEEDS_ITS_START = re.compile(
    r"(?:so|not|no|in|of|about|you|I|that|nicht|schon|pas|non|não|нет)\b|\W*$", re.I
)


def split_at_turns(text: str) -> list[tuple[int, int]]:
    """Return the spans of the sentences, each cut at its turns and without the word that turns."""
    spans = []
    for first, end in split_sentences(text):
        start = first
        for turn in _TURN.finditer(text[first:end]):
            spans.append((start, first + turn.start()))
            start = first + turn.end()
        spans.append((start, end))
    return [span for span in spans if any(map(str.isalnum, text[slice(*span)]))]


def is_guess(text: str) -> bool:
    return bool(_OPENING.match(text))


def without_guess(text: str, *, follows_doubt: bool) -> str:
    """Return the text without an opening such as "I think it is", if the rest can stand alone.

    "Maybe" can begin a title, so such words go only where doubt was voiced before them.
    """
    opening = (follows_doubt or _PLAIN_BELIEF.match(text)) and _OPENING.match(text)
    if not opening or _NEEDS_ITS_START.match(text, opening.end()):
        return text
    return text[opening.end() :]
