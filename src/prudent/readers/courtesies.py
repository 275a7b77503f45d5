"""Word rules for what states no fact: markup, courtesies, signposts and talk of the sources."""

import re
import unicodedata
from functools import lru_cache

from prudent.text.sentences import sentence_texts

_LONGEST_LABEL = 6  # words

_MARKUP = re.compile(
    r"\[\^?(?:(?:doc|source|ref|passage)\w{0,5}[ :_]{0,2})?\d{1,3}(?:[,;–-] ?\d{1,3}){0,9}\]"
    r"(?:\([^()\s]{1,300}\))?|【[^【】]{0,20}†[^【】]{0,60}】|【\d{1,3}】"
    r"|\((?:sources?|see|quelle|fuente|doc(?:ument)?|passage)\b[^()]{0,80}\)"
    r"|\b(?:passage|document|source)s? \d{1,2}\b|(?<=\S\n)[ \t]{0,8}sources?:.*"
    r"|(?<=\n\n)sources?:.*|</?(?:b|i|em|strong|p|br|li|ul|ol)/?>"
    r"|(?<![\d*])\*{1,3}|\*{1,3}(?![\d*])|`|\b_{1,2}|_{1,2}\b",
    re.I,
)
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(([^()\s]{1,500})\)")
_BULLET = re.compile(r"(?:[-•+>]|#{1,6}|\d{1,2}[.)]|step \d{1,2}[:.]) +(?=\S)", re.I)
_CLAUSE_END = re.compile(r"(?<=[,;:]) |(?<=[，、；：،])| [-–—] |—| (?=but )")

# A clause that starts like this says nothing.
_COURTESY = re.compile(
    r"\W{0,3}(?:thank you|thanks(?! to)|many thanks|(?:that's |what )?(?:an? )?\w+ question\W*$"
    r"|(?:i'm |i am |i'd be |we're )?(?:happy|glad) (?:to (?:help|assist)|you asked)"
    r"|(?:i'm |i am |we're )?(?:so |very |really )?sorry(?: to hear| for| about| you|\W*$)"
    r"|(?:i|we) apologi[sz]e|i understand|i(?:'ve| have)? (?:checked|looked)|i'm afraid\W*$"
    r"|no (?:problem|worries)\W*$|(?:don't|not to) worry|as an ai|as far as i know\W*$"
    r"|(?:hi|hello|hey|dear|hallo|bonjour|hola|olá|ciao)(?: there| again)?[,!]"
    r"|(?:sure|sure thing|certainly|of course|okay|ok|well|great)[,!]"
    r"|(?:according to|based on|as per) (?:the|our|your|my)\b(?: \w+){0,4},"
    r"|(?:vielen )?danke?\b|gerne?[,!]|guten tag|gute frage|merci\b|bonne question|bien sûr[,!]"
    r"|(?:muchas )?gracias(?! a)|buena pregunta|claro[,!]|con gusto|obrigad[oa]|(?:boa|ótima) perg"
    r"|grazie(?! a)|ottima domanda|bedankt|goede vraag|спасибо|здравствуйте|(?:хороший|отличный) во"
    r"|[您你]好|感谢|谢谢|好的[，！。]|很高兴|.{0,12}ありがとう|こんにちは|.{0,12}감사합니다|안녕하세요"
    r"|नमस्ते|.{0,20}धन्यवाद|شكر|مرحب)",
    re.I,
)
# From here on, the sentence is a farewell.
_CLOSING = re.compile(
    r"\W{0,3}(?:and |but |just |please )?(?:let (?:me|us) know|feel free|(?:i |we )?hope (?:th|it )"
    r"|(?:don't|do not) hesitate|(?:if|should) you (?:have|need|'d like|would like) "
    r"(?:any|more|fur)"
    r"|(?:i'm|i am|i'd be|we're) (?:happy|glad|here) to|have a (?:great|nice|good|wonderful)"
    r"|(?:best|kind) regards|ich hoffe|bei (?:weiteren )?fragen|lassen sie (?:es )?mich"
    r"|melden sie sich gern|j'espère|n'hésitez pas|espero (?:que|haber|ter)|no dudes? en"
    r"|si (?:tienes?|necesitas?) (?:más|alguna|algo)|se (?:precisar|tiver) (?:de )?(?:mais|alg)"
    r"|spero |fammi sapere|ik hoop|laat het|надеюсь|если (?:у вас )?(?:есть|будут|остались)"
    r"|希望.{0,6}帮|如(?:果您?还?)?有.{0,4}[问疑]|.{0,8}ご(?:不明|質問)|お気軽に)",
    re.I,
)
_FIGURE = re.compile(r"[\d@]")
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d")
_SAME_SIGNS = str.maketrans("’‘−‑％＄￥٫٬", "''--%$¥.,", "\u200b\ufeff\u00ad")
# A sentence that starts like this announces, signs off or gives an opinion.
_SIGNPOST = re.compile(
    r"(?:(?:sure|okay|certainly)\W+)?(?:here(?:'s| is| are| you go)|below (?:is|are)|let(?:'s| me)"
    r"|i(?:'ll| will| can| would| hope| think you)|you're welcome|that's it\W*$"
    r"|good luck|enjoy\b.{0,30}!$"
    r"|in my (?:opinion|view)|personally|i (?:like|love|prefer|feel)|(?:sure|absolutely)\W*$"
    r"|(?:sources?|references?|word count|quellen?)\s?:|\W*\d+ words\W*$|hier (?:ist|sind) eine?"
    r"|voici|aquí (?:tienes?|está)|以下是|我觉得|私見)",
    re.I,
)
# A sentence with this in it says what the sources, or the model, do not know.
_OF_THE_SOURCES = re.compile(
    r"\b(?:passages?|context|documents?|sources|data|information|text|article)\b[^.,;]{0,40}?"
    r"(?:\bnot|n't) (?:\w+ly )?(?:mention|provid|contain|specif|say|stat|giv|address|discuss)"
    r"|\b(?:not|n't) (?:\w+ly )?(?:(?:provided|stated|given|found) in the|mentioned|specified)\b"
    r"|\b(?:unable to|cannot|can't|not possible to) (?:\w+ly )?(?:answer|determine|provide an?)\b"
    r"|\bdifficult to (?:give|say|determine|provide)\b"
    r"|\bno (?:\w+ )?(?:information|mention|details) (?:is |was )?"
    r"(?:about|on|of|in|regarding|provided)"
    r"|\bi (?:do not|don't) (?:know|have)\b|\bi(?:'m| am) not (?:sure|certain)\W*$",
    re.I,
)


