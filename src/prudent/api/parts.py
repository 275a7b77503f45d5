"""The parts that can be named, ours and other packages'."""

import math
from typing import Any

from prudent.compare.judges.correctness import JUDGES
from prudent.core.settings.defaults import DEFAULT_QUANTIFIER
from prudent.formats.named import FORMATS
from prudent.parsing.named import PARSERS
from prudent.quantifiers.named import QUANTIFIERS
from prudent.rules.named import RULES
from prudent.rules.utilities import UTILITIES


def parts() -> dict[str, Any]:
    """As JSON types."""
    described = {
        name: {
            "direction": (found := QUANTIFIERS[name]).direction,
            "range": [edge if math.isfinite(edge) else None for edge in found.range],
            "needs": found.needs,
            "cost": found.cost,
            "cheap": found.is_cheap,
        }
        for name in QUANTIFIERS.names()
    }
    named = {"rules": RULES, "utilities": UTILITIES, "parsers": PARSERS, "formats": FORMATS}
    others = {kind: registry.names() for kind, registry in named.items()}  # type: ignore[attr-defined]
    others |= {"judges": [*JUDGES], "rule_settings": {n: RULES[n].reads for n in RULES.names()}}
    return {"quantifiers": described, "default": DEFAULT_QUANTIFIER, **others}
