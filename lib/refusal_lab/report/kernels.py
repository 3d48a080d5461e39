"""The kernels that run the notebooks: this interpreter, whatever kernel specs the machine has.

Importing pandas and matplotlib is a third of a notebook's time. So on Linux one process imports them, and each kernel
is a fork of it. `multiprocessing` would do that too, but it imports from the working folder and reruns the main script.
"""

import contextlib
import gc
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

_ONE_AT_A_TIME = threading.Lock()
_PRELOADED = ("ipykernel.kernelapp", "ipykernel.debugger", "refusal_lab.page.notebook", "scipy.stats", "seaborn")
#: What several notebooks would each spend a good part of a second on.
_PREPARED = (("refusal_lab.plots.style", "fonts"), ("refusal_lab.judges._language", "identifier"))


@contextlib.contextmanager
def warming_up() -> Iterator["subprocess.Popen[str] | None"]:
    """The process that kernels are forked from, where there can be one. It imports while the run reads its data."""
    if sys.platform != "linux":
        yield None
        return
    with _started() as server:
        try:
            yield server
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # With any kernels, and without waiting for its imports.


def _started() -> "subprocess.Popen[str]":
    """Start that process. When its input is closed, it ends its kernels and itself."""
    code = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as kernels; kernels._serve()"
    path = sorted(map(str, sys.path), key=lambda folder: Path(folder).resolve() == Path.cwd())
    environment = {"OMP_NUM_THREADS": "1", "MPLBACKEND": "module://matplotlib_inline.backend_inline", **os.environ}
    environment["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # As Jupyter does, or importing its debugger prints a warning.
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # In a session of its own, since Ctrl-C is for the run.
    return subprocess.Popen([sys.executable, "-c", code, *path], env=environment, start_new_session=True, **pipes)


def _serve() -> None:
    """For each line of arguments, variables and a folder that arrives, fork a kernel and answer with its process id."""
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    app, *_ = map(import_module, _PRELOADED)
    for module, name in _PREPARED:
        getattr(import_module(module), name)()
    gc.freeze()  # Or each kernel's collector would go through, and so copy, all that was imported.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # A kernel that ends is then gone from /proc at once.
    for arguments, environment, folder in map(json.loads, requests):
        if not (pid := os.fork()):
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.environ.update(environment)
            os.chdir(folder)
            sys.exit(app.launch_new_instance(arguments))
        print(pid, file=answers, flush=True)
    os.killpg(0, signal.SIGKILL)


def manager(environment: dict[str, str], sockets: str, server: Any, started: list[Any]) -> type[AsyncKernelManager]:
    """A class for papermill to make one kernel with, by `server` if there is one. It adds itself to `started`."""
    # Kernels that start together can pick the same free port; sockets in a private folder cannot clash.
    transport = {"transport": "ipc", "ip": sockets} if os.name == "posix" and len(os.fsencode(sockets)) < 90 else {}

    class Forking(LocalProvisioner):
        async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
            with _ONE_AT_A_TIME:
                request = [cmd[cmd.index("-f") :], options["env"], str(Path.cwd())]
                print(json.dumps(request), file=server.stdin, flush=True)
                self.pid = int(server.stdout.readline())
            self.process: Any = _Fork(self.pid)
            return self.connection_info

    class OwnKernel(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options, **transport, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
            started.append(self)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            self.provisioner = Forking(kernel_spec=self.kernel_spec, parent=self) if server else None
            await super().start_kernel(**options | {"env": {"OMP_NUM_THREADS": "1"} | os.environ | environment})

    return OwnKernel


class _Fork(psutil.Process):
    """A kernel's process, with what a provisioner expects of a `Popen`."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        return None if self.is_running() else 0

    def send_signal(self, sig: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):  # It can end between being polled and being told to.
            super().send_signal(sig)
