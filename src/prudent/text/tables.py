"""Reading the tables of words in `data/`."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from prudent.text.words import UNSPACED


@cache
def table(name: str) -> dict[str, Any]:
    """Return one of the TOML files in `data/`."""
    path = Path(__file__).with_name("data") / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


@cache
def table_by_language(name: str) -> dict[str, Any]:
    """Return a table's entries by language. A key such as "da_nb" serves both languages."""
    return {code: entry for codes, entry in table(name).items() for code in codes.split("_")}


def alternation(*lists: str) -> str:
    """Return a pattern for any entry of the lists, in which `*` is any letters and `_` a space."""
    return "|".join(" ".join(lists).split()).replace("*", r"\w*").replace("_", " ")


def any_of(*lists: str) -> str:
    """Return an `alternation` whose entries match only whole words, if their script has spaces."""
    words = " ".join(lists).split()
    unspaced = [word for word in words if re.match(f"[{UNSPACED}]", word)]
    spaced = alternation(*(word for word in words if word not in unspaced))
    return "|".join([rf"\b(?:{spaced})\b", *map(alternation, unspaced)])
