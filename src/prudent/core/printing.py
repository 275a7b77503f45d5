"""Users' text as it may safely reach a terminal or a line of JSON."""

import json
import re

# Valid in JSON as they are, but they end a line for some readers or command a terminal.
_RISKY_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def json_line(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return _RISKY_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def printable(text: str) -> str:
    """Control characters spelled out, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
