"""Things the user should know that are not errors. They go to the `prudent` logger."""

import logging
import threading
from functools import lru_cache

logger = logging.getLogger("prudent")

_said = lru_cache(maxsize=4096)(logger.warning)
_saying = threading.RLock()  # or two threads could each find a message new


def warn_once(message: str) -> None:
    """Say `message` the first time it comes up in this process."""
    with _saying:
        _said(message)
