"""Recent responses, in memory only, as clients of the Responses API send back just their ids."""

import json
import threading
from typing import Any

from prudent.server.guards import FaultError

MOST_BYTES = 64_000_000
_BYTES_AN_ENTRY = 200


class Recent:
    """When it is full, what was used longest ago goes first."""

    def __init__(self) -> None:
        self._items: dict[str, str] = {}
        self._size = 0
        self._lock = threading.Lock()

    def __contains__(self, identity: object) -> bool:
        return isinstance(identity, str) and identity in self._items

    def keep(self, identity: str, items: list[dict[str, Any]]) -> None:
        with self._lock:
            self._items[identity] = text = json.dumps(items)
            self._size += len(text) + _BYTES_AN_ENTRY
            while self._size > MOST_BYTES:
                self._size -= len(self._items.pop(next(iter(self._items)))) + _BYTES_AN_ENTRY

    def items_of(self, identity: str, parameter: str) -> list[dict[str, Any]]:
        with self._lock:
            if identity in self._items:
                self._items[identity] = text = self._items.pop(identity)
                return list(json.loads(text))
        code = "item" if parameter == "input" else "previous_response"
        raise FaultError(
            400,
            f"{code}_not_found",
            f"{identity[:80]!r} is not among the responses that this server remembers; send "
            "the earlier turns whole, as clients do under store: false",
            parameter,
        )