def states_fact(sentence: str) -> bool:
    """Return False for a question, a courtesy, a signpost, a lead-in or a plea of ignorance."""
    bare = less_courtesy(sentence).rstrip("\"')]”’»」』） ")
    if not any(map(str.isalnum, bare)) or bare.endswith(("?", "？", "؟", "か。")):
        return False
    if _SIGNPOST.match(bare) and not re.search(r": \S", bare[9:]):
        return False
    if (declined := _OF_THE_SOURCES.search(bare)) and " but " not in bare[declined.end() :]:
        return False
    if is_lead_in(bare):  # A long lead-in may bring a figure of its own.
        return len(bare.split()) > _LONGEST_LABEL and bool(re.search(r"\d{2}", bare))
    return True


def is_lead_in(sentence: str) -> bool:
    return sentence.rstrip("*_ ").endswith((":", "："))


@lru_cache(maxsize=1024)
def less_courtesy(sentence: str) -> str:
    """Return the sentence without its polite clauses. A clause with a figure always stays."""
    clauses = _CLAUSE_END.split(sentence)
    kept = []
    last_figure = max((i for i, part in enumerate(clauses) if _FIGURE.search(part)), default=-1)
    for place, clause in enumerate(clauses):
        if place > last_figure and _CLOSING.match(clause):
            break
        if _FIGURE.search(clause) or not _COURTESY.match(clause[:200]):
            kept.append(clause)
    return sentence if len(kept) == len(clauses) else " ".join(kept)


def plain_sentences(text: str) -> list[str]:
    """Return an answer's sentences without markup, courtesies and questions, if any are left."""
    text = _in_one_form(text)
    bare = _LINK.sub(r"\1 (\2)", _MARKUP.sub("", text))
    lines = (bare if any(map(str.isalnum, bare)) else text).splitlines()
    sentences = sentence_texts("\n".join(_unlisted(line, len(lines)) for line in lines))
    said = [kept for sentence in sentences if (kept := less_courtesy(sentence))]
    stated = [s for s in said if not s.endswith(("?", "？", "؟")) or _FIGURE.search(s)]
    return stated or said or sentences


def unmarked(sentence: str) -> str:
    """Return the sentence on one line, without inline Markdown, link targets and citations."""
    bare = _LINK.sub(r"\1", _MARKUP.sub("", _in_one_form(sentence)))
    return " ".join(re.sub(r"\n[ \t>]*|\\(?=[|*_$])", lambda m: " " * ("\n" in m[0]), bare).split())


def _in_one_form(text: str) -> str:
    text = unicodedata.normalize("NFC", text).translate(_SAME_SIGNS)
    return _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)


def _unlisted(line: str, lines: int) -> str:
    """Return the line without its bullet. A lone "3. März" is no list."""
    line = " ".join(line.split())
    bullet = _BULLET.match(line)
    return line[bullet.end() :] if bullet and (lines > 1 or not line[0].isdigit()) else line
