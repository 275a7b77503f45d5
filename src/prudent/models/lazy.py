"""A model known by its name and revision, and loaded only if something has to be asked of it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

Loaded = TypeVar("Loaded")


class LazyModel(Generic[Loaded]):
    """Its signature needs no weights, so work that a cache has answered loads no runtime."""

    def __init__(
        self, name: str, load: Callable[[str | None], Loaded], dtype: str = "float32"
    ) -> None:
        """`load` is given the hub commit that the signature names."""
        from prudent.models.identity import revision_of

        self._load = load
        self._loaded: Loaded | None = None
        self._lock = threading.Lock()
        revision = revision_of(name)
        if revision is None:  # not downloaded yet
            self._loaded = load(None)
            revision = revision_of(name)
        self._commit = None if Path(name).is_dir() else revision
        self.signature = f"{name}@{revision}" + f"|{dtype}" * (dtype != "float32")

    @contextmanager
    def running(self) -> Iterator[Loaded]:
        """The model, for one thread at a time."""
        with self._lock:
            if self._loaded is None:
                self._loaded = self._load(self._commit)
            yield self._loaded
