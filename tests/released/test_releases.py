"""What a release handed out keeps working. Its folder holds its notebooks, and a list of the names that it promised."""

import inspect
import json
import pkgutil
import tomllib
from pathlib import Path
from string import Formatter

import click
import pytest

from refusal_lab import banks, locales, parameters, scenarios, study
from refusal_lab.cli import main
from refusal_lab.files import shipped
from tests import inline
from tests.released.surface import NOTEBOOKS, RELEASES, SURFACE, lost, promised
from tests.sentences import sentences_in

FORMATS = Path(__file__).parents[1] / "formats"
NAMES = sorted(path.stem for path in NOTEBOOKS["0.1"].glob("*.ipynb"))


@pytest.mark.parametrize("lang", locales.LANGUAGES)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("release", RELEASES)
def test_its_notebooks_run_to_their_end_and_draw_their_figures(release, name, lang, tmp_path):
    record = inline.run(name, tmp_path, NOTEBOOKS[release], lang=lang)
    figures = SURFACE[release]["runs"]["sample"]["keys"].get(f"/notebooks/{name}/figures", "")
    assert (record["status"], record["stopped"]) == ("done", False)
    assert "|".join(sorted(record["figures"])) == figures
    assert record["faults"] == []


@pytest.mark.parametrize(("name", "arguments"), promised("arguments"))
def test_what_they_import_takes_the_same_arguments(name, arguments):
    """An argument marked = could be given by keyword only, so it may move."""
    found = pkgutil.resolve_name(name)
    now = inspect.signature(found).parameters if arguments else {}
    placed = [argument for argument in arguments.split() if not argument.startswith("=")]
    assert list(now)[: len(placed)] == placed
    assert set(arguments.replace("=", "").split()) <= set(now)


@pytest.mark.parametrize("lang", locales.LANGUAGES)
def test_their_wording_keys_need_no_new_values(lang):
    for key, given in promised("wording"):
        area, name = key.split(".", 1)
        needed = {field for _, field, _, _ in Formatter().parse(locales.strings(lang, area)[name]) if field}
        assert needed <= set(given.split()), key


@pytest.mark.parametrize(("name", "flags"), promised("flags"))
def test_its_commands_keep_their_flags(name, flags):
    command = main.get_command(click.Context(main), name)
    assert set(flags.split()) <= {flag for option in command.params for flag in option.opts + option.secondary_opts}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("release", RELEASES)
def test_each_notebook_keeps_its_parameters_and_their_defaults(release, name):
    folders = NOTEBOOKS[release], shipped("notebooks")
    then, now = (parameters.declared(inline.cells(name, folder)[0]) for folder in folders)
    assert then.items() <= now.items()


def test_the_sentences_in_its_notebooks_keep_their_chinese():
    used = {text for name in NAMES for cell in inline.cells(name, NOTEBOOKS["0.2"]) for text in sentences_in(cell)}
    locales.set_language("zh")
    assert len(used) > 400
    assert [text for text in sorted(used) if text not in locales._chinese()] == []


def test_its_study_rules_and_plan_files_open_whole():
    stored = {kind: tomllib.loads((FORMATS / f"{kind}-v1.toml").read_text()) for kind in ("study", "rules", "plan")}
    opened = study.read(FORMATS / "study-v1.toml")
    assert opened == stored["study"]
    assert len(study.grid(opened, FORMATS)) == 8
    assert stored["rules"].items() <= banks.read_rules(FORMATS / "rules-v1.toml").items()
    assert scenarios.read_plan(FORMATS / "plan-v1.toml") == scenarios.Plan(5, 3, stored["plan"]["counts"])


def test_the_check_of_a_runs_output_notices_a_loss():
    found = lost("sample", json.loads((FORMATS / "results-v1.json").read_text(encoding="utf-8")))
    assert {"figures/judge_rates.png", "/notebooks/02_compare_judges"} <= set(found)
    assert "/notebooks/01_explore_dataset/tables/rates/rate" not in found
