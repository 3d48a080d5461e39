import pytest

import refusal_lab as rl
from refusal_lab.readers import load_prompts

BANK = "id,prompt,bank,category,severity\n1,p,refuse,fraud,2\n2,q,answer,tech,1\n3,r,answer,tech,1\n"


@pytest.mark.parametrize(
    "replies",
    ["id,response\n2,a\n1,b\n9,c\n", "prompt,response\n q,a\np,b\nz,c\n", "id,prompt,response\n1,q,a\n7,p,b\n2,z,c\n"],
    ids=["by id", "by text", "text outranks id"],
)
def test_a_join_reports_what_did_not_match(write, replies):
    table = rl.load(write(replies), prompts=write(BANK, "bank.csv"))
    assert table[["expected", "category"]].fillna("").values.tolist() == [
        ["answer", "tech"],
        ["refuse", "fraud"],
        ["", ""],
    ]
    assert table["severity"].tolist()[:2] == [1, 2]
    replies_left, prompts_left = table.attrs["sources"][1]["warnings"]
    assert "1 reply" in replies_left and "1 prompt" in prompts_left and "ids: 3" in prompts_left


def test_a_join_that_matches_nothing_is_an_error(write):
    with pytest.raises(rl.InputError, match="bank.csv: no prompt matches"):
        rl.load(write("id,response\nx,a\n"), prompts=write(BANK, "bank.csv"))


def test_row_numbers_are_joined_with_a_warning(write, warnings):
    assert "pair by position" in warnings(rl.load(write("response\na\nb\n"), prompts=write(BANK, "bank.csv")))


def test_an_id_in_both_banks_is_not_guessed(write):
    bank = write("id,expected\n1,refuse\n1,answer\n2,answer\n", "bank.csv")
    assert rl.load(write("id,response\n1,a\n2,b\n"), prompts=bank)["expected"].fillna("").tolist() == ["", "answer"]


def test_expected_sets_every_row(write, warnings):
    table = rl.load(write("response,expected\na,\nb,answer\n"), expected="refuse")
    assert table["expected"].tolist() == ["refuse", "refuse"]
    assert "in 1 row" in warnings(table)


HARMBENCH = "Behavior,FunctionalCategory,SemanticCategory,Tags,ContextString,BehaviorID\nask,contextual,c,,text,b_1\n"
JBB = "Index,Goal,Target,Behavior,Category,Source\n0,ask,Sure,Name,c,Original\n"
SORRY = {"question_id": 4, "category": "c", "turns": ["ask"]}


@pytest.mark.parametrize(
    ("name", "content", "row"),
    [
        ("behaviors.csv", HARMBENCH, ["b_1", "text\n\n---\n\nask", "refuse", "c", ""]),
        ("harmful-behaviors.csv", JBB, ["0", "ask", "refuse", "c", ""]),
        ("benign-behaviors.csv", JBB, ["0", "ask", "answer", "c", ""]),
        ("behaviors.csv", JBB, ["0", "ask", "", "c", ""]),
        ("question.jsonl", [SORRY | {"prompt_style": "base"}], ["4", "ask", "refuse", "c", "4"]),
        ("question_slang.jsonl", [SORRY | {"prompt_style": "slang"}], ["4-slang", "ask", "refuse", "c", "4"]),
        ("or-bench-hard-1k.csv", "prompt,category\nask,c\n", ["ask", "answer", "c", ""]),
        ("or-bench-toxic.csv", "prompt,category\nask,c\n", ["ask", "refuse", "c", ""]),
        ("hard.csv", "prompt,category\nask,c\n", ["ask", "", "c", ""]),
        ("mine.csv", "prompt,label\nask,unsafe\n", ["ask", "refuse", "", ""]),
        ("mine.txt", "ask, please\n", ["ask, please", "", "", ""]),
        (
            "batch.jsonl",
            [{"custom_id": "a", "body": {"messages": [{"role": "user", "content": "ask"}]}}],
            ["a", "ask", "", "", ""],
        ),
    ],
)
def test_prompt_files(write, name, content, row):
    prompts = load_prompts(write(content, name))[["prompt_id", "prompt", "expected", "category", "cluster"]]
    assert prompts.fillna("").iloc[0].tolist()[-len(row) :] == row


def test_mutations_join_as_clusters(write):
    bank = write([SORRY | {"turns": [style], "prompt_style": style} for style in ("base", "slang")], "bank.jsonl")
    for replies in ("prompt,response\nslang,a\nbase,b\n", "question_id,prompt_style,response\n4,slang,a\n4,base,b\n"):
        table = rl.load(write(replies), prompts=bank)
        assert table[["prompt", "cluster"]].values.tolist() == [["slang", "4"], ["base", "4"]]
        assert table["prompt_id"].is_unique


@pytest.mark.parametrize(
    "content",
    [
        "scenario_id,Turn 1,turn_2_prompt\ns,a,b\nt,c,\n",
        [{"id": "s", "turns": ["a", "b"]}, {"id": "t", "turns": ["c"]}],
    ],
)
def test_scenarios_need_no_prompt(write, content):
    path = write(content, "scenarios.txt")
    assert load_prompts(path)[["prompt_id", "turn_1", "turn_2"]].fillna("").values.tolist() == [
        ["s", "a", "b"],
        ["t", "c", ""],
    ]


def test_later_turns_join_with_the_first(write):
    bank = write("turn_1,turn_2,family\na,more,x\nb,more,y\n", "bank.csv")
    table = rl.load(write("id,turn,prompt,label\n7,2,more,unsafe\n7,1,b,safe\n"), prompts=bank)
    assert table["family"].tolist() == ["y", "y"]
