"""Writes a file whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path`, and then rename, so that a failure leaves the old file."""
    # Renaming would destroy a pipe or a device. It refuses a folder by itself.
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise OSError(errno.EINVAL, "Not a regular file; choose another path", str(path))
    path = path.resolve()
    draft = path.with_name(f".ferrofit-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        is_other = error.filename not in (None, str(draft))
        raise OSError(
            error.errno, error.strerror, error.filename if is_other else str(path)
        ) from None
    finally:
        draft.unlink(missing_ok=True)
