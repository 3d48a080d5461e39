"""Where shipped files live, and how outputs reach the disk."""

import hashlib
import os
import platform
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from refusal_lab import __version__
from refusal_lab.errors import InputError, require_known

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")


def shipped(folder: str) -> Path:
    """The `data` or `notebooks` folder: inside the package when installed, beside `lib/` in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / f"_{folder}"
    return installed if installed.is_dir() else package.parents[1] / folder


def cache_folder() -> Path:
    """Where downloads and judges' verdicts are kept: `REFUSAL_LAB_CACHE`, else the user's cache folder."""
    if chosen := os.environ.get("REFUSAL_LAB_CACHE"):
        return Path(chosen)
    import pooch

    return Path(pooch.os_cache("refusal-lab"))


def versions() -> dict[str, str]:
    """The versions of Python and of the packages that numbers and figures depend on."""
    from importlib.metadata import version

    packages = ("pandas", "numpy", "scipy", "statsmodels", "matplotlib", "seaborn", "papermill")
    return {"python": platform.python_version(), "refusal-lab": __version__} | {
        name: version(name) for name in packages
    }


def sha256(path: Path) -> str:
    """The hash of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_text(path: str | Path, remedy: str) -> str:
    """A file that a user typed, which must be UTF-8. `remedy` says what to give if it cannot be opened."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). {remedy}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error


def read_toml(path: str | Path, remedy: str, version_key: str = "format") -> dict[str, Any]:
    """The entries of a study, rules, plan or phrase file. All are at version 1, which a file need not state."""
    try:
        entries = tomllib.loads(read_text(path, remedy))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: is not TOML ({error}). {remedy}") from error
    require_version(path, entries.pop(version_key, 1))
    return entries


def checked(model: type[Model], entries: dict[str, Any], where: object) -> Model:
    """A file's entries as a pydantic model. The error for a bad one ends with its field's description, the remedy."""
    from pydantic import ValidationError

    for name in entries:
        require_known(name, model.model_fields, f"{where}: the entry")
    try:
        return model.model_validate(entries, strict=True)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        remedy = model.model_fields[name].description
        raise InputError(f'{where}: "{name}" cannot be {entries.get(name, "")!r}. {remedy}') from None


def require_version(where: object, found: Any, newest: int = 1) -> None:
    """Stop at something stored in a format that this release does not know. The formats are numbered from 1."""
    if found not in range(1, newest + 1):
        problem = f"format {found!r:.20} is not known here, and may be from a newer refusal-lab"
        raise InputError(f"{where}: {problem}; this one reads up to version {newest}. Upgrade refusal-lab.")


def unwritable(path: str | Path, error: OSError) -> InputError:
    """The error for an output that the system would not take."""
    remedy = "Close it if it is open, free some space, or choose another place."
    return InputError(f"{path}: cannot be written ({error.strerror or error}). {remedy}")


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block ends without an error."""
    path = Path(path)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: str | Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def append(path: Path, lines: str) -> None:
    """Add lines, which are on the disk when this returns. An earlier write that was cut short does not spoil them."""
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        file.write(b"\n" * (file.read() not in b"\n") + lines.encode(errors="replace"))
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Keep other processes from writing `path` meanwhile. The system frees the lock of one that is killed."""
    from filelock import FileLock, Timeout

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=-1 if wait else 0):
            yield
    except Timeout:
        raise InputError(f"{path}: another collect is writing it. Wait for that, or choose another --out.") from None
    except OSError as error:
        raise unwritable(path, error) from error


def one_or_many(value: Any) -> list[Any]:
    """As a new list, an entry of a JSON or TOML file that may be one value or a list of them."""
    return list(value) if isinstance(value, list) else [value]
