"""Reading and writing files, with errors that name them and no half-written output."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Mapping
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
    write_all_atomically({as_path(path): data})


def write_all_atomically(contents: Mapping[Path, bytes]) -> None:
    """Replaces no file until all the new ones have been written."""
    drafts: dict[Path, Path] = {}
    try:
        for file, data in contents.items():
            if as_path(file).exists() and not file.is_file():
                # A device or a pipe, such as /dev/stdout, must not be renamed over.
                file.write_bytes(data)
                continue
            real = Path(os.path.realpath(file))
            draft = drafts[file] = real.with_name(f".matlower-{uuid.uuid4().hex}")
            draft.write_bytes(data)
            if real.exists():
                # Renaming would succeed even on a file that is write-protected.
                real.open("ab").close()
                shutil.copymode(real, draft)
        for file, draft in drafts.items():
            draft.replace(os.path.realpath(file))
    except OSError as error:
        raise FileError(f"{file}: cannot write: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
