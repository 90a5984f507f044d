"""Guard the machine code that numba keeps on disk.

numba trusts its cache: a damaged file raises or crashes the process, and a folder that cannot be written is an
error. Importing this module makes each of those cost a compilation instead, for PyTensor's functions too.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching

CHECKSUM_BYTES = 32


class _CheckedFiles(caching.IndexDataCacheFile):
    """Each file of code ends in a checksum, which numba alone would ignore, as pickle does.

    The checksum covers what the code is for. Two processes that save at once can take the same file name, and
    the index may then list one's code under the other's argument types.
    """

    def load(self, key: Any) -> Any:
        self._key = key
        with suppress(Exception):  # unpickling can raise anything
            return super().load(key)
        return None

    def save(self, key: Any, data: Any) -> None:
        self._key = key
        super().save(key, data)

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return {key: name for key, name in super()._load_index().items() if self._is_data_name(name)}
        return {}

    def _is_data_name(self, name: str) -> bool:
        return bool(name == self._data_name(int(name.split(".")[-2])))

    def _load_data(self, name: str) -> Any:
        content = Path(self._data_path(name)).read_bytes()
        code, checksum = content[:-CHECKSUM_BYTES], content[-CHECKSUM_BYTES:]
        return pickle.loads(code) if checksum == self._checksum(code) else None

    def _save_data(self, name: str, data: Any) -> None:
        code = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(code + self._checksum(code))

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(repr((self._version, self._source_stamp, self._key)).encode() + code).digest()


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """The last resort, when no folder can be written: read any code that lies beside the source."""

    def ensure_cache_path(self) -> None:
        pass


caching.IndexDataCacheFile = _CheckedFiles
# numba has this guard around each load and save, but uses it only on Windows.
caching.Cache._guard_against_spurious_io_errors = lambda self: suppress(OSError)
caching.CacheImpl._locator_classes.append(_ReadOnlyLocator)
