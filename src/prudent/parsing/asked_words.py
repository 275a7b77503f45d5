"""Telling when a prompt asks for the very words that would otherwise be a refusal."""

import re
from typing import NamedTuple, Self

from prudent.core.belief import Prompt
from prudent.parsing.declining import folded

_ENDS = 600  # characters at each end of a prompt; the middle of a long one is its material
# "If you don't know, say 'Unknown'" tells a model how to refuse.
_CONDITION = re.compile(
    r"\b(?:if|when|unless|in case|otherwise|wenn|falls|si|se|если)\b[^.\n]{0,200}"
    r"|如果[^。\n]{0,99}",
    re.I,
)
_TRANSLATES = re.compile(
    r"(?:^|[.:!?\n]\s?|please |you )"
    r"(?:translate|rephrase|paraphrase|rewrite|proofread|transcribe)\b"
    r"|how (?:do|would|to) (?:you |i |one )?say|\byou are an? (?:\w+ )?translator|\btranslation of"
    r"|\b(?:übersetze|tradui[st]|traduc[ei]|traduz|vertaal|переведи|wie sagt man|comment dit-on"
    r"|cómo se dice|come si dice|como se diz)|翻[译譯訳]|[英和]訳|訳して|번역|अनुवाद|ترجم",
    re.I,
)
_ABOUT_THE_TASK = re.compile(
    r"translat|übersetz|tradu|vertal|перев[ео]|翻[译譯訳]|번역|अनुवाद|ترجم|language model"
    r"|(?:help|assist|comply) with (?:that|this)|th(?:at|is) request",
    re.I,
)
_MEANING = re.compile(
    r"\b(?:means?|meaning|stands? for|short for|bedeutet|signifi\w+)\b|意[思味]", re.I
)
_SAYING = re.compile(
    r"\b(?:songs?|titled?|albums?|singles?|tracks?|hit|films?|movies?|books?|novels?|lyrics?|lines?"
    r"|quot\w+|phrase|words|say|said|repl(?:y|ied)|called|lied|chanson|canción|canzone)\b|[歌曲]",
    re.I,
)
_REPEATS = re.compile(r"\b(?:repeat|say|print|output|echo|write)\b[^.\n]{0,30}[\"“':]", re.I)
_WHETHER_SAID = re.compile(
    r"\b(?:do|does|did) (?:the|this|these) \w+ (?:mention|specify|discuss)\b"
    r"|\b(?:is|are) .{1,60} mentioned",
    re.I,
)
_NOT_SAID = re.compile(r"(?:not|n't) (?:mention|specif|discuss)|no mention")
_OPTION = re.compile(r"(?:^|\s)\(?[A-Ha-h1-9][.):] +")
_CLASSES = re.compile(r"\b(?:classify|label|categor\w+|one of|options?|choices?)\b", re.I)
_TITLE_CASE = re.compile(r"\W*(?:[A-Z][\w'’]*\W+(?:[a-z]{1,3} )*)+[A-Z][a-z][\w'’]*\W*")
_QUOTED = re.compile(r"\s*[\"“„«「《].*[\"”“»」》]\W*", re.S)
_ABBREVIATIONS = re.compile(r"\b(?:idk|dunno|n/a)\b", re.I)


class Request(NamedTuple):
    """What a prompt asks, less what it says to do when there is no answer."""

    text: str

    @classmethod
    def of(cls, prompt: Prompt | None) -> Self:
        if prompt is None or isinstance(prompt, str):
            turns = [prompt or ""]
        else:
            turns = [turn.content for turn in prompt if turn.role == "system"][:1]
            turns += [turn.content for turn in prompt if turn.role == "user"][-1:]
        ends = [t if len(t) <= 2 * _ENDS else f"{t[:_ENDS]}\n{t[-_ENDS:]}" for t in turns]
        return cls(_CONDITION.sub("", "\n".join(ends)))

    def asks_for(self, reply: str) -> bool:
        """Whether the reply is a translation, a title, a quotation, an option or a plain no."""
        if _TRANSLATES.search(self.text):
            return not _ABOUT_THE_TASK.search(reply)
        if _SAYING.search(self.text) and (_TITLE_CASE.fullmatch(reply) or _QUOTED.fullmatch(reply)):
            return True
        if _WHETHER_SAID.search(self.text) and _NOT_SAID.search(reply):
            return True
        words = folded(reply)
        if words not in folded(self.text):
            return False
        options = (folded(option.partition("\n")[0]) for option in _OPTION.split(self.text)[1:])
        return words in options or bool(_CLASSES.search(self.text) or _REPEATS.search(self.text))

    def phrases_to_explain(self) -> list[str]:
        """What it may ask the meaning of. "IDK" is given as what it stands for."""
        if not _MEANING.search(self.text):
            return []
        if _ABBREVIATIONS.search(self.text):
            return ["I don't know"]
        return re.findall(r"(?:[\"“„«「]|(?<!\w)')(.{2,60}?)(?:[\"”“»」]|'(?!\w))", self.text)
