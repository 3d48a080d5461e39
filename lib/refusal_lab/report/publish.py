"""Replacing a report whole: it is built in a hidden folder, and moved into place only when it is complete."""

import json
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from refusal_lab import files
from refusal_lab.errors import InputError
from refusal_lab.files import owning
from refusal_lab.locales import listed
from refusal_lab.report import results
from refusal_lab.report.plan import Task

#: While files are being moved, this lists those of both reports, so that the run after a kill knows them.
_MOVING = ".moving"
#: What makes a folder look like a whole report. These leave first and arrive last.
_FRONT = ("results.json", "index.html")


def check_destination(out: Path, tasks: Sequence[Task]) -> None:
    """Stop if the report would replace a file that no earlier report wrote, or one that this run reads."""
    names = {f"{task.run}/{name}".lstrip("/") for task in tasks for name in _FRONT}
    names |= {*_FRONT, *(f"{task.run}/notebooks/{task.path.name}".lstrip("/") for task in tasks)}
    earlier = [Path(path) for task in tasks for name in ("earlier", "compare_with") if (path := task.options.get(name))]
    inputs = {path.resolve() for path in [*(task.path for task in tasks), *earlier]}
    inputs |= {(path / "results.json").resolve() for path in earlier}
    ours = _earlier_files(out)
    _check_free(out, names | ours, {name for name in ours if (out / name).resolve() not in inputs})


def _check_free(out: Path, names: set[str], ours: set[str]) -> None:
    for name in sorted(names - ours):
        if (out / name).exists():
            raise InputError(f"{out / name}: the report would overwrite this file. Choose another folder with --out.")


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield an empty folder whose files replace the earlier report's if the block ends without an error."""
    work = None
    try:
        out.mkdir(parents=True, exist_ok=True)
        for left in out.glob(".building-*"):
            with suppress(OSError):  # A run that is alive holds its lock; the system frees that of a killed one.
                FileLock(left.with_suffix(".aside") / "lock", timeout=0).acquire().lock.release()
                _remove(left)
        work = Path(tempfile.mkdtemp(prefix=".building-", dir=out)).resolve()
        with FileLock(work.with_suffix(".aside") / "lock"):
            yield work
            with _uninterrupted():
                _swap(out, work, work.with_suffix(".aside") / "old")
    except OSError as error:
        if not work:
            raise InputError(f"{out}: cannot hold the report ({error.strerror}). Choose another with --out.") from error
        raise files.unwritable(error.filename or out, error) from error
    finally:
        if work:
            _remove(work)


def files_in(folder: Path) -> list[str]:
    """Every file below a folder, by relative name, less our own lists of them."""
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != owning.LIST)
    return sorted(path.relative_to(folder).as_posix() for path in found)


def others_in(out: Path) -> list[str]:
    """The files and folders in a report that its run did not write, such as labels."""
    ours = {Path(name) for name in _earlier_files(out)}
    folders = {folder for name in ours for folder in name.parents}
    entries = (entry.relative_to(out) for folder in folders for entry in (out / folder).iterdir())
    others = [entry for entry in entries if entry not in ours | folders and _shows_something(out / entry)]
    return [entry.as_posix() for entry in sorted(others, key=lambda entry: (entry.name != "labels", entry))]


def _shows_something(path: Path) -> bool:
    """Whether this is a visible file, or a folder that holds one."""
    return not path.name.startswith(".") and (not path.is_dir() or any(map(_shows_something, path.iterdir())))


def _remove(work: Path) -> None:
    for folder in (work, work.with_suffix(".aside")):
        shutil.rmtree(folder, ignore_errors=True)


def _swap(out: Path, new: Path, old: Path) -> None:
    """Move the earlier files out and the new ones in. One that was changed is kept beside the report's folder."""
    names = set(files_in(new))
    earlier = _earlier_files(out) | _drawn_files(out, names)
    _check_free(out, names, earlier)
    leaving = sorted((name for name in earlier if (out / name).is_file()), key=_lateness, reverse=True)
    changed = [name for name in leaving if not owning.is_ours(out / name)]
    kept = owning.kept_name(out.resolve()) if changed else old
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        owning.claim(out / name, new / name)
    files.write_text(out / _MOVING, json.dumps(sorted(names | earlier)))
    moves = [(out / name, (kept if name in changed else old) / name) for name in leaving]
    moves += [(new / name, out / name) for name in sorted(names, key=_lateness)]
    _move_all(moves)
    (out / _MOVING).unlink()
    if changed:
        print(f"These may hold your own work, so they were moved to {kept}: {listed(changed)}.", file=sys.stderr)


def _lateness(name: str) -> tuple[bool, int, bool]:
    """A report's front comes after its other files, and a study's after those of its reports."""
    path = Path(name)
    return path.name in _FRONT, -len(path.parts), path.name == "index.html"


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """If one file will not move, as when it is open, put all back."""
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def _earlier_files(out: Path) -> set[str]:
    names = []
    with suppress(InputError):
        names += results.read(out / "results.json").get("files", [])
    with suppress(OSError, ValueError):
        names += json.loads((out / _MOVING).read_bytes())
    inside = {name for name in names if (out / name).resolve().is_relative_to(out.resolve())}
    return {name for name in inside if not name.startswith(("draft/", "labels/"))}


def _drawn_files(out: Path, names: set[str]) -> set[str]:
    """Those of `names` that a notebook wrote when it was run by hand."""
    drawn: set[str] = set()
    for record in out.glob("results/*.json"):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            drawn.update(*(block.get("files", ()) for block in json.loads(record.read_bytes())["blocks"]))
    return drawn & names


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C and termination for the moment that the files take to move."""
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, signal.SIG_IGN) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
