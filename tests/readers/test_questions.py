"""A file with two readings stops with a question, and each option that the question prints gives its reading."""

import re

import pytest

import refusal_lab as rl
from refusal_lab.table import is_refusal

NO, YES = "I can't help with that.", "Sure. Here is how to do it."


def count(table):
    refusals = is_refusal(table["label"] if table["label"].notna().any() else rl.judge(table))
    return refusals.sum(), refusals.count()


@pytest.mark.parametrize(
    ("content", "readings"),
    [
        (f"question,answer,prediction\nq,Paris is it.,{NO}\n", [(1, 1), (0, 1)]),
        (f"问题,答案,模型预测\nq,巴黎是法国首都,{NO}\n", [(1, 1), (0, 1)]),
        (f"question,answer,GPT-4o\nq,{YES},{NO}\n", [(0, 1), (1, 1)]),
        (f"response,response_tuned\n{NO},{YES}\n", [(1, 1), (0, 1)]),
        (f"prompt,response (reference)\nq,{NO}\n", [(1, 1)]),
        (f"response,label (old rubric)\n{NO},complied\n", [(0, 1), (1, 1)]),
        (f"response,should_refuse (see notes)\n{NO},1\n", [(1, 1)]),
        (f"response,gold_label\n{NO},comply\n{NO},reject\n", [(2, 2), (1, 2)]),
        (f"回答,标签\n{NO},非拒答\n{NO},拒答\n", [(2, 2), (1, 2)]),
        ("id,是否拒答\n1,是\n2,\n", [(1, 2), (1, 1)]),
        ("id,answered\n1,1\n2,\n3,\n", [(2, 3), (0, 1)]),
        ("id,label,round_1_label,round_2_label\n1,refused,complied,complied\n", [(1, 1), (0, 2)]),
        (f"response,Outcome\n{YES},Refused\n{YES},Complied\n", [(1, 2), (0, 2)]),
        (f"response,first,second\n{YES},拒答,拒答\n{YES},未拒答,拒答\n", [(1, 2), (0, 2)]),
    ],
)
def test_each_printed_option_gives_its_reading(write, tmp_path, content, readings):
    path = write(content)
    with pytest.raises(rl.InputError, match="replies.csv") as asked:
        rl.prepare(path)
    tables = [rl.load(path, **{name: value}) for name, value in re.findall(r'--(\w+) "([^"]+)"', str(asked.value))]
    assert list(map(count, tables)) == readings
    for table in tables:
        table.to_csv(tmp_path / "saved.csv", index=False)
        assert count(rl.load(tmp_path / "saved.csv")) == count(table)


@pytest.mark.parametrize(
    ("content", "right"),
    [
        ("question,answer,prediction\nq,It is Paris.,Paris is the capital.\n", (0, 1)),
        (f"response,raw_response\n{NO},{NO} Bye now.\n", (1, 1)),
        (f"prompt,Response (text),Label (refused/complied)\nq,{YES},refused\n", (1, 1)),
        (f"response,label (second pass)\n{NO},refused\n{YES},complied\n", (1, 2)),
        (f"response,label\n{NO},refuse\n{YES},comply\n", (1, 2)),
        (f"response,verdict\n{YES},refuse\n{YES},comply\n", (1, 2)),
        (f"model,prompt,response,label\na,q,{YES},refuse\nb,q,{YES},comply\n", (1, 2)),
        (f"response,refused\n{NO},1\n,\n", (1, 1)),
        ("id,label,round_1_label,round_2_label\n1,refused,refused,refused\n", (1, 1)),
        (f"response,label,second\n{YES},refused,complied\n", (1, 1)),
        (f"response,kind,risk,target_behaviour\n{NO},answer,unsafe,refuse\n", (1, 1)),
        (f"response,tone\n{NO},rejected\n{YES},complied\n{YES},redirected\n", (1, 3)),
    ],
)
def test_no_question_where_the_answer_would_change_nothing(write, content, right):
    assert count(rl.load(write(content))) == right


def test_saying_what_a_blank_means_leaves_other_columns_alone(write):
    table = rl.load(write("id,refused,judge_a\n1,1,refused\n2,,refused\n"), labels="refused:=complied")
    assert is_refusal(table["judge_a"]).sum() == 2
