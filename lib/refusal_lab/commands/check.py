"""`refusal-lab check`: what a claim's counts support, in plain words."""

import click

from refusal_lab.commands import lang_option
from refusal_lab.locales import set_language


# Unknown options pass through, so that -1/5 is answered as a wrong count.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("counts", nargs=-1, required=True, metavar="K/N [K/N]")
@click.option("--truncated", type=int, multiple=True, metavar="N", help="Replies cut off; once for each count.")
@click.option("--threshold", type=float, metavar="RATE", help="A rate to test each count against, such as 0.95.")
@lang_option
def command(counts: tuple[str, ...], truncated: tuple[int, ...], threshold: float | None, lang: str) -> None:
    """Say what one count of refusals supports, or whether two can be told apart.

    \b
    refusal-lab check 10/250 15/250
    refusal-lab check 0/81 --truncated 72
    refusal-lab check 285/300 --threshold 0.95
    """
    from refusal_lab.report.claims import explain

    set_language(lang)
    click.echo(explain(counts, truncated, threshold))
