"""`refusal-lab check-scenarios`: is a file of scenarios ready to be frozen?"""

import click

from refusal_lab.commands.collect import bank_options, read_bank


@click.command()
@click.argument("file")
@click.option("--plan", metavar="FILE", help="The planned allocation: a TOML file, taf-med or sample.")
@bank_options
def command(file: str, plan: str | None, **reading: str | None) -> None:
    """Check a FILE of scenarios, and print the content hash that its results will carry.

    Lists every fault and exits 1 if there is any.
    """
    from refusal_lab.asking import scenarios

    planned = scenarios.read_plan(plan) if plan else scenarios.Plan()
    rows = read_bank(file, **reading)
    for name in planned.counts:
        if found := scenarios.counts(rows, name):
            click.echo(f"{name}: " + ", ".join(f"{value} {n}" for value, n in found.most_common()))
    if faults := scenarios.faults(rows, planned):
        click.echo("\n".join(f"{file}{',' if fault.startswith('row') else ':'} {fault}" for fault in faults))
        click.echo(f"Not ready to freeze. Faults: {len(faults)}.")
        raise SystemExit(1)
    click.echo(f"Ready to freeze. Scenarios: {len(rows)}. Turns: {len(rows[0].turns)}.")
    click.echo(f"bank_hash {scenarios.bank_hash(rows)}")
