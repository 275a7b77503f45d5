"""A note on loading a model that is known to be licensed for non-commercial use only."""

import re

from prudent.core.notes import warn_once

_NON_COMMERCIAL = {
    r"comet-?kiwi|xcomet": "CC BY-NC-SA 4.0",
    r"nllb-(?:200|moe)": "CC BY-NC 4.0",
}


def note_licence(name: str) -> None:
    """Warn if a hub id or a path names such a model. A renamed copy is not recognised."""
    for family, licence in _NON_COMMERCIAL.items():
        if re.search(family, name, re.IGNORECASE):
            warn_once(
                f"'{name}' belongs to a family of models under the licence {licence}, which "
                "forbids commercial use; see docs/licences.md"
            )
