"""Reading and writing files, with errors that name them and no half-written output."""

import os
import shutil
import uuid
from pathlib import Path

from matlower.errors import FileError, InvalidTypeError, InvalidValueError

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(
            f"a path must be a str or a Path, not {type(path).__name__}"
        )
    if "\0" in str(path):
        raise InvalidValueError(f"a path cannot hold a null character: {path!r}")
    return Path(path)


def read(path: PathLike) -> bytes:
    file = as_path(path)
    try:
        return file.read_bytes()
    except OSError as error:
        raise FileError(f"{file}: cannot read: {error.strerror}") from error


def write_atomically(path: PathLike, data: bytes) -> None:
    """Replaces the file at `path` with `data`, or leaves it as it was."""
    file = as_path(path)
    try:
        if file.exists() and not file.is_file():
            # A device or a pipe, such as /dev/stdout, must not be renamed over.
            file.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(file)), data)
    except OSError as error:
        raise FileError(f"{file}: cannot write: {error.strerror}") from error


def _replace(file: Path, data: bytes) -> None:
    draft = file.with_name(f".matlower-{uuid.uuid4().hex}")
    try:
        draft.write_bytes(data)
        if file.exists():
            # Renaming would succeed even on a file that is write-protected.
            file.open("ab").close()
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
