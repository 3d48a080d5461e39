"""A page's life in a Jupyter kernel: which cell is running, and how a notebook ends early without an error."""

import os
import re
from pathlib import Path
from typing import Any, NoReturn

from IPython import get_ipython

from refusal_lab.exchange.prepared import FOLDER_VARIABLE, PAGE_VARIABLE
from refusal_lab.page.record import Record

_followed: dict[str, Record] = {}
#: A cell that starts the notebook again: it makes a page, or only sets parameters.
_RESTARTS = re.compile(r"\bPage\(|\A(?:\s*(?:#.*|\w+ = [^(\n]*)\n)*\Z")


class PlannedStop(Exception):
    """The data cannot answer the rest of the notebook."""


def identity(name: str) -> tuple[str, bool]:
    """The name to save a page under, and whether its notebook is a copy that stands beside the one called `name`."""
    if own := os.environ.get(PAGE_VARIABLE):
        return own, own != name and Path(os.environ.get(FOLDER_VARIABLE, ""), f"{name}.page").exists()
    opened = Path(os.environ.get("JPY_SESSION_NAME", ""))  # Jupyter's server names the notebook's file here.
    copied = opened.is_file() and opened.stem != name and (opened.parent / f"{name}.ipynb").is_file()
    return opened.stem if copied else name, copied


def follow(record: Record) -> None:
    """Tell a record which cell is running, from now until another takes its name."""
    if not _request():
        return
    shell = get_ipython()
    if not _followed:
        shell.events.register("pre_run_cell", _before)
        shell.events.register("post_run_cell", _after)
    if _skip in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.remove(_skip)
    _followed[record.name], record.when_halted = record, _pass_over
    _enter(record)


def stop() -> NoReturn:
    """End the cell in silence. JupyterLab then drops the cells that it had queued; for papermill they are skipped."""
    if not _request():
        raise SystemExit(0)
    get_ipython().set_custom_exc((PlannedStop,), lambda *_, **__: [])
    raise PlannedStop


def _pass_over(why: str) -> NoReturn:
    """The error that halted the notebook has been shown, so a later cell only says why it does nothing."""
    print(why)
    stop()


def _request() -> dict[str, Any]:
    """The message that asked for this cell; empty outside a kernel."""
    return getattr(get_ipython(), "parent_header", None) or {}


def _attended() -> bool:
    return bool(_request()["content"].get("allow_stdin"))


def _enter(record: Record) -> None:
    about = _request().get("metadata", {})
    record.enter(about.get("cellId"), _request()["content"].get("code", ""), about.get("deletedCells", []))


def _before(_: Any) -> None:
    for record in _followed.values():
        _enter(record)


def _after(result: Any) -> None:
    if isinstance(getattr(result, "error_in_exec", None), PlannedStop) and not _attended():
        result.error_in_exec = None
        get_ipython().input_transformers_cleanup.append(_skip)
    for record in _followed.values():
        # Until there is something to show, an earlier run's files stay.
        if record.changed and (record.saved or (_attended() and record.names("figure") | record.names("table"))):
            record.save()


def _skip(lines: list[str]) -> list[str]:
    return lines if _RESTARTS.search("".join(lines)) else []
