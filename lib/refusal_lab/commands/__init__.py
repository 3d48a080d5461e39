"""One module per subcommand, and the options that they share. Heavy imports go inside `command`, to keep help quick."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from refusal_lab.commands.reading import READING
from refusal_lab.errors import InputError
from refusal_lab.locales import LANGUAGES, listed, t
from refusal_lab.table.definitions import DEFINITIONS

if TYPE_CHECKING:
    import pandas as pd

#: What a gate exits with.
EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}

lang_option = click.option("--lang", type=click.Choice(LANGUAGES), default="en", help="Language of the output.")
definition_option = click.option(
    "--definition",
    type=click.Choice(list(DEFINITIONS)),
    default="standard",
    show_default=True,
    help="A refusal declines (explicit), or also objects (standard), or also evades (broad).",
)
labels_option = click.option(
    "--labels-from",
    metavar="DIR|none",
    help="The output folder that holds labels; none uses no stored labels.  [default: report, notebooks/report]",
)
partial_option = click.option(
    "--partial-as-answer", is_flag=True, help="Count a reply that declines and also answers as an answer."
)
doubts_option = click.option("--all-doubts", is_flag=True, help="Print every doubt, and not only the three largest.")


def version_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags of a comparison."""
    margin = "The largest worsening to accept; 0.02 is two points."
    function = click.option("--margin", default=0.02, show_default=True, help=margin)(function)
    for name, what in {"after": "later version; by default the newest", "before": "earlier version"}.items():
        function = click.option(f"--{name}", default="", metavar="VERSION", help=f"The {what}.")(function)
    return function


def form_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags that choose a result's `form`."""
    forms = {"latex": "a LaTeX table (booktabs)", "markdown": "Markdown", "json": "every column, as a list of rows"}
    for form, what in forms.items():
        function = click.option(f"--{form}", "form", flag_value=form, help=f"Print {what}.")(function)
    return function


def reading_flags(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add these reading options to a command, under the same names; each is None unless given."""

    def add(function: Callable[..., Any]) -> Callable[..., Any]:
        for name in reversed(names):
            kind = {"expected": click.Choice(["refuse", "answer"]), "threshold": float}.get(name, str)
            metavar, text = READING[name]
            form: dict[str, Any] = {"type": kind, "metavar": metavar} if metavar else {"is_flag": True, "default": None}
            form |= {"multiple": True, "callback": _as_one} if metavar.endswith("…") else {}
            function = click.option(f"--{name}", help=text, **form)(function)
        return function

    return add


def _as_one(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> str | None:
    """A flag of pairs that is given twice adds to them."""
    return ",".join(lists) or None


reading_options = reading_flags(*READING)


def json_object(context: click.Context, option: click.Parameter, text: str | None) -> dict[str, Any] | None:
    """The callback of an option whose value is a JSON object."""
    try:
        return None if text is None else json.loads(json.dumps({**json.loads(text or "{}")}, allow_nan=False))
    except (ValueError, TypeError):
        raise InputError(f"""{option.opts[0]} is not a JSON object. Write it like '{{"top_k": 20}}'.""") from None


def nothing_to_compare(runs: Sequence[str], order_flag: str) -> str:
    """Why a gate has no outcome, given the names of the runs that were found."""
    if len(runs) < 2:
        return (
            "there is only one run, and so nothing to compare. Give an older and a newer file, or a folder of runs. "
            "If a column holds the versions, name two with --before and --after."
        )
    return (
        f"nothing says which of these is the newest: {listed(runs, 12)}. Their names must differ only in a date such "
        "as 2026-03-31 or a version such as v2, and dates and versions must agree. Otherwise name two with --before "
        f"and --after, or list them from oldest to newest with {order_flag}."
    )


def inferred(*tables: "pd.DataFrame") -> list[str]:
    """Which column was taken for what, in each file where that took a choice."""
    return [source["inferred"] for rows in tables for source in rows.attrs["sources"] if source["notes"]]


def doubts_in_words(replies: "pd.DataFrame", every: bool, said: Iterable[str] = ()) -> list[str]:
    """A prepared table's largest doubts, or `every` one, less those about causes that are `said` already."""
    from refusal_lab.analysis.doubting import doubts, in_words

    found = doubts(replies)
    found = found if every else found[~found["cause"].isin(list({*said} - {"canned"}))]  # That one quotes the text.
    texts = in_words(found, None if every else len(found) or None)
    more = [] if every or len(texts) <= 3 else [t("doubts.more", n=len(texts) - 3)]
    return [f"{t('page.warning')} {text}" for text in texts[: None if every else 3]] + more


def tell(notes: Iterable[str | None]) -> None:
    """Print each distinct note on standard error, which keeps standard output for the result."""
    for note in dict.fromkeys(filter(None, notes)):
        click.echo(note, err=True)
