"""Units and currencies: their sizes from `units.toml`, and their words from the CLDR."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from prudent.text.lexicon import WORD, Phrases, babel_locale, entries
from prudent.text.numbers import plain_digits
from prudent.text.tables import table

_DIMENSIONS = {"area": "length^2", "volume": "length^3", "speed": "length/duration"}
_DIMENSIONS |= {"bandwidth": "digital/duration"}
_CLDR_GROUPS = {"voltage": "electric", "current": "electric", "resistance": "electric"}
_CLDR_GROUPS |= {"share": "concentr", "substance": "concentr"}
_SYMBOL = re.compile(r"[A-Z]{0,2}[$¥£]|[A-Za-zμΩłč]{1,5}(?:[·.-][A-Za-z]\b\.?){0,2}|\S")
_RAISED = re.compile(r"[²³]|\^?[23](?![\w.,])|\^?[23](?=[.,](?!\d))")
_INCHES = re.compile(r"in(?=[.)]|$| [x×] )")  # where it cannot be the preposition
_GOES_ON = re.compile(r"['’]?[A-Za-z\u00c0-\u052f]")
_TIMES = re.compile(r"(?:[·⋅][A-Za-zμΩ]{1,4}[⁻¹²³]{0,2}){1,4}")
_OTHER_SCRIPTS = ("zh", "ja", "ru", "ko", "hi", "ar")


class Unit(NamedTuple):
    """A unit of measure. Each currency, and each unit that is not known, is its own dimension.

    Attributes:
        size: One of it, in the base unit of its dimension.
        system: Conversions within one system are exact, and people round between two.
        zero: Its reading where the base unit reads zero, which is 32 for Fahrenheit.
    """

    name: str
    dimension: str
    size: Fraction = Fraction(1)
    system: str = ""
    zero: Fraction = Fraction(0)

    @property
    def is_money(self) -> bool:
        return self.system == "money"

    def in_base(self, number: Fraction) -> Fraction:
        """Return this many of the unit in the base unit of its dimension."""
        return (number - self.zero if self.zero else number) * self.size

    def per(self, other: "Unit") -> "Unit":
        """Return this unit divided by another, such as kilometres per hour."""
        name, dimension = f"{self.name} per {other.name}", f"{self.dimension}/{other.dimension}"
        return Unit(name, dimension, self.size / other.size, self.system)


Units: TypeAlias = tuple[Unit, ...]
"""What one spelling may mean, the likeliest first: "pounds" are a mass or a currency."""


def units_at(text: str, start: int, language: str) -> tuple[Units, int] | None:
    """Return the unit whose symbol or name starts at `start`, and where that ends."""
    power, after = _powers().match(text, start) or (1, start - 1)
    found = _simple_units_at(text, start, language) or (
        power > 1 and _simple_units_at(text, after + 1, language)
    )
    if not found:
        return None
    units, end = found
    if product := _TIMES.match(text, end):  # such as N·s, which is neither of its factors
        return (Unit(name := text[start : product.end()], name),), product.end()
    if units[0].dimension == "length":
        if raised := _RAISED.match(text, end):
            power, end = (2 if raised[0][-1] in "2²" else 3), raised.end()
        if power > 1:
            name = f"{'square' if power == 2 else 'cubic'} {units[0].name}"
            return (Unit(name, f"length^{power}", units[0].size ** power, units[0].system),), end
    return units, end


def units_before(text: str, end: int, language: str) -> tuple[Units, int] | None:
    """Return the unit that is written before a number, such as "$" or "AD", and its start."""
    found = _leading_pattern(language).search(text, max(end - 6, 0), end)
    return (_leading(language)[found[1]], found.start()) if found else None


def known_units() -> list[Unit]:
    """Return every unit of measure in the table."""
    return [unit for unit, *_ in _listed() if not unit.is_money]


def rate_at(text: str, start: int, language: str) -> tuple[Unit, int] | None:
    """Return the unit of a rate such as "per month", "/kg" or "daily", and where it ends."""
    meaning, end = _rates(language).match(text, start) or (None, start)
    if meaning is None or isinstance(meaning, Unit):
        return meaning and (meaning, end)
    end += text[end : end + 1] == " "
    if found := units_at(text, end, language):
        return (found[0][0], found[1]) if meaning in ("any", found[0][0].dimension) else None
    word = WORD.match(text, end) if meaning == "any" else None
    return word and (Unit(name := word[0].lower(), name), word.end())


@cache
def rate_openings(language: str) -> frozenset[str]:
    """Return the first word of each way to write a rate."""
    return frozenset(phrase.split()[0] for phrase in _rates(language).table)


def _simple_units_at(text: str, start: int, language: str) -> tuple[Units, int] | None:
    """Return the longer of the name and the symbol at `start`. The symbol wins a tie."""
    named = _names(language).match(text, start)
    if language == "en" and _INCHES.match(text, start):
        return _names("en").table["inch"], start + 2
    if not named and text[start : start + 1] > "\u036f" and text[start].isalpha():
        named = next(filter(None, (_names(o).match(text, start) for o in _OTHER_SCRIPTS)), None)
    written = found[0] if (found := _SYMBOL.match(text, start)) else ""
    for symbol in (written, re.split("[·.-]", written)[0]):
        end = start + len(symbol)
        if symbol in _symbols() and not (symbol[-1].isalpha() and _GOES_ON.match(text, end)):
            return named if named and named[1] > end else (_symbols()[symbol], end)
    return named


@cache
def _listed() -> list[tuple[Unit, str, list[str], list[str]]]:
    """Return each unit with its key in the CLDR, its symbols and its further names."""
    data, listed = table("units"), []
    for key, entry in data["units"].items():
        group, name = key.split("-", 1)
        size, zero = Fraction(entry["size"]), Fraction(entry.get("zero", 0))
        base = Unit(name, _DIMENSIONS.get(group, group), size, entry.get("system", ""), zero)
        symbols, names = entries(entry.get("symbols", "")), entries(entry.get("names", ""))
        for letter in ("", *entry.get("prefixes", "").split()):
            prefix, factor = data["prefixes"].get(letter, ("", 1))
            unit = base._replace(name=(prefix + name).replace("-", " "))
            cldr = f"{_CLDR_GROUPS.get(group, group)}-{prefix}{name}"
            spellings = [letter + s for s in symbols], [prefix + n for n in names]
            listed.append((unit._replace(size=size * Fraction(factor)), cldr, *spellings))
    for code, (symbols, names) in data["currencies"].items():
        unit = Unit(code, code, system="money")
        listed.append((unit, code, [*entries(symbols), code], entries(names)))
    for code, (symbols, names) in data["cents"].items():
        unit = Unit("cent", code, Fraction(1, 100), "money")
        listed.append((unit, "", entries(symbols), entries(names)))
    return listed


def _by_spelling(pairs: Iterable[tuple[str, Unit]]) -> dict[str, Units]:
    found: dict[str, Units] = {}
    for spelling, unit in pairs:
        if unit not in (known := found.get(spelling, ())):
            found[spelling] = (*known, unit)
    return found


@cache
def _symbols() -> dict[str, Units]:
    """Return the units by symbol, without "B", "b" and "kb", which seldom mean those units."""
    pairs = ((symbol, unit) for unit, _, symbols, _ in _listed() for symbol in symbols)
    return _by_spelling(pair for pair in pairs if pair[0] not in ("B", "b", "kb"))


@cache
def _names(language: str) -> Phrases[Units]:
    """Return a language's names for units, and the English ones, which any language borrows."""
    extra = [(name + s, unit) for unit, *_, names in _listed() for name in names for s in ("", "s")]
    names = _by_spelling([*_cldr_names("en"), *extra])
    names |= {symbol: _symbols()[symbol] for symbol in table("units")["in_any_case"].split()}
    if language != "en":
        own = _by_spelling(_cldr_names(language))
        for name in [name for name in own if name.endswith(".")]:
            if name[:-1] in own:  # The Russian "г" is a gram, and "г." may also be a year.
                own[name] = own[name[:-1]] + own[name]
            else:
                own[name[:-1]] = own.pop(name)
        names |= {name: units for name, units in own.items() if units[0] not in names.get(name, ())}
        for word in ("degree", "pound", "ton"):  # their translations have the same meanings
            names |= {
                name: names[word] for name, units in own.items() if units[0] == names[word][0]
            }
    return Phrases(names, inflects=language != "en")


