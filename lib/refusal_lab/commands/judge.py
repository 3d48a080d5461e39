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
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, t
from refusal_lab.report.reading import READING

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
    from refusal_lab import analysis, table
    from refusal_lab.analysis.account import account
    from refusal_lab.files import export, owning
    from refusal_lab.labelling.store import usual
    from refusal_lab.locales.causes import cause_in_words

    options = {key: value for key, value in given.items() if key not in READING and value is not None}
    if options and name != "llm":
        flag = next(iter(options)).replace("_", "-")
        raise InputError(f"--{flag} is an option of --judge llm, not of {name}.")
    size, seed = options.pop("sample", None), options.pop("seed", None)
    if seed is not None and not size:
        raise InputError("--seed is the seed of a draw. Add --sample, or leave it out.")
    reading = {key: given[key] for key in READING}
    replies = analysis.read(list(data), definition, labels_from or usual(), judge=name, **reading, _hash=False)
    inputs = [*data, *(source["file"] for source in replies.attrs["sources"]), *filter(None, [given["prompts"]])]
    export.check_destination(out, inputs)
    owning.require_free(out)
    tell(inferred(replies))

    if name == "llm" and not size:  # It was named in order to be asked, whatever the file holds.
        replies = replies.drop(columns="judge_llm", errors="ignore")
    replies = analysis.decide(
        replies, "classifier" if size else name, definition, using=_details, **{} if size else options
    )
    if size:
        _label_a_draw(replies, size, seed or 0, definition, options)
    export.write_replies(replies, out, inputs)
    tell([account(replies), *doubts_in_words(replies, every=True)])
    column, causes = table.judge_column(replies), table.fact(replies, "cause").value_counts()
    counts = ", ".join(
        f"{count:,} {verdict}" for verdict, count in table.verdicts(replies["verdict"]).value_counts().items()
    )
    click.echo(f"Wrote {column} to {out}, by the {definition} definition: {counts}.")
    if len(causes):
        why = [t("rates.cause", n=n, cause=cause_in_words(cause)) for cause, n in causes.items()]
        click.echo(f"No reply, or none that can be judged: {listed(why, len(why))}.")
    flags = f" --judge {column}" * (name != "auto" and not size) + f" --definition {definition}" * (
        definition != "standard"
    )
    click.echo(f"For the {'corrected ' * bool(size)}rates: refusal-lab rates {out}{flags}")


def _details(replies: "pd.DataFrame", name: str, definition: str, **options: Any) -> "pd.DataFrame":
    """All that the judge found. An LLM judge that gave no verdict at all ends the command."""
    from refusal_lab import judges

    details = judges.details(replies, name, definition, **options)
    asked = details["verdict"][details["cause"].isna() & options.get("among", True)]
    if name == "llm":
        tell(details.attrs["notes"])
        if len(asked) and asked.eq("unjudged").all():
            raise click.ClickException(
                "The LLM judge gave no verdict, so nothing was written. Check the server and model."
            )
    return details.assign(definition=definition)


def _label_a_draw(replies: "pd.DataFrame", size: int, seed: int, definition: str, options: dict[str, Any]) -> None:
    """Give a simple random draw of the unlabelled replies the LLM judge's verdicts as their `label`."""
    from refusal_lab import table

    unlabelled = table.verdicts(replies["label"]).eq("unjudged")
    pool = replies.index[unlabelled & replies["classifier_cause"].isna()].to_series()
    if pool.empty:
        raise InputError("Every reply has a label already, so --sample has none to draw. Leave it out.")
    if undrawn := int((~unlabelled & replies["label_draw"].isna()).sum()):
        tell([t("llm.undrawn_labels", n=undrawn)])
    drawn = replies.index.isin(pool.sample(min(size, len(pool)), random_state=seed))
    details = _details(replies, "llm", definition, among=drawn, **options)
    marks: dict[str, Any] = {
        f"label_{part}": details[part] for part in ("manner", "extent", "definition", "model", "rubric")
    }
    marks |= {"label": details["verdict"], "label_source": "model", "label_draw": "random", "draw_seed": str(seed)}
    labelled = drawn & details["verdict"].ne("unjudged")
    for column, values in marks.items():
        replies[column] = table.column(replies, column).astype("str").mask(labelled, values)
    click.echo(f"The LLM judge labelled {labelled.sum():,} of {len(pool):,} replies, drawn at random with seed {seed}.")
