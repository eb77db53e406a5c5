"""A disk cache for compiled code that is never stale and never in the way.

Numba's own notices changes to one source file only, and raises when no folder is writable.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching

_PACKAGE = Path(__file__).parent.parent
_NEVER_COMPILED = (
    "aggregates/aggregates.py",
    "aggregates/inputs.py",
    "aggregates/stored.py",
    "classifier.py",
    "encoding/",
    "estimator/",
    "evaluation/",
    "features/",
    "generators/",
    "learning/",
)


@cache
def source_digest() -> str:
    """A digest of every source file that compiled code may depend on."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        name = path.relative_to(_PACKAGE).as_posix()
        if not name.startswith(_NEVER_COMPILED):
            digest.update(name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:24]


class DiskCache(caching.NullCache):
    """A function's compiled code on disk.

    It is loaded from the first folder that has it, and saved to the first that is writable.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._caches = [_cache_in(folder, function) for folder in _folders()]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for folder in self._caches:
            # A damaged file can raise anything while it is unpickled. Compiling is the cure.
            with suppress(Exception):
                if (code := folder.load_overload(sig, target_context)) is not None:
                    return code
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        for folder in self._caches:
            with suppress(OSError):
                try:
                    folder.save_overload(sig, cres)
                except Exception:
                    folder.flush()  # Replaces a damaged index.
                    folder.save_overload(sig, cres)
                return


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen) / "levbag"
    yield _PACKAGE / "__pycache__"
    with suppress(RuntimeError):  # A container's user may have no home.
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "levbag"


def _cache_in(folder: Path, function: Callable[..., Any]) -> Any:
    class Locator(caching._CacheLocator):
        """Tells Numba the folder, and that the code is stale once any source has changed."""

        def get_cache_path(self) -> str:
            return str(folder)

        def get_source_stamp(self) -> str:
            return source_digest()

        def get_disambiguator(self) -> str:
            # Numba names a file by the last part of the module's name, which several share.
            return f"{function.__module__}-{source_digest()}"

        @classmethod
        def from_function(cls, py_func: Any, py_file: str) -> "Locator":
            return cls()

    class Storage(caching.CompileResultCacheImpl):
        """Numba's way to store compiled code, with our locator in place of its own."""

        _locator_classes = (Locator,)  # type: ignore[assignment]

    class Cache(caching.FunctionCache):
        """Numba's cache of one function, with that storage."""

        _impl_class = Storage

    return Cache(function)  # type: ignore[no-untyped-call]
