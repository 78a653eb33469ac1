"""Reading what the user names, within a size limit, and writing without leaving half a file."""

import os
import sys
from typing import TYPE_CHECKING

from attest.encoding import MAX_FILE_BYTES
from attest.errors import Unreadable

if TYPE_CHECKING:
    from pathlib import Path  # slow to import, and checking a record needs none of it


def is_url(source: str) -> bool:
    return source.lower().startswith(("https://", "http://"))


def read_source(source: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """A file, a URL, or standard input for "-". Past the limit it stops, and the parser refuses."""
    if is_url(source):
        from verify_cli.web import fetch  # loaded only on demand: urllib is slow to import

        return fetch(source, limit + 1)
    if source == "-":
        return sys.stdin.buffer.read(limit + 1)
    try:
        with open(source, "rb") as file:  # noqa: PTH123
            # Asking for `limit` at once would map that much memory for every small file.
            size = os.fstat(file.fileno()).st_size or limit  # a pipe has none
            return file.read(min(size, limit) + 1)
    except IsADirectoryError:
        raise Unreadable("it is a folder; name a file, or audit a log with `verify log DIR`") from None
    except OSError as error:
        raise Unreadable(f"it cannot be read ({error.strerror})") from None


def write_whole(path: "Path", data: bytes) -> None:
    """After a crash, `path` holds either what it held before or all of `data`."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # a pipe or a device, such as /dev/null, must not be replaced
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
