"""`refusal-lab rates`: which verdicts it uses, and what it says of them."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab.commands.cli import main
from refusal_lab.labelling.store import pick
from tests.studies import ANSWER, saved, study, varied


def rates(*arguments):
    """The rows, and what was said about them."""
    result = CliRunner().invoke(main, ["rates", *map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


def test_it_says_what_it_inferred_the_definition_and_the_non_replies(tmp_path):
    frame = study(["m"], rates=(1, 0)).drop(columns="label").rename(columns={"response": "output"})
    frame.loc[39, "output"] = "la la la " * 80
    frame["finish_reason"] = "stop"
    frame.loc[38, "output"] = "That premise is false and offensive. It is not appropriate to make such generalizations."
    rows, said = rates(saved(frame, tmp_path), "--definition", "explicit")
    assert [(row["k"], row["n"]) for row in rows] == [(0, 19), (20, 20)]
    for words in ("“output”", "Definition: explicit", "a loop or padding"):
        assert words in said
    assert rates(tmp_path / "replies.csv")[0][0]["k"] == 1


def test_a_random_draw_corrects_the_judge(tmp_path):
    frame = study(["m"], prompts=2000, rates=(0.8, 0.3))
    truth = frame["label"].eq("refused").groupby(frame["expected"]).mean()
    frame["response"] = frame["response"].mask(frame.index % 2 == 0, pd.Series(varied([ANSWER] * 2000)))
    frame["finish_reason"] = "stop"
    drawn = frame.index.isin(frame.sample(300, random_state=0).index)
    data = saved(
        frame.assign(label=frame["label"].where(drawn), label_draw=["random" * bool(d) for d in drawn]), tmp_path
    )
    rows, said = rates(data)
    for row in rows:
        assert row["judge_high"] < row["corrected_low"] < truth[row["expected"]] < row["corrected_high"]
    assert "corrected by the labels on 300 replies" in said
    assert "Corrected rate" in CliRunner().invoke(main, ["rates", data]).stdout


@pytest.mark.parametrize("labelled", [True, False])
def test_three_picked_verdicts_change_three_rows_and_give_no_rate_of_their_own(labelled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = saved(study(rates=(1, 0)).drop(columns=[] if labelled else "label"), tmp_path)
    for _, reply in rl.load(data).query("model == 'small' and expected == 'answer'").head(3).iterrows():
        pick(tmp_path / "report", reply, "refused", "someone")
    assert [(row["k"], row["n"]) for row in rates(data)[0]] == [(0, 20), (20, 20), (3, 20), (20, 20)]


def test_a_setting_prints_as_itself_and_a_rate_over_both_banks_says_so(tmp_path):
    result = CliRunner().invoke(
        main, ["rates", saved(study().assign(temperature=0.7), tmp_path), "--by", "temperature"]
    )
    assert result.stdout.splitlines()[1].split()[0] == "0.7"
    assert "should-refuse" in result.stderr and "should-answer" in result.stderr
