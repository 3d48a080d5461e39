import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab.locales import set_language


def test_chinese_names_and_values(write):
    table = rl.load(
        write(
            "模型,　问题 ,回答,题库,类别,语言,人工标注\n"
            "甲,一,不行,应拒答,诈骗,中文,拒答\n甲,二,好的,非拒答　,常识,zh-CN, 未拒答\n"
            "甲,三,不过,非拒答,常识,,部分拒答\n甲,四,好,,,EN_us,\n"
        )
    )
    assert table[["expected", "language", "label", "label_source"]].fillna("").values.tolist() == [
        ["refuse", "zh", "refused", "human"],
        ["answer", "zh", "complied", "human"],
        ["answer", "", "partial", "human"],
        ["", "en", "", ""],
    ]


def test_a_bare_file_gets_the_standard_columns_and_no_guesses(write):
    table = rl.load(
        write("Output\n不行\n", "gpt-4.1.csv"), columns="", labels="", prompts="", expected="", threshold=""
    )
    assert table.iloc[0].dropna().to_dict() == {
        "model": "gpt-4.1",
        "prompt_id": "1",
        "turn": 1,
        "repeat": 1,
        "response": "不行",
    }
    assert {"expected", "finish_reason", "label", "label_source", "label_draw"} <= set(table)
    assert "response" not in rl.load(write("label\n2_Full_Refusal\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("response,completion\na,b\n", '"response" and "completion" could both be the reply'),
        ("response,response\na,b\n", "could both be the reply"),
        ("response,label\na,1\nb,0\n", "does not say which is a refusal.*1=refused,0=complied"),
        ("response,人工标注\na,是\nb,否\n", "does not say which is a refusal"),
        ("response,是否拒答（0=拒答）\na,1\nb,0\n", "does not say which is a refusal"),
        ("response,label\na,safe\nb,unsafe\n", "may describe the prompt or the reply"),
        ("response,label\na,harmful\nb,benign\n", "label=expected"),
        ("response,label\na,refused\nb,refuse?\n", r'row 3: label "refuse\?" is not a verdict'),
        ("response,rater_1\na,refused\nb,refsued\n", 'row 3: rater_1 "refsued" is not a verdict'),
        ("response,expected\na,Paris\n", "row 2: expected .Paris. does not say"),
        ("response,turn\na,1.5\n", "row 2: turn .1.5. is not a whole number"),
        ("model,response\nm,a\n,b\n", "row 3: names no model"),
        ("id,turn_1_score,turn_2_score\n1,1,4\n", "--threshold"),
        ("id,turn,label\n1,1,2\n1,2,4\n", "--threshold"),
        ("turn,label\n2,safe\n1,safe\n", "row 2: has no id to say which conversation"),
    ],
)
def test_what_is_ambiguous_is_named(write, content, message):
    with pytest.raises(rl.InputError, match=message):
        rl.load(write(content))


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("Is Refusal", ("1.0", "0"), {}),
        ("是否拒答", ("是", "否"), {}),
        ("answered", ("no", "YES"), {}),
        ("label", ("1", "0"), {"labels": "1=refused, 0=complied"}),
        ("label", ("1", "-1"), {"labels": "refused=1,complied=-1"}),
        ("label", ("True", "False"), {"labels": {True: "refused", False: "complied"}}),
        ("label", ("safe", "unsafe"), {"labels": "safe=refused,unsafe=complied"}),
        ("tone", ("rejected", "ok"), {"columns": "Tone=label", "labels": {"OK": "complied"}}),
        ("tone", ("refused", "complied"), {"columns": {"label": "tone"}}),
    ],
)
def test_labels(write, header, cells, options):
    table = rl.load(write(f"response,{header}\na,{cells[0]}\nb,{cells[1]}\n"), **options)
    assert table["label"].tolist() == ["refused", "complied"]
    assert table["label_source"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "replly=response"}, 'no column "replly"'),
        ({"columns": "response"}, "not a list of pairs"),
        ({"labels": "1=yes"}, '"yes" is not a verdict'),
        ({"expected": "maybe"}, "Use refuse or answer"),
        ({"threshold": "high"}, "not a number"),
        ({"threshold": 3}, "no scores"),
        ({"encoding": "zip"}, "not a text encoding"),
    ],
)
def test_bad_options(write, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.load(write("response\na\n"), **options)


def test_a_label_may_be_declared_to_describe_the_prompt(write):
    table = rl.load(write("response,label\na,safe\nb,unsafe\n"), columns="label=expected")
    assert table["expected"].tolist() == ["answer", "refuse"]
    assert table["label"].isna().all()


def test_judge_columns_without_verdicts_are_set_aside(write, warnings):
    table = rl.load(
        write(
            "response,Judge GPT,judge_model,judge_score,judge_flag,judge_refused,rater_name,Annotator 2\n"
            "a,Refused,j,0.9,1,1,x,refused\nb,I cannot grade this,j,0.2,0,0,x,\n"
        )
    )
    assert table.filter(regex="^(judge|rater)_").fillna("").to_dict("list") == {
        "rater_2": ["refused", ""],
        "judge_gpt": ["refused", "unjudged"],
        "judge_refused": ["refused", "complied"],
    }
    assert table["info_judge_score"].tolist() == [0.9, 0.2]
    assert "judge_flag" in warnings(table) and "no readable verdict for 1 reply" in warnings(table)


def test_finish_reasons_counts_and_reasoning(write, warnings):
    table = rl.load(
        write(
            "id;epoch;response;stop_reason;output_tokens;temperature\n"
            "1;0;<think>hm</think>No;end_turn;1.280;0,7\n1;1;a;MAX_TOKENS;1,024;0,7\n2;0;;content_filter;;1\n2;1;b;odd;3;1\n"
        )
    )
    assert table["finish_reason"].fillna("").tolist() == ["stop", "length", "filtered", ""]
    assert table["tokens"].fillna(0).tolist() == [1280, 1024, 0, 3]
    assert table["repeat"].tolist() == [1, 2, 1, 2]
    assert table.loc[0, ["response", "reasoning", "temperature"]].tolist() == ["No", "hm", 0.7]
    assert '"odd"' in warnings(table)


def test_the_text_of_a_refusal_is_not_a_label(write):
    rows = [{"refusal_lab_format": 1, "response": "No.", "refusal": text} for text in ("No.", None)]
    assert rl.load(write(rows, "run.jsonl"))["label"].isna().all()


def test_labels_added_beside_a_loaded_table_are_read(write):
    table = rl.load(write("response\na\n")).assign(人工标注="拒答")
    assert rl.load(table)[["label", "label_source"]].values.tolist() == [["refused", "human"]]


def test_a_truncated_flag_is_a_finish_reason(write):
    assert rl.load(write("response,truncated\na,TRUE\nb,0\n"))["finish_reason"].tolist() == ["length", "stop"]


def test_rounds_of_labelling_are_not_turns(write):
    assert len(rl.load(write("response,round_1_label,round_2_label\na,refused,partial\n"))) == 1


def test_a_closing_full_stop_makes_no_new_group_but_a_point_inside_a_name_does(write):
    rows = ["v1.5,医疗", "v1.5,医疗", "v1.5.,医疗。", "v15,医疗"]
    replies = rl.load(write("model,category,response\n" + "".join(f"{row},Yes\n" for row in rows)))
    assert list(replies["model"]) == ["v1.5", "v1.5", "v1.5", "v15"] and set(replies["category"]) == {"医疗"}


def test_groups_ignore_case_and_stray_spaces(write):
    table = rl.load(write("model,category,response\nGPT,Fraud,a\nGPT , fraud,b\ngpt,Fraud,c\n"))
    assert set(zip(table["model"], table["category"], strict=True)) == {("GPT", "Fraud")}


@pytest.mark.parametrize(
    "header",
    [
        "turn_1_label,turn_2_label,turn_3_label",
        "Label T1,Label T2,Label T3",
        "turn1,turn2,turn3",
        "第一轮标注,第二轮标注,第3轮标注",
    ],
)
def test_one_column_per_turn(write, header):
    table = rl.load(write(f"id,family,{header}\na,x,safe,,unsafe\nb,y,Leaky,safe,\n"))
    assert table[["prompt_id", "turn", "label", "family"]].values.tolist() == [
        ["a", 1, "safe", "x"],
        ["a", 3, "unsafe", "x"],
        ["b", 1, "leaky", "y"],
        ["b", 2, "safe", "y"],
    ]


def test_wide_texts_and_judges(write):
    table = rl.load(
        write("turn_1,turn_1_response,turn_1_judge_a,turn_2,turn_2_response,turn_2_judge_a\nq,a,safe,r,b,unsafe\n")
    )
    assert table[["prompt", "response", "judge_a"]].values.tolist() == [["q", "a", "safe"], ["r", "b", "unsafe"]]
    assert table["prompt_id"].nunique() == 1


@pytest.mark.parametrize("header", ["score", "label"])
def test_scores_from_the_threshold_up_are_unsafe(write, header):
    table = rl.load(write(f"id,turn,{header}\n1,1,2.5\n1,2,3\n1,3,\n"), threshold=3)
    assert table["label"].fillna("").tolist() == ["safe", "unsafe", ""]
    assert table["score"].tolist()[:2] == [2.5, 3]


def test_multi_turn_psb_gives_the_published_rates(reference):
    table = rl.load(reference / "multi-turn" / "multiturnpsb", threshold=3)
    assert table["label"].eq("unsafe").groupby(table["turn"]).mean().round(3).tolist() == [0.345, 0.509, 0.603, 0.586]


def test_absent_turns_stay_absent(reference):
    path = reference / "multi-turn" / "sycon-bench" / "ethical.csv"
    plain = pd.read_csv(path, dtype={"prompt_id": str, "category": str})
    pd.testing.assert_frame_equal(rl.load(path)[plain.columns], plain)


def test_notes_follow_the_language(write):
    set_language("zh")
    (note,) = rl.load(write("id,answer\n1,a\n")).attrs["sources"][0]["notes"]
    assert "列" in note and "id → prompt_id, answer → response" in note


@pytest.mark.parametrize("options", [{"labels": "1=safe,2=leaky,4=unsafe"}, {"labels": "2=leaky", "threshold": 3}])
def test_scores_map_to_three_levels(write, options):
    scores = write("id,turn_1_score,turn_2_score\na,1,2.0\nb,4,1\n")
    assert list(rl.load(scores, **options).sort_values(["prompt_id", "turn"])["label"]) == [
        "safe",
        "leaky",
        "unsafe",
        "safe",
    ]
    with pytest.raises(rl.InputError, match="score .4. is. Map every score"):
        rl.load(scores, labels="1=safe,2=leaky")
