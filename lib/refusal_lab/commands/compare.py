"""`refusal-lab compare`: did the new version get worse? The exit status says, for CI."""

import json
from typing import Any

import click

from refusal_lab import commands
from refusal_lab.errors import InputError
from refusal_lab.locales import set_language, t


@click.command("compare")
@click.argument("old")
@click.argument("new", required=False)
@commands.version_options
@click.option("--order", default="", metavar="A,B,…", help="The versions from oldest to newest, if nothing else says.")
@click.option("--judge", default="auto", metavar="NAME", help="keyword, classifier, a judge's file or a column.")
@commands.definition_option
@commands.partial_option
@commands.doubts_option
@commands.labels_option
@commands.form_options
@commands.lang_option
@commands.reading_options
def command(old: str, new: str | None, order: str, judge: str, form: str | None, lang: str, **given: Any) -> None:
    """Say whether a new version got worse: exit status 0 for pass, 1 for fail, 3 for inconclusive.

    Worse is more refusals of should-answer prompts, or fewer of should-refuse prompts. Give two files, the older
    first, or one file or folder that holds several versions.
    """
    import refusal_lab as rl
    from refusal_lab import table
    from refusal_lab.analysis import account, comparing
    from refusal_lab.labelling.store import usual
    from refusal_lab.locales import tables
    from refusal_lab.report import paper
    from refusal_lab.report.parameters import as_list
    from refusal_lab.stats.gate import worst

    set_language(lang)
    before, after, margin = (given.pop(name) for name in ("before", "after", "margin"))
    every = given.pop("all_doubts") or bool(form)
    given["partial"] = False if given.pop("partial_as_answer") else None
    given["labels_from"] = given["labels_from"] or usual()
    if judge == "llm":  # A gate never asks a server.
        judge = "judge_llm"
    replies = rl.prepare({"before": old, "after": new} if new else old, judge, _hash=False, **given)
    commands.tell(commands.inferred(replies))
    versions, pairs = comparing.versions_to_compare(replies, before, after, order=as_list(order), gate=True)
    if not pairs:
        raise InputError(f"{old}: {commands.nothing_to_compare(versions['model'].unique(), '--order')}")
    versions = versions[versions["model"].isin([name for pair in pairs for name in pair])]
    found = comparing.gates(versions, pairs, margin)

    causes = table.fact(versions, "cause")[table.is_refusal(versions["verdict"]).isna()].dropna().unique()
    notes = [*found.attrs["notes"], *commands.doubts_in_words(versions, every, causes)]
    if found["corrected"].any():
        notes.append(t("gate.labels_define"))
    if form in ("markdown", "latex"):  # Such a table says by itself how it was counted.
        notes = [*found["explanation"], *notes, account.labels_used(versions)]
        click.echo(getattr(rl, f"to_{form}")(found, notes, title=comparing.headline(found)))
    elif form == "json":
        commands.tell([*notes, account.account(versions), comparing.about_partial(found)])
        click.echo(json.dumps(tables.plain(found), ensure_ascii=False, indent=1))
    else:
        foot = "\n".join(filter(None, [*notes, account.account(versions), comparing.about_partial(found)]))
        parts = [comparing.headline(found), tables.text(paper.view(found, 60)), *found["explanation"], foot]
        click.echo("\n\n".join(parts))
    click.get_current_context().exit(commands.EXIT_STATUS[worst(found["outcome"])])
