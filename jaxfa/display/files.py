"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from jaxfa.errors import InputError

Destination = str | os.PathLike[str]


def check_destination(path: Destination) -> Path:
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {str(path)!r}: its folder does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {str(path)!r}: it is a folder or a device. Give the name of a file.")
    return target


def write(path: Destination, text: str, encoding: str = "utf-8") -> None:
    """A file that was there stays as it was until the new one is complete, and passes on its permissions."""
    target = check_destination(path)
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("x", encoding=encoding, errors="backslashreplace", newline="") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)


def delivered(text: str, path: Destination | None, encoding: str = "utf-8") -> str | None:
    """Write the text to the path, or return it if there is none."""
    if path is None:
        return text
    write(path, text, encoding)
    return None
