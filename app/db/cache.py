"""An in-process cache of values that are expensive to build from the database."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any

from cachetools import LRUCache

MAX_CACHE_ENTRIES = 16


class VersionedCache:
    """A thread-safe LRU cache that holds one version of each key."""

    def __init__(self) -> None:
        # Each key's build lock, and its value by version.
        self._entries = LRUCache[Hashable, tuple[Lock, dict[Hashable, Any]]](MAX_CACHE_ENTRIES)
        self._lock = Lock()

    def get_or_build[Value](
        self, key: Hashable, version: Hashable, build: Callable[[], Value]
    ) -> Value:
        """Return the value of `key` at `version`. Concurrent callers share one call of `build`.

        Any other version is released before the build, since values can be large.
        """
        with self._lock:
            build_lock, values_by_version = self._entries.setdefault(key, (Lock(), {}))
        with build_lock:
            if version not in values_by_version:
                values_by_version.clear()
                values_by_version[version] = build()
            value: Value = values_by_version[version]
            return value
