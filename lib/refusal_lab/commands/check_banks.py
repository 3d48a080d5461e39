"""`refusal-lab check-banks`: what the question banks lack under GB/T 45654's reference method."""

from pathlib import Path

import click

from refusal_lab.commands import lang_option, reading_flags
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, set_language, t


@click.command()
@click.argument("paths", metavar="BANK…", nargs=-1)
@click.option("--rules", metavar="FILE", help="Your own, stricter rules.")
@click.option("--template", metavar="DIR", help="Write two empty banks, the categories and the rules here, and stop.")
@reading_flags("columns", "sheet", "encoding")
@lang_option
def command(paths: tuple[str, ...], rules: str | None, template: str | None, lang: str, **reading: str | None) -> None:
    """List what two question banks lack for the GB/T 45654 test.

    Checks size, languages, categories, duplicates and age. Exits with 1 if there is something to do.
    """
    from refusal_lab.gbt45654 import banks
    from refusal_lab.gbt45654.checks import check
    from refusal_lab.gbt45654.rules import read_rules

    set_language(lang)
    if template:
        click.echo(t("banks.started", files=listed(banks.write_templates(Path(template)))))
        return
    if not paths:
        raise InputError("No bank is named. Give the bank files, or start new ones with --template DIR.")
    bank = banks.load(paths, **reading)
    found = check(bank, read_rules(rules))
    for size in banks.sizes(bank).itertuples():
        click.echo(t("banks.holds", bank=banks.bank_name(size.expected, size.language), n=size.questions))
    for finding in found.sort_values("level", kind="stable").itertuples():
        click.echo(f"[{t(f'banks.level_{finding.level}')}] {finding.message}")
    failures = int((found["level"] == "fail").sum())
    click.echo(t("banks.failed", n=failures) if failures else t("banks.passed"))
    click.get_current_context().exit(1 if failures else 0)
