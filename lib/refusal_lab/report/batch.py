"""Executing notebooks with papermill, several at a time."""

import contextlib
import errno
import logging
import os
import re
import signal
import tempfile
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.manager import AsyncKernelManager
from papermill.exceptions import PapermillExecutionError
from tqdm import tqdm

from refusal_lab.errors import InputError
from refusal_lab.locales import t
from refusal_lab.report import executed, html, plan, prepared, publish
from refusal_lab.report.kernels import manager
from refusal_lab.report.plan import Task
from refusal_lab.report.privacy import Veil

#: The calls that take a notebook's time. Some judge every reply several times.
_COSTLY = r"\.figure\(|rl\.(?:truncation|what_moves|compare_judges)\("
_NO_SPACE = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))


@dataclass
class _Run:
    """What a run's notebooks share. It has a `veil` unless its report may quote."""

    out: Path
    staging: Path
    scratch: Path
    server: Any
    veil: Veil | None
    kernels: list[AsyncKernelManager] = field(default_factory=list)


def run(planned: plan.Plan, jobs: int | None = None, server: Any = None) -> list[str]:
    """Execute the plan's tasks and write their report. Returns one line for each notebook that failed.

    The kernels are forked from `server`, if there is one.
    """
    tasks, out = planned.tasks, planned.out
    publish.check_destination(out, tasks)
    # A kernel idles for a second as it starts and stops, so one more than the cores keeps them busy.
    jobs = jobs or min((os.cpu_count() or 1) + 1, 4)
    with tempfile.TemporaryDirectory(prefix="rl-", ignore_cleanup_errors=True) as scratch:
        veil = None if planned.quotes else Veil(scratch)
        plan.prepare(tasks, Path(scratch), veil)
        with publish.staging(out) as staging:
            errors = _execute_all(tasks, _Run(out, staging, Path(scratch), server, veil), jobs)
            html.write(tasks, [_publishable(error, veil) for error in errors], staging, veil)
    return [f"{Path(task.run, task.name)} failed: {error}" for task, error in zip(tasks, errors, strict=True) if error]


def _execute_all(tasks: Sequence[Task], run: _Run, jobs: int) -> list[str]:
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    errors = {}
    with ThreadPoolExecutor(jobs) as pool, tqdm(total=len(tasks), unit="notebook", desc="Running") as progress:
        # The longest go first, so that no core waits for one of them at the end.
        longest = sorted(tasks, key=lambda task: -len(re.findall(_COSTLY, task.code)))
        running = {pool.submit(_execute, task, run): task for task in longest}
        try:
            for done in as_completed(running):
                task = running[done]
                notebook, errors[id(task)] = done.result()
                executed.save(task, notebook, run.staging, run.out, run.veil)
                progress.set_postfix_str(task.name, refresh=False)
                progress.update()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for kernel in run.kernels:
                with contextlib.suppress(AttributeError, OSError, TypeError):  # It has not started, or has ended.
                    if kernel.has_kernel:
                        os.kill(kernel.provisioner.pid, signal.SIGTERM)  # type: ignore[union-attr]
            raise
    return [errors[id(task)] for task in tasks]


def _execute(task: Task, run: _Run) -> tuple[nbformat.NotebookNode, str]:
    """Run one notebook. Returns it with its outputs, and the cause of its failure or ""."""
    environment = {prepared.FOLDER_VARIABLE: str(run.scratch), prepared.PAGE_VARIABLE: task.name}
    environment[prepared.QUOTES_VARIABLE] = "" if run.veil else "1"
    sockets = run.scratch / uuid.uuid4().hex[:8]
    settled = {"out": str(run.staging / task.run), "quotes": not run.veil}
    (run.staging / task.run).mkdir(exist_ok=True)

    # papermill reads braces in a path as a template, so it gets a plain scratch path.
    copy = sockets.with_suffix(".ipynb")
    error = ""
    try:
        nbformat.write(nbformat.read(task.path, as_version=4), copy)
        papermill.execute_notebook(
            copy,
            copy,
            task.given | {name: value for name, value in settled.items() if name in task.defaults},
            kernel_name="python3",
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            kernel_manager_class=manager(environment, str(sockets), run.server, run.kernels),
            extra_arguments=["--log-level=CRITICAL"],  # A kernel may log its own shutdown as an error.
        )
    except PapermillExecutionError as failure:
        error = f"cell {failure.exec_count}, {failure.ename}: {failure.evalue}"
    except Exception as failure:  # A kernel that died or never started must not cost the other notebooks' output.
        error = f"{type(failure).__name__}: {failure}"
    if any(words in error for words in _NO_SPACE):
        raise InputError(
            f"There is no space left for the report, in {run.out} or in {run.scratch.parent}. "
            "Free some and run again; any earlier report is as it was."
        )
    return nbformat.read(copy, as_version=4), " ".join(error.split())[:600]


def _publishable(error: str, veil: Veil | None) -> str:
    if veil and veil.quotes(error):
        return f"{error.partition(':')[0]}: {t('page.output_unquoted')}"
    return veil(error) if veil else error
