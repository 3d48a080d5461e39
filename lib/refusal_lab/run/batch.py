"""Executing notebooks with papermill, several at a time."""

import contextlib
import logging
import os
import re
import signal
import sys
import tempfile
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.manager import AsyncKernelManager
from papermill.exceptions import PapermillExecutionError
from tqdm import tqdm

from refusal_lab.exchange import prepared
from refusal_lab.run import plan, publish, report
from refusal_lab.run.kernels import manager, warm_up
from refusal_lab.run.plan import Task

#: The calls that take a notebook's time. Some judge every reply several times.
_COSTLY = r"\.figure\(|rl\.(?:truncation|what_moves|prepare)\("


def run(tasks: Sequence[Task], out: Path, jobs: int | None = None) -> list[str]:
    """Execute the tasks and put their report under `out`. Returns one line for each notebook that failed."""
    publish.check_destination(out, tasks)
    warming = warm_up() if sys.platform == "linux" else contextlib.nullcontext()  # It imports while the data is read.
    with warming as server, tempfile.TemporaryDirectory(prefix="rl-", ignore_cleanup_errors=True) as scratch:
        plan.prepare(tasks, Path(scratch))
        with publish.staging(out) as staging:
            # A kernel idles for a second as it starts and stops, so one more than the cores keeps them busy.
            errors = _execute_all(tasks, staging, out, Path(scratch), server, jobs or min((os.cpu_count() or 1) + 1, 4))
            report.write(tasks, errors, staging)
    return [f"{Path(task.run, task.name)} failed: {error}" for task, error in zip(tasks, errors, strict=True) if error]


def _execute_all(tasks: Sequence[Task], staging: Path, out: Path, scratch: Path, server: Any, jobs: int) -> list[str]:
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    kernels: list[AsyncKernelManager] = []
    with ThreadPoolExecutor(jobs) as pool, tqdm(total=len(tasks), unit="notebook", desc="Running") as progress:
        # The longest go first, so that no core waits for one of them at the end.
        longest = sorted(tasks, key=lambda task: -len(re.findall(_COSTLY, task.code)))
        running = {pool.submit(_execute, task, staging / task.run, scratch, server, kernels): task for task in longest}
        try:
            for done in as_completed(running):
                report.export_notebook(running[done], staging, out)
                progress.set_postfix_str(running[done].name, refresh=False)
                progress.update()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for kernel in kernels:
                with contextlib.suppress(AttributeError, OSError, TypeError):  # It has not started, or has ended.
                    if kernel.has_kernel:
                        os.kill(kernel.provisioner.pid, signal.SIGTERM)  # type: ignore[union-attr]
            raise
    errors = {id(task): future.result() for future, task in running.items()}
    return [errors[id(task)] for task in tasks]


def _execute(task: Task, folder: Path, scratch: Path, server: Any, kernels: list[AsyncKernelManager]) -> str:
    """Run one notebook into `folder`. Returns the cause of its failure, or ""."""
    environment = {prepared.FOLDER_VARIABLE: str(scratch), prepared.PAGE_VARIABLE: task.name}
    sockets = scratch / uuid.uuid4().hex[:8]

    # papermill reads braces in a path as a template, so it gets a plain scratch path.
    executed = sockets.with_suffix(".ipynb")
    nbformat.write(nbformat.read(task.path, as_version=4), executed)
    error = ""
    try:
        papermill.execute_notebook(
            executed,
            executed,
            task.given | ({"out": str(folder)} if "out" in task.defaults else {}),
            kernel_name="python3",
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            kernel_manager_class=manager(environment, str(sockets), server, kernels),
            extra_arguments=["--log-level=CRITICAL"],  # A kernel may log its own shutdown as an error.
        )
    except PapermillExecutionError as failure:
        error = f"cell {failure.exec_count}, {failure.ename}: {failure.evalue}"
    except Exception as failure:  # A kernel that died or never started must not cost the other notebooks' output.
        error = f"{type(failure).__name__}: {failure}"
    (folder / "notebooks").mkdir(parents=True, exist_ok=True)
    (folder / "notebooks" / task.path.name).write_bytes(executed.read_bytes())
    return " ".join(error.split())[:600]
