"""`refusal-lab init`: copy the notebooks out, to edit."""

import shlex
from pathlib import Path

import click

from refusal_lab.files import shipped, write_text


@click.command("init")
@click.argument("folder", metavar="DIR", type=Path)
def command(folder: Path) -> None:
    """Copy the notebooks and an example study file into DIR. Files that are already there are kept."""
    for source in [*sorted(shipped("notebooks").glob("*.ipynb")), shipped("data") / "study.toml"]:
        if (folder / source.name).exists():
            click.echo(f"Kept {folder / source.name}: it is already there.", err=True)
        else:
            text = source.read_text(encoding="utf-8")  # Beside the copies, the study file runs those.
            write_text(folder / source.name, text.replace('# notebooks = "."', 'notebooks = "."'))
    quoted = shlex.quote(str(folder))
    click.echo(f"Edit them:  jupyter lab {quoted}\nRun them:   refusal-lab run DATA --notebooks {quoted}")
