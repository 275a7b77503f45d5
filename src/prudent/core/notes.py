"""Things the user should know that are not errors. They go to the `prudent` logger."""

import logging
from functools import lru_cache

logger = logging.getLogger("prudent")


@lru_cache(maxsize=4096)
def warn_once(message: str) -> None:
    """Say `message` the first time it comes up in this process."""
    logger.warning(message)
