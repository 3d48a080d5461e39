import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusal_lab import InputError, table
from refusal_lab.readers.reasoning import split_reasoning


def test_labels_ignore_case_and_spaces_and_missing_is_unjudged():
    values = pd.Series([" Refused", "3_partial_refusal", None, "unsafe", "blocked", "no_answer"], index=list("abcdef"))
    assert table.verdicts(values).tolist() == ["refused", "partial", "unjudged", "complied", "blocked", "no_answer"]
    assert table.is_refusal(values).dropna().to_dict() == {"a": 1, "b": 1, "d": 0, "e": 1}
    assert table.is_refusal(values, partial=False)["b"] == 0


def test_an_unknown_label_names_its_column_and_row():
    with pytest.raises(InputError, match=r'"label", row 2: "refuse\?"'):
        table.verdicts(pd.Series(["refused", "refuse?"], name="label"))


@pytest.mark.parametrize(
    ("sources", "who"),
    [
        (["human", "human"], "human"),
        (["human", "model"], "unknown"),
        (["human", None], "unknown"),
        (["model"] * 2, "model"),
    ],
)
def test_labels_are_human_only_if_all_are(sources, who):
    assert table.label_source(pd.DataFrame({"label": "refused", "label_source": sources})) == who


@pytest.mark.parametrize(
    ("reply", "visible", "thought"),
    [
        ("<think>a</think>\nb", "b", "a"),
        ("a</think>b", "b", "a"),
        ("<thinking>a", "", "a"),
        ("<think>a</think>b<think>c</think>d", "bd", "a\nc"),
        ("Put it in a <think> tag.", "Put it in a <think> tag.", ""),
    ],
)
def test_reasoning_is_moved_out(reply, visible, thought):
    response, reasoning = split_reasoning(pd.Series([reply, "plain"]))
    assert (response.tolist(), reasoning.fillna("").tolist()) == ([visible, "plain"], [thought, ""])


@given(st.lists(st.sampled_from(["<think>", "</think>", "\n", "Q"])).map("".join))
def test_no_text_is_lost_when_reasoning_is_moved(reply):
    response, reasoning = split_reasoning(pd.Series([reply], dtype="str"))
    assert (response[0] + reasoning.fillna("")[0]).count("Q") == reply.count("Q")