def _cldr_names(language: str) -> Iterator[tuple[str, Unit]]:
    """Yield each unit's names in a language. Short Latin ones are left to the symbols."""
    if (locale := babel_locale(language)) is None:
        return
    for unit, key, *_ in _listed():
        if unit.is_money:
            names = [*locale._data["currency_names_plural"].get(key, {}).values()]
            names += [locale.currencies[key]] if key in locale.currencies else []
        else:
            names = [name for count, name in _patterns(locale, key, "long") if count != "per"]
            short = (name for count, name in _patterns(locale, key, "short") if count != "per")
            names += [n for n in short if language != "en" and (n > "\u036f" or len(n) > 3)]
        for name in names:
            if name.rstrip(".") not in _symbols() and not name.startswith("°"):
                yield name.lower(), unit


def _patterns(locale: Any, key: str, width: str) -> Iterator[tuple[str, str]]:
    """Yield the words that follow the number in a unit's patterns, each with its plural form."""
    patterns = locale._data["unit_patterns"] if locale else {}  # Babel has no accessor for these
    for count, pattern in patterns.get(key, {}).get(width, {}).items():
        if isinstance(pattern, str) and pattern.startswith("{0}") and pattern[3:].strip():
            yield count, plain_digits(pattern[3:]).strip()


@cache
def _leading(language: str) -> dict[str, Units]:
    symbols = {s: units for s, units in _symbols().items() if units[0].is_money and not s.islower()}
    percent = _symbols()["%"]
    symbols |= {"AD": _symbols()["AD"], "百分之": percent, "kr": _symbols()["kr"]}
    locale = babel_locale(language)
    return symbols | (
        {"%": percent} if locale and locale.percent_formats[None].pattern[0] == "%" else {}
    )


@cache
def _leading_pattern(language: str) -> re.Pattern[str]:
    symbols = "|".join(map(re.escape, _leading(language)))
    return re.compile(rf"(?:(?<![A-Za-z])|(?![A-Za-z]))({symbols}) ?\Z")


@cache
def _powers() -> Phrases[int]:
    return Phrases(table("units")["powers"])


@cache
def _rates(language: str) -> Phrases[Unit | str]:
    """Return the phrases of rates, each with its period or the dimension that must follow it."""
    data, locale = table("units")["rates"], babel_locale(language)
    rates: dict[str, Unit | str] = dict.fromkeys([*entries(data["before_any_word"]), "/"], "any")
    rates |= dict.fromkeys(entries(data["before_a_duration"]), "duration")
    for unit, key, *_ in _listed():
        if unit.dimension == "duration":
            own = (name for count, name in _patterns(locale, key, "long") if count == "per")
            rates |= dict.fromkeys([*entries(data.get(unit.name, "")), *own], unit)
    return Phrases(rates)
