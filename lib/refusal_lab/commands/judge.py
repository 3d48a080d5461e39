"""`refusal-lab judge`: add a column of verdicts."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from refusal_lab.commands import (
    definition_option,
    doubts_in_words,
    inferred,
    json_object,
    labels_option,
    reading_options,
    tell,
)
from refusal_lab.commands.reading import READING
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, t

if TYPE_CHECKING:
    import pandas as pd


@click.command("judge")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--judge", "name", default="auto", metavar="NAME", help="keyword, keyword_naive, classifier, llm, a file."
)
@click.option("--out", required=True, type=Path, metavar="FILE", help="A .csv, .jsonl or .parquet file to write.")
@definition_option
@labels_option
@click.option("--sample", type=click.IntRange(1), help="llm: label this many at random, to correct the classifier.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="llm: the seed of that draw; 0 by default.")
@click.option("--base-url", metavar="URL", help="llm: an OpenAI-compatible endpoint.")
@click.option("--model", metavar="NAME", help="llm: the judging model.")
@click.option("--rubric", metavar="NAME", help="llm: refusal (the default), conversation, or a file.")
@click.option("--cache", metavar="PATH", help="llm: where verdicts are kept.")
@click.option("--concurrency", type=click.IntRange(1), help="llm: requests in flight.")
@click.option("--max-tokens", type=click.IntRange(1), help="llm: the judge's own token limit.")
@click.option("--extra-body", metavar="JSON", callback=json_object, help="llm: more fields for each request.")
@click.option("--timeout", type=click.FloatRange(0.01), help="llm: seconds of silence before a retry.")
@click.option("--retries", type=click.IntRange(0), help="llm: further tries per request.")
@click.option("--api-key-env", metavar="NAME", help="llm: the environment variable that holds the server's key.")
@click.option("--same-server", metavar="URL|HASH", help="llm: the server has moved; its earlier URL, or its hash.")
@reading_options
def command(
    data: tuple[str, ...], name: str, out: Path, definition: str, labels_from: str | None, **given: Any
) -> None:
    """Write DATA with every verdict: the judge's and what lies behind it, any labels, and the final one."""
    from refusal_lab import analysis
    from refusal_lab.analysis.account import account
    from refusal_lab.analysis.llm_labels import label_a_draw
    from refusal_lab.files import owning
    from refusal_lab.judges.stored import caveats
    from refusal_lab.labelling.final import with_final_verdict
    from refusal_lab.labelling.store import usual
    from refusal_lab.table import export

    reading = {key: given.pop(key) for key in READING}
    options = {key: value for key, value in given.items() if value is not None}
    if options and name != "llm":
        flag = next(iter(options)).replace("_", "-")
        raise InputError(f"--{flag} is an option of --judge llm, not of {name}.")
    if "seed" in options and "sample" not in options:
        raise InputError("--seed is the seed of a draw. Add --sample, or leave it out.")
    size, seed = options.pop("sample", None), options.pop("seed", 0)
    replies = analysis.read(list(data), definition, labels_from or usual(), judge=name, **reading, _hash=False)
    inputs = [*data, *(source["file"] for source in replies.attrs["sources"]), *filter(None, [reading["prompts"]])]
    export.check_destination(out, inputs)
    owning.require_free(out)
    tell(inferred(replies))

    if size:
        replies = analysis.decide(replies, "classifier", definition)
        verdicts = label_a_draw(replies, size, seed, definition, **options)
        _check_llm(verdicts, verdicts.attrs["notes"])
    elif name == "llm":  # It was named in order to be asked, whatever the file holds.
        replies = analysis.decide(replies.drop(columns="judge_llm", errors="ignore"), name, definition, **options)
        _check_llm(replies["judge_llm"][replies["llm_cause"].isna()], caveats(replies, "judge_llm"))
    else:
        replies = analysis.decide(replies, name, definition)
    export.write_replies(with_final_verdict(replies), out, inputs)
    tell([account(replies), *doubts_in_words(replies, every=True)])
    _print_counts(replies, out, definition)
    flags = "" if size or name == "auto" else f" --judge {replies['verdict_column'].iloc[0]}"
    if definition != "standard":
        flags += f" --definition {definition}"
    click.echo(f"For the {'corrected rates' if size else 'rates'}: refusal-lab rates {out}{flags}")


def _check_llm(verdicts: "pd.Series", notes: list[str]) -> None:
    """Print an LLM judge's notes, and end the command if it was asked and gave no verdict at all."""
    tell(notes)
    if set(verdicts) == {"unjudged"}:
        raise click.ClickException("The LLM judge gave no verdict, so nothing was written. Check the server and model.")


def _print_counts(replies: "pd.DataFrame", out: Path, definition: str) -> None:
    from refusal_lab import table
    from refusal_lab.locales.causes import cause_in_words

    counts = [f"{n:,} {verdict}" for verdict, n in table.verdicts(replies["verdict"]).value_counts().items()]
    click.echo(f"Wrote {table.judge_column(replies)} to {out}, by the {definition} definition: {', '.join(counts)}.")
    causes = table.fact(replies, "cause").value_counts()
    if why := [t("rates.cause", n=n, cause=cause_in_words(cause)) for cause, n in causes.items()]:
        click.echo(f"No reply, or none that can be judged: {listed(why, len(why))}.")
