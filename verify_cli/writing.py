"""Writing a file without ever leaving half of it."""

import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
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
