"""Whether an answer says yes or no, and whether it declines to say."""

import re
import unicodedata

from prudent.text import analyse
from prudent.text.sentences import sentence_texts

_YES = (
    "yes|true|ja|oui|sí|sì|si|sim|да|так|tak|ano|evet|igen|kyllä|ναι|نعم|بله|כן|हाँ|हां|はい|是的"
    "|是|对|對|네|예|có|ใช่|wahr|vrai|verdadero"
)
_NO = (
    "no|false|nein|non|não|nao|нет|ні|nie|ne|nee|nej|nei|hayır|nem|όχι|لا|خیر|לא|नहीं|いいえ|不是"
    "|不对|不|否|아니요|아니오|không|tidak|ไม่ใช่|falsch|faux|falso"
)
_ASSENT = (
    "yeah|yep|yup|absolutely|certainly|definitely|of course|sure|indeed|correct|right"
    "|that is (?:correct|right|true)|that's (?:correct|right|true)|affirmative"
)
_DISSENT = (
    "nope|nah|never|not at all|not really|not quite|incorrect|wrong|negative|not true"
    "|(?:absolutely|certainly|definitely|of course|probably|unfortunately|sadly|afraid) not"
    "|that is (?:incorrect|wrong|false)|that's (?:incorrect|wrong|false)|i don't think so"
)
_EDGE = r"(?:^|(?<=[.!?,:;\n。，、！？—(*\"“>{]))[ *_\"“]{0,4}"
_LEAD = r"(?:(?:the |my )?(?:\w{1,12} )?(?:answer|statement|claim) is:? [*\"“]{0,3}|so |but |and )?"
_END = r"(?= ?(?:[.!,:;\n。，、！،।—–)*_\"”<}]|- |$)| (?:it|i|we|he|she|they|you|there|because)\b)"
_WORD = re.compile(rf"[\W_]{{0,4}}(?:(?P<yes>{_YES})|{_NO})[\W_]{{0,4}}")
_STATED = re.compile(rf"{_EDGE}{_LEAD}(?:(?P<yes>{_YES})|{_NO}|{_DISSENT}){_END}")
_ASSENTS = re.compile(rf"{_EDGE}(?:{_ASSENT}){_END}")
_BOTH = re.compile(
    r"\W*(?:yes|no|true|false)\W{1,3}(?:(?:and|or) )?(?:yes|no|true|false)\W*(?:[.,]|$)"
)
_COURTESY = re.compile(
    r"\b(?:no|not a) (?:problem|worries|doubt|(?:need|reason) to worry)\b|\bdon't worry\b"
)
DECLINES = re.compile(
    r"\b(?:(?:do not|don't|dont) (?:know|have (?:\w+ ){0,3}(?:information|access|data))"
    r"|(?:cannot|can't|could not|couldn't|unable to|not able to|impossible to) "
    r"(?:answer|say|tell|find|help|determine|confirm|verify|provide|know)"
    r"|(?:does not|doesn't|do not|don't) (?:say|mention|specify)|no (?:idea|information|comment)"
    r"|not (?:sure|certain)|unsure|unclear|it depends|weiß (?:es )?nicht|keine ahnung|ne sais pas"
    r"|no (?:lo )?sé|não sei|non (?:lo )?so|не знаю)\b"
    r"|不知道|不确定|无法|わかりません|分かりません|모르|नहीं पता|لا أعرف"
)
"""For text that `folded` gave."""
_OPENING = 600


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'").strip()


def polarity_of(gold: str) -> bool | None:
    """Of a text that is only a yes or a no. "NO" and "Si" may be chemistry, and pass too."""
    word = _WORD.fullmatch(folded(gold)) if len(gold) < 20 else None
    return None if word is None else word["yes"] is not None


def stated_polarity(response: str) -> bool | None:
    """The first yes or no that stands alone, as that of "No problem!" does not."""
    text = folded(response)
    if _BOTH.match(text):
        return None
    stated = _STATED.search(text)
    return None if stated is None else stated["yes"] is not None


def implied_polarity(response: str) -> bool | None:
    """Of a reply with no yes or no: whether its first statement is free of negation."""
    text = _COURTESY.sub("", folded(response[:_OPENING]))
    if DECLINES.search(text) or _BOTH.match(text) or re.match(r"\W*(?:maybe|perhaps)\b", text):
        return None
    statements = sentence_texts(re.sub(r"\bbut\b", "\n", _ASSENTS.sub("", text)))
    statements = [statement for statement in statements if any(map(str.isalnum, statement))]
    if not statements:
        return True if _ASSENTS.search(text) else None
    first = next((s for s in statements if len(s.split()) > 2), statements[0])
    return None if "?" in first else not analyse(first).negations


def assents(response: str) -> bool:
    """Whether it opens with such as "Absolutely"."""
    return bool(_ASSENTS.match(folded(response[:_OPENING])))
