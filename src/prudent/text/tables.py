"""Reading the word lists in `data/`."""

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
def read_table(name: str) -> dict[str, Any]:
    """Return a list's entries by language. A key such as "da_nb" serves both languages."""
    return {code: entry for codes, entry in table(name).items() for code in codes.split("_")}


def any_of(*lists: str) -> str:
    """Return a pattern for any word of the lists, in which `*` is any letters and `_` a space.

    A word must stand alone, unless its script has no spaces.
    """
    words = [word.replace("*", r"\w*").replace("_", " ") for word in " ".join(lists).split()]
    unspaced = [word for word in words if re.match(f"[{UNSPACED}]", word)]
    spaced = "|".join(word for word in words if word not in unspaced)
    return "|".join([rf"\b(?:{spaced})\b", *unspaced])
