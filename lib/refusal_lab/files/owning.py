"""Which files are ours to replace: those that we wrote, and that nobody has changed since.

Each folder that we write in gets a hidden list, to which the name and hash of each new file are added.
"""

import itertools
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from refusal_lab import files
from refusal_lab.errors import InputError

LIST = ".refusal-lab-wrote"
_FORMAT = 1


def is_ours(path: Path) -> bool:
    """Whether this is a file that we wrote, unchanged."""
    return path.is_file() and files.sha256(path) in _hashes(path)


def require_free(path: Path) -> None:
    """Stop if writing here would lose something."""
    if path.exists() and not is_ours(path):
        why = "has changed since refusal-lab wrote it" if _hashes(path) else "is not recorded as written by refusal-lab"
        raise InputError(f"{path}: {why}, so it is left as it is. Choose another name, or move it away.")


def claim(path: Path, content: Path) -> None:
    """Record that `content` is about to take the name `path`. That comes first, so that a kill disowns nothing."""
    digest = files.sha256(content)
    if digest not in _hashes(path):
        files.append(path.with_name(LIST), json.dumps({"format": _FORMAT, "file": path.name, "sha256": digest}) + "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """As `files.atomic`, but a different file of that name that is not ours is first moved aside, which is said."""
    with files.atomic(path) as scratch:
        yield scratch
        if path.is_file() and not is_ours(path) and files.sha256(path) != files.sha256(scratch):
            kept = path.rename(kept_name(path))
            print(f"{path} may hold your own work, so it was moved to {kept}.", file=sys.stderr)
        claim(path, scratch)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, as `replacing` does."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def kept_name(path: Path) -> Path:
    """A free name beside a file or folder, for what is moved aside."""
    stem, suffix = (path.name, "") if path.is_dir() else (path.stem, path.suffix)
    names = (path.with_name(f"{stem}.kept-{number}{suffix}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def _hashes(path: Path) -> set[str]:
    listing = path.with_name(LIST)
    found = set()
    for line in listing.read_bytes().splitlines() if listing.is_file() else ():
        with suppress(ValueError, LookupError, TypeError):  # A line that was cut short proves nothing.
            entry = json.loads(line)
            if entry["format"] == _FORMAT and entry["file"] == path.name:
                found.add(entry["sha256"])
    return found
