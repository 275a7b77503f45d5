"""The samples of recent requests that listed them, so that a page can move its threshold."""

import secrets
import threading
from typing import Any

from prudent.server.faults import FaultError

MOST_KEPT = 32


class Drawn:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Any]] = {}
        self._lock = threading.Lock()

    def keep(self, request: object, drawn: object) -> str:
        """Return the name under which `find` gives `drawn` back, for an equal request."""
        with self._lock:
            self._kept[name := secrets.token_hex(16)] = request, drawn
            if len(self._kept) > MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return name

    def find(self, name: str, request: object) -> Any:
        earlier, drawn = self._kept.get(name, (None, None))
        if earlier != request:
            why = "are no longer kept" if earlier is None else "were drawn for another request"
            raise FaultError(400, "unknown_samples", f"those samples {why}", "prudent.reuse")
        return drawn
