"""Good translations, and damage done to them by rule, for the benchmark of the checks.

The checks were developed on the development sets alone.
"""

import gzip
import json
import random
import re
import zlib
from dataclasses import replace

from benchmarks.data.metric_data import path_of
from prudent import Segment

# The only sets of paragraphs and of social media. A third of their documents are for development.
SPLIT = {f"esa2024.{lp}": 100 for lp in ("en-cs", "en-hi", "en-ja", "en-zh")}
# A name, and the score from which people found no error. None takes the human reference.
DEVELOPMENT = {
    **{f"mqm2020-news.{lp}.train": 0 for lp in ("en-de", "zh-en")},
    **{f"mlqe-pe.{lp}.train": 95 for lp in ("ro-en", "et-en", "ne-en")},
    **{f"qe2023-da.{lp}": 85 for lp in ("en-hi", "en-ta")},
    **dict.fromkeys(["da2021-news.ru-en", "da2021-news.ja-en"]),
    **dict.fromkeys(["pools-wmt21.de-en", "pools-wmt21.en-zh", "pools-wmt22.en-ja"]),
    **SPLIT,
}
TEST = {
    **{f"mqm2021-{kind}.{lp}": 0 for kind in ("news", "ted") for lp in ("en-de", "zh-en")},
    **{f"mqm2023.{lp}": 0 for lp in ("he-en", "zh-en")},
    **{f"qe2022-mqm.{lp}": 100 for lp in ("en-de", "en-ru", "zh-en")},
    **SPLIT,
}
DEMETR_LANGUAGES = {
    "spanish": "es",
    "italian": "it",
    "russian": "ru",
    "hindi": "hi",
    "polish": "pl",
    "czech": "cs",
    "japanese": "ja",
    "french": "fr",
    "german": "de",
    "chinese_simple": "zh",
}
# The glossary's form, and how any inflection of it begins.
TERMS = {
    "de": {"file": ("Datei", "datei"), "directory": ("Verzeichnis", "verzeichnis")},
    "fr": {"file": ("fichier", "fichier"), "value": ("valeur", "valeur")},
    "ru": {"error": ("ошибка", "ошиб[ко]"), "table": ("таблица", "таблиц")},
    "pl": {"error": ("błąd", "bł[ąę]d(?!n)"), "value": ("wartość", "wartoś")},
    "cs": {"error": ("chyba", "chyb(?![níěn])"), "file": ("soubor", "soubor")},
    "fi": {"file": ("tiedosto", "tiedosto"), "value": ("arvo", "arvo")},
    "tr": {"file": ("dosya", "dosya"), "value": ("değer", "değer")},
}
_DENIALS = {
    "en": (r" not\b|(?<=[sd])n['’]t\b| never\b", ""),
    "de": (r" nicht\b|\bk(?=eine?[nmr]?\b)", ""),
    "cs": (r"\bne(?=m[áů]|moh|byl|bud|js|v[íě]|chc)", ""),
    "hi": (" नहीं", ""),
    "zh": ("[不没](?=[会能是要有在想])", ""),
    "ja": ("ません", "ます"),
    "ru": (r"\bне ", ""),
    "es": (r"\bno ", ""),
    "pl": (r"\bnie ", ""),
}
_PLACEHOLDER = re.compile(r"%(?:\d\$)?l?[sdu]")


def rows_of(data, name):
    path = path_of(data, name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


def good_translations(data, name, least, most, *, development):
    """Distinct ones, drawn at random."""
    found = {}
    for row in rows_of(data, name):
        if name in SPLIT and (zlib.crc32(row["doc"].encode()) % 3 == 0) != development:
            continue
        if least is None:
            src, mt = row.get("src") or row["prompt"], row.get("ref") or row["references"][0]
        elif min(row.get("raw_scores") or [row["score"]]) >= least:
            src, mt = row["src"], row["mt"]
        else:
            continue
        found[src, mt] = Segment(src, mt, lp=row["lp"])
    return random.Random(0).sample(list(found.values()), min(most, len(found)))


def target_of(row):
    return row.lp.split("-")[1]


def without_middle(text, kept):
    end = int(kept * len(text) / 2)
    return text[:end] + text[len(text) - end :]


def damaged(row, same_language, other_languages, random):
    """For each kind of damage that can be done to this row: the check it is for, and the row."""
    mt, found = row.mt, {}
    foreign = min(random.sample(other_languages, 8), key=lambda other: abs(len(other) - len(mt)))
    found["another language", "language"] = foreign
    figures = re.finditer(r"(?<![\w%$])(?<![%$]\.)\d+", mt, re.A)  # but not the 250 of %.250s
    numbers = [n for n in figures if n[0] in row.src]
    if numbers:
        start, end = random.choice(numbers).span()
        place = random.randrange(start, end)
        digit = random.choice([d for d in "123456789" if d != mt[place]])
        found["a digit changed", "number"] = mt[:place] + digit + mt[place + 1 :]
        found["a number lost", "number"] = mt[:start] + mt[end:]
    if marks := [*_PLACEHOLDER.finditer(mt)]:
        start, end = random.choice(marks).span()
        found["a placeholder lost", "placeholder"] = mt[:start] + mt[end:]
        found["a placeholder split", "placeholder"] = f"{mt[:start]}% {mt[start + 1 :]}"
    if len(row.src) >= 40:
        for share, kept in (("half", 1 / 2), ("a quarter", 3 / 4)):
            found[f"{share} lost, at the end", "omission"] = mt[: int(kept * len(mt))]
            found[f"{share} lost, within", "omission"] = without_middle(mt, kept)
        found["another row added", "addition"] = f"{mt} {random.choice(same_language)}"
    if len(sentences := re.findall(r".{20,}?(?:[。！？]|[.!?।](?: |$))", mt)) >= 3:
        found["one of 3 or more sentences lost", "omission"] = mt.replace(
            random.choice(sentences), ""
        )
    pattern, plain = _DENIALS.get(target_of(row), ("(?!)", ""))
    if re.search(pattern, mt):
        found["a negation lost", "negation"] = re.sub(pattern, plain, mt, count=1)
    last = " " + " ".join(mt.split()[-3:]) if mt.count(" ") > 3 else mt[-6:]
    found["the end said 4 times", "repetition"] = mt + last * 3
    found["the source copied", "copy"] = row.src
    return {kind: replace(row, mt=text) for kind, text in found.items()}
