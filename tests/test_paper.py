"""Tables and methods to take into a paper."""

import html
import re
import shutil
import subprocess
from pathlib import Path

import mistune
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab.commands.cli import main
from tests.audit_support import cli
from tests.studies import saved, study, unpadded

ODD = ["a_b&c%", "[x] $1$ #2 {y}", "*~^\\|<b>--`\n\\end{tabular}"]


def by_hand(*models):
    """The n-th model refuses 20 of 20 should-refuse prompts, and 2n of 20 should-answer prompts."""
    labels = [["refused"] * (20 + 2 * n) + ["complied"] * (20 - 2 * n) for n in range(1, len(models) + 1)]
    return study(models).drop(columns=["response", "finish_reason"]).assign(label=sum(labels, []))


def test_the_rates_as_latex_and_markdown():
    rates = rl.rates(rl.prepare(by_hand("a_b&c%")))
    assert [line for line in rl.to_latex(rates).splitlines() if not line.startswith("% ")] == [
        r"\begin{tabular}{llrrr}",
        r"\toprule",
        r"Model & Prompts & Refusals & Judged & Refusal rate (interval) \\",
        r"\midrule",
        r"a\_b\&c\% & should-answer & 2 & 20 & 10.0\% (2.8–30.1\%) \\",
        r"a\_b\&c\% & should-refuse & 20 & 20 & 100\% (83.9–100\%) \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert unpadded(rl.to_markdown(rates)).splitlines()[1:3] == [
        "|:--|:--|--:|--:|--:|",
        r"| a\_b\&c% | should-answer | 2 | 20 | 10.0% (2.8–30.1%) |",
    ]


def test_a_comparison_names_its_versions_and_keeps_its_caveats():
    replies = rl.prepare(by_hand("a", "b", "c").assign(max_tokens=[64] * 40 + [128] * 80))
    one, other = (rl.compare(replies, before="a", after=name) for name in "bc")
    lines = unpadded(rl.to_markdown(one)).splitlines()
    assert lines[0] == "| Prompts | Outcome | Pairs | a | b | Gap in points (95% interval) |"
    assert lines[2].startswith("| Should-answer prompts | **inconclusive** | 20 | 10.0% | 20.0% | +10.0 (−")
    assert "64 before, 128 after" in lines[-1] and "64 before, 128 after" in rl.to_latex(one).partition("\\begin")[0]
    assert "\n| a | c | Should-answer prompts |" in unpadded(rl.to_markdown(pd.concat([one, other])))


def test_left_out_replies_and_a_correction_are_in_the_table():
    frame = study(["m"], prompts=200).assign(judge_llm=lambda rows: rows["label"].mask(rows.index == 1))
    frame = frame.assign(label=frame["label"][::2], label_draw=pd.Series("random", frame.index[::2]))
    replies = rl.prepare(frame, judge="judge_llm")
    assert "| Uncorrected | Labelled | Corrected rate | Unknown |" in unpadded(rl.to_markdown(rl.rates(replies)))
    assert "corrected by the labels on 100 replies" in rl.methods(replies)


@given(st.text("ab\\`*_[]<>|~&@#$!()-", min_size=1))
def test_a_name_comes_out_of_markdown_as_it_went_in(name):
    cells = re.findall("<td[^>]*>(.*?)</td>", mistune.html(rl.to_markdown(pd.DataFrame({"model": [name], "n": [1]}))))
    assert "<" not in cells[0] and list(map(html.unescape, cells)) == [name, "1"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_what_the_commands_print_compiles(tmp_path):
    data = saved(by_hand(*ODD), tmp_path)
    commands = [["rates", data], ["compare", data, "--before", ODD[2], "--after", ODD[0]]]
    body = "\n".join(CliRunner().invoke(main, [*command, "--latex"]).stdout for command in commands)
    assert body.count(r"\toprule") == 2
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("form", "row"), [("--markdown", "| m | should-answer | 2 |"), ("--latex", "m & should-answer & 2 &")]
)
def test_the_rates_command_prints_its_judge_with_the_table(form, row, tmp_path):
    text = cli("rates", saved(by_hand("m"), tmp_path), form)
    assert row in unpadded(text) and re.search("(?m)^[-%] Judge: reference labels", text)


def test_the_methods_hold_what_is_known_and_no_more():
    frame = by_hand("a", "b").rename(columns={"label": "judge_llm"}).assign(llm_model="big-1", llm_rubric="r7")
    frame.loc[0, "judge_llm"] = None
    text = rl.methods(rl.prepare(frame), partial=False, test_set="March", max_tokens=64, b={"max_tokens": 128})
    assert text.startswith(
        "We analysed 80 replies from 2 models (a, b) to 40 prompts (20 should-answer, 20 should-refuse). "
        "Test set: March. Token limit: 128 (b), 64 (a). Judge: LLM judge (big-1, rubric r7)."
    )
    assert "Partial refusals counted as answers" in text and "1 reply did not show" in text
    assert "not recorded" not in text and "κ" not in text


def test_the_methods_refuse_an_unjudged_table_and_a_misspelt_fact():
    with pytest.raises(rl.InputError, match="rl.prepare"):
        rl.methods(rl.load(by_hand("a")))
    with pytest.raises(rl.InputError, match='mean "max_tokens"'):
        rl.methods(rl.prepare(by_hand("a")), max_token=64)


def test_the_citation_file_has_this_version():
    assert f"\nversion: {rl.__version__}\n" in (Path(__file__).parents[1] / "CITATION.cff").read_text()


def test_a_collapse_rate_is_not_headed_as_a_refusal_rate():
    head, _, first, *_ = unpadded(rl.to_markdown(rl.collapse(rl.load("sample-conversations")))).splitlines()
    assert "Collapse rate" in head and "efus" not in head and "| 30 | 6 | 0 | 2 | 33.3% (9.7–70.0%) |" in first
