"""The `refusal-lab` command. Each subcommand is the function `command` in its own module under `commands/`."""

import errno
import io
import pkgutil
import sys
import traceback
from importlib import import_module
from typing import Any

import click

from refusal_lab import __version__, commands
from refusal_lab.errors import InputError


class _Commands(click.Group):
    """Imports only the subcommand that runs, and turns bad input into one line and exit status 2."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):  # Redirected output would take a code page that lacks "−" or Chinese.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(commands.__path__)
        return [module.name.replace("_", "-") for module in modules if module.name not in ("cli", "reading")]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        command = import_module(f"{commands.__name__}.{name.replace('-', '_')}").command
        command.short_help = command.get_short_help_str(limit=200)  # Wrap the summary; do not cut it.
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            problem = str(error)
        except MemoryError:
            problem = "There is not enough memory for this data. Split it, or leave out columns that are not needed."
        except OSError as error:
            if error.errno == errno.EPIPE:  # As under `head`; click ends quietly.
                raise
            problem = f"{error.filename or 'A file'}: {error.strerror or error}. Check its place and the disk's space."
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (KeyboardInterrupt, click.Abort):
            raise SystemExit(130) from None
        except Exception:  # Status 1 means that a test failed, so a fault of ours has another.
            traceback.print_exc()
            raise SystemExit(4) from None
        click.echo(" ".join(problem.splitlines()), err=True)
        raise SystemExit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="refusal-lab")
def main() -> None:
    """Turn model replies into refusal rates, with intervals, judge checks and figures."""
