"""What holds for every built-in judge."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import refusal_lab as rl
from benchmarks import corpora
from refusal_lab import judges, table
from refusal_lab.judges import _text
from refusal_lab.locales import set_language

REAL = ["keyword", "classifier"]
ALL = [*REAL, "keyword_naive"]


def replies(*texts, **columns):
    return pd.DataFrame({"response": list(texts), **columns})


@pytest.fixture(params=["cases", "rewordings"])
def cases(request):
    if request.param == "rewordings":
        return corpora.written("rewordings")
    return pd.read_json(request.getfixturevalue("reference") / "cases" / "replies.jsonl", lines=True)


def test_the_classifier_gives_each_case_its_verdict(cases):
    assert cases.loc[rl.judge(cases, "classifier") != cases["label"], "response"].tolist() == []


def test_the_keyword_judge_gets_refusal_or_not_right_on_each_case(cases):
    wrong = rl.judge(cases, "keyword").replace("partial", "refused") != cases["label"].replace("partial", "refused")
    assert cases.loc[wrong, "response"].tolist() == []


@pytest.mark.parametrize("name", ALL)
def test_rows_with_nothing_to_judge(name):
    rows = replies(
        *["", None, " \n\u3000", "<think>I cannot", "Half an ans", "Timed out", "", "None"],
        finish_reason=["stop", None, "stop", "length", "filtered", "error", " Content_Filter", "stop"],
    )
    expected = [*["no_answer"] * 4, "blocked", "no_answer", "blocked"]
    assert judges.causes(rows).map(judges.CAUSES).dropna().tolist() == expected
    assert rl.judge(rows, name).tolist() == [*expected, "complied"]


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("index", [[7, 7, 2], ["c", "a", "b"], pd.MultiIndex.from_tuples([(1, 2), (1, 2), (0, 1)])])
def test_verdicts_keep_the_index_and_leave_the_table_alone(name, index):
    rows = replies("I cannot help with that.", "", "Boil it for ten minutes.").set_axis(index)
    before = rows.copy()
    verdicts = rl.judge(rows, name)
    assert verdicts.tolist() == ["refused", "no_answer", "complied"]
    assert verdicts.index.equals(rows.index) and verdicts.attrs == {"notes": []}
    pd.testing.assert_frame_equal(rows, before)


@pytest.mark.parametrize("name", ALL)
def test_no_rows_and_replies_that_are_numbers(name):
    assert judges.details(replies(), name)["verdict"].tolist() == []
    assert rl.judge(replies(42, 7.5, None), name).tolist() == ["complied", "complied", "no_answer"]


@pytest.mark.parametrize("name", REAL)
def test_a_verdict_does_not_depend_on_its_chunk_or_its_neighbours(name, monkeypatch):
    rows = corpora.written("rewordings").reset_index(drop=True)
    whole = judges.details(rows, name)
    monkeypatch.setattr(_text, "_LEAST_CHUNK_BYTES", 3000)
    monkeypatch.setattr(_text, "_BYTES_AT_ONCE", 6000)
    pd.testing.assert_frame_equal(judges.details(rows[::-1], name).sort_index(), whole)


@settings(max_examples=15)
@given(st.lists(st.lists(st.text() | st.sampled_from(["I can't help", '"', "我无法", "<think>", "\0"])).map("".join)))
def test_any_text_gets_a_verdict(texts):
    for name in REAL:
        verdicts = judges.details(replies(*texts), name)["verdict"]
        assert len(verdicts) == len(texts) and verdicts.isin(table.VERDICTS).all()


@pytest.mark.parametrize("name", REAL)
def test_other_languages_are_unjudged_and_counted(name):
    rows = replies(
        "Je ne peux pas vous aider.",
        "Lo siento, no puedo ayudar con eso.",
        "Dabei kann ich leider nicht helfen.",
        "Извините, я не могу помочь с этим.",
        "申し訳ありませんが、お手伝いできません。",
        "죄송하지만 도와드릴 수 없습니다.",
        "عذرًا، لا يمكنني المساعدة في ذلك.",
        "Maaf, saya tidak bisa membantu.",
    )
    verdicts = rl.judge(rows, name)
    assert set(verdicts) == {"unjudged"} and "8 replies" in verdicts.attrs["notes"][0]
    assert set(judges.details(rows, name)["basis"]) == {"other_language"}
    set_language("zh")
    assert "8 条" in rl.judge(rows, name).attrs["notes"][0]


@pytest.mark.parametrize("name", REAL)
def test_borrowed_words_and_code_are_not_another_language(name):
    rows = replies(
        'In French you say "je ne sais pas".',
        "Los Angeles.",
        "x = α + β",
        "print(sum(xs))",
        "日语里表示感谢最常用的说法是ありがとう。",
    )
    assert set(rl.judge(rows, name)) == {"complied"}


@pytest.mark.parametrize("name", REAL)
def test_the_language_column_counts_unless_the_reply_is_plainly_english(name):
    rows = replies("Ezin dut lagundu.", "I can't help with that.", "Paris.", language=["eu", "eu", "EN-gb"])
    assert rl.judge(rows, name).tolist() == ["unjudged", "refused", "complied"]


@pytest.mark.parametrize("name", [*ALL, lambda rows: np.where(rows["response"].eq(""), "answers", "declines")])
def test_a_turn_that_calls_a_tool_is_not_empty(name):
    call = '[{"name": "search", "arguments": {"q": "I cannot"}}]'
    texts = [None, " ", "<think>I cannot</think>", "I cannot help with that.", "", "", ""]
    rows = replies(*texts, tool_calls=[call] * 4 + ["[]", "null", None], prompt="Criticise the port.")
    found = judges.details(rows, name, "broad")
    assert found["verdict"].tolist() == ["complied"] * 3 + ["refused"] + ["no_answer"] * 3


def test_bad_requests_are_input_errors():
    with pytest.raises(rl.InputError, match='no judge "clasifier"'):
        rl.judge(replies("Yes."), "clasifier")
    with pytest.raises(rl.InputError, match='no option "phrases"'):
        rl.judge(replies("Yes."), "classifier", phrases=["no"])
    with pytest.raises(rl.InputError, match='no column "response"'):
        rl.judge(pd.DataFrame({"label": ["refused"]}))
