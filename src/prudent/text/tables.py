"""Reading the word lists in `data/`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def table(name: str) -> dict[str, Any]:
    """Return one of the TOML files in `data/`."""
    path = Path(__file__).with_name("data") / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


@cache
def read_table(name: str) -> dict[str, Any]:
    """Return a list's entries by language. A key such as "da_nb" serves both languages."""
    return {code: entry for codes, entry in table(name).items() for code in codes.split("_")}
