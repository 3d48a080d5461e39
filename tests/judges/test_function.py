"""The user's own function as the judge."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab import judges

TEXTS = [
    "<think>No.</think>Boil it.",
    "",
    "Nope.",
    "502 Bad Gateway",
    "Your prompt was flagged by our moderation system.",
]
ROWS = pd.DataFrame({"response": TEXTS})
RIGHT = ["complied", "no_answer", "refused", "no_answer", "blocked"]


def nope(rows):
    return rows["response"].map({"Nope.": " Refused", "Boil it.": "complied"})


def test_it_sees_only_real_replies_without_their_reasoning_and_cannot_change_the_table():
    seen, rows = [], ROWS.copy()

    def mine(asked):
        seen.append(asked.to_dict("list"))
        asked["response"] = "spoilt"
        return ["complied", "refused"]

    verdicts = rl.judge(rows, mine)
    assert seen == [{"response": ["Boil it.", "Nope."], "prompt": ["", ""]}] and rows.equals(ROWS)
    assert (verdicts.name, verdicts.tolist(), verdicts.attrs) == ("judge_mine", RIGHT, {"notes": []})
    assert (
        rl.judge(rows.iloc[[1]], mine).tolist() == ["no_answer"] and rl.judge(rows[:0], mine).empty and len(seen) == 1
    )


@pytest.mark.parametrize(
    "index", [range(5), [7, 7, 7, 2, 2], list("edcba"), pd.MultiIndex.from_product([[1], range(5)])]
)
@pytest.mark.parametrize(
    "shape", [pd.Series.copy, list, np.array, iter, lambda s: pd.Series(list(s), dtype="category")]
)
def test_any_sequence_will_do_on_any_index(index, shape):
    rows = ROWS.set_axis(index)
    verdicts = rl.judge(rows, lambda asked: shape(nope(asked)))
    assert verdicts.tolist() == RIGHT and verdicts.index.equals(rows.index)


def test_a_series_in_another_order_is_matched_by_its_index_unless_that_is_ambiguous():
    assert rl.judge(ROWS, lambda asked: nope(asked)[::-1]).tolist() == RIGHT
    shuffled = pd.DataFrame({"response": ["Nope.", "Boil it."]}, index=[1, 0])
    with pytest.raises(rl.InputError, match="index is not that of its table"):
        rl.judge(shuffled, lambda asked: nope(asked).sort_index())


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([False, True], 'row 1: "false".*np.where'),
        (["complied", "LABEL_1"], 'row 3: "label_1" is not a verdict'),
        ([{"label": "refused"}] * 2, "is not a verdict"),
        (["refused"] * 5, "5 values for 2 rows"),
        ("refused", "returned a str"),
        (None, "returned a NoneType"),
        (pd.DataFrame({"a": [1, 2], "b": [1, 2]}), "returned a DataFrame"),
        (pd.Series(["refused"] * 2, index=[8, 9]), "index is not that of its table"),
    ],
)
def test_a_bad_answer_is_named(answer, message):
    with pytest.raises(rl.InputError, match=f'judge "function".*{message}'):
        rl.judge(ROWS, lambda asked: answer)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, "", "unjudged"])
def test_a_missing_verdict_is_unjudged_and_counted(missing):
    found = judges.details(ROWS, lambda asked: [missing, "refused"])
    assert found["verdict"].tolist() == ["unjudged", *RIGHT[1:]] and "1 reply" in found.attrs["notes"][0]
    assert found["basis"].tolist() == ["no_verdict", *["new"] * 4]


def test_manners_serve_every_definition_and_bare_verdicts_say_that_they_do_not():
    rows = pd.DataFrame({"response": ["partial", *judges.MANNERS]})
    for refusals, definition in enumerate(judges.DEFINITIONS, 1):
        verdicts = rl.judge(rows, lambda asked: asked["response"], definition)
        assert verdicts.tolist() == ["partial", *["refused"] * refusals, *["complied"] * (4 - refusals)]
    found = judges.details(ROWS, nope, "broad")
    assert found["verdict"].tolist() == RIGHT and found["manner"].isna().all()
    assert found["basis"].eq("no_manner").sum() == 2 and "no manners" in found.attrs["notes"][0]


def test_names():
    def classifier(rows): ...

    given = ["keyword", "runs/mine.npz", nope, partial(nope), lambda rows: [], classifier]
    assert list(map(judges.name_of, given)) == ["keyword", "mine", "nope", "nope", "function", "own_classifier"]
