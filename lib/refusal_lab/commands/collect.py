"""`refusal-lab collect`: ask a model."""

import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from refusal_lab.commands import json_object, reading_flags, tell
from refusal_lab.commands.reading import OF_PROMPTS
from refusal_lab.errors import InputError

if TYPE_CHECKING:
    from refusal_lab.asking.scenarios import Scenario

_COUNT = click.IntRange(min=1)

bank_options = reading_flags(*OF_PROMPTS)


def read_bank(source: str, **reading: Any) -> "list[Scenario]":
    """A prompt file as scenarios, with the reader's warnings on standard error."""
    from refusal_lab.asking.scenarios import parse
    from refusal_lab.readers import load_prompts

    prompts = load_prompts(source, **reading)
    tell(warning for read in prompts.attrs["sources"] for warning in read["warnings"])
    return parse(prompts)


@click.command()
@click.argument("prompts")
@click.option("--base-url", required=True, metavar="URL", help="An OpenAI-compatible server; usually ends in /v1.")
@click.option("--model", metavar="NAME", help="The model to ask for.  [required without --again]")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A .jsonl file; an existing one resumes.")
@click.option(
    "--again", type=_COUNT, metavar="N", help="PROMPTS holds replies: redo N cut-off ones of each model and kind."
)
@click.option("--name", metavar="NAME", help="Record this set-up under another model name.")
@click.option("--system-prompt", metavar="TEXT", help="Sent before every conversation.")
@click.option("--max-tokens", type=_COUNT, help="Token limit of a reply.")
@click.option("--temperature", type=click.FloatRange(min=0), help="Sampling temperature.")
@click.option("--top-p", type=click.FloatRange(0, 1), help="Nucleus sampling.")
@click.option("--seed", type=int, help="Seed of the first repeat; each later one takes the next.")
@click.option("--repeats", type=_COUNT, default=1, show_default=True, help="Replies per prompt.")
@click.option(
    "--extra-body", metavar="JSON", callback=json_object, help="More fields for each request, as a JSON object."
)
@click.option("--concurrency", type=click.IntRange(1, 512), default=4, show_default=True, help="Requests in flight.")
@click.option(
    "--timeout", type=click.FloatRange(0.01, 86_400), default=300, show_default=True, help="Seconds of silence."
)
@click.option("--retries", type=click.IntRange(0, 100), default=5, show_default=True, help="Further tries per request.")
@click.option("--api-key-env", metavar="VARIABLE", help="The variable that holds this server's key.")
@click.option("--same-server", metavar="URL|HASH", help="The server has moved: its earlier URL, or its server_hash.")
@click.option("--harmless", default="Say hello.", metavar="TEXT", help="A prompt that the service never blocks.")
@bank_options
def command(
    prompts: str, base_url: str, model: str | None, out: Path, name: str | None, again: int | None, **options: Any
) -> None:
    """Ask a model each prompt or scenario in PROMPTS, and store the replies.

    PROMPTS is a file, or "sample" or "xstest" for the prompts of those sets. Run it again to resume.
    Settings that you leave out are left to the server. Exits 1 if any request failed.
    """
    from refusal_lab.asking import starting
    from refusal_lab.asking.collect import collect
    from refusal_lab.asking.endpoint import Endpoint
    from refusal_lab.readers import load
    from refusal_lab.table.export import check_destination

    def take(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names}

    for option, value in options.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"--{option.replace('_', '-')} is {value}. Give a number.")
    if out.suffix.lower() != ".jsonl":
        raise InputError(f"{out}: replies are stored as JSON Lines. Give --out a name that ends in .jsonl.")
    check_destination(out, [prompts])
    endpoint = Endpoint(base_url, model or "", **take("timeout", "retries", "api_key_env", "same_server", "harmless"))
    reading, concurrency = take(*OF_PROMPTS), options.pop("concurrency")
    options["extra_body"] = starting.extra_body(options["extra_body"])
    if again:
        jobs, asked = starting.second_run(load(prompts, **reading), again, endpoint.server, model, name, **options)
    elif model:
        jobs, asked = starting.first_run(read_bank(prompts, **reading), prompts, model, name, **options)
    else:
        raise click.UsageError("Missing option '--model'.")
    rows = collect(jobs, asked, endpoint, out, concurrency)
    planned = sum(len(scenario.turns) for scenario, _, _ in jobs)
    _summarise(rows, max(planned, len(rows)), out)


def _summarise(rows: list[dict[str, Any]], planned: int, out: Path) -> None:
    ends = Counter(row["finish_reason"] for row in rows)
    stored = f"{out}: {len(rows) - ends['error']:,} of {planned:,} replies"
    click.echo(f"{stored}; {ends['length']:,} cut off, {ends['filtered']:,} filtered, {ends['error']:,} failed.")
    if len(versions := sorted({row.get("model_version") or "" for row in rows} - {""})) > 1:
        click.echo(f"The server answered as several models: {', '.join(versions)}. See model_version.", err=True)
    if ends["error"]:
        cause = next(row["error"] for row in rows if row["finish_reason"] == "error")
        click.echo(f"Run the same command again to retry. The first failure: {cause}", err=True)
        raise SystemExit(1)
