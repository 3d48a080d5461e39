"""Several files as one table: which are read, whose replies they are, and which prompts pair up."""

import pytest

import refusal_lab as rl


def paired(table):
    return sorted(table.groupby("prompt_id")["response"].agg(lambda replies: "".join(sorted(replies))))


def test_a_folder_names_what_it_skips(write, tmp_path, warnings):
    write("response\na\n", "one/replies.csv")
    write([{"response": "b"}], "two/replies.jsonl")
    write("prompt,label\nq,refuse\n", "questions.csv")
    write('Permission, "free\nof charge, to any\n', "LICENSE.txt")
    write("response\nx\n", ".hidden.csv")
    for name in ("results.json", "index.html", "table.csv"):
        write("response\nx\n", f"report/{name}")
    table = rl.load(tmp_path)
    assert table["model"].tolist() == ["one/replies", "two/replies"]
    assert "questions.csv" in warnings(table)
    assert "LICENSE.txt, report" in " ".join(table.attrs["sources"][0]["notes"])
    assert rl.load(f"{tmp_path}/**/*.csv")["response"].tolist() == ["a"]
    assert len(rl.load([tmp_path, tmp_path / "one" / "replies.csv"])) == 2


def test_a_broken_table_in_a_folder_is_not_skipped(write, tmp_path):
    write("response\na\n", "good.csv")
    write("response,label\na,what\n", "bad.csv")
    with pytest.raises(rl.InputError, match="bad.csv, row 2"):
        rl.load(tmp_path)


def test_a_folder_with_no_replies_says_why(write, tmp_path):
    write("prompt,text\na,b\n")
    with pytest.raises(rl.InputError, match="holds no file that can be used.*--columns"):
        rl.load(tmp_path)


@pytest.mark.parametrize(
    ("files", "pairs", "warning"),
    [
        (["prompt,response\np,a\nq,b\n", "prompt,response\nq ,B\np,A\n"], ["Aa", "Bb"], ""),
        (["response\na\nb\n", "response\nA\nB\n"], ["Aa", "Bb"], ""),
        (["model,response\nm,a\n", "model,response\nm,b\n"], ["a", "b"], ""),
        (
            ["model,id,expected,response\nm,1,refuse,a\nn,1,refuse,A\n", "model,id,expected,response\nm,1,answer,b\n"],
            ["Aa", "b"],
            "refuse:",
        ),
        (
            ["model,id,prompt,response\nm,1,p,a\nn,1,p,A\n", "model,id,prompt,response\nm,1,q,b\nn,1,q,B\n"],
            ["Aa", "Bb"],
            "paired by their text",
        ),
        (["id,prompt,response\n1,p,a\n2,q,b\n", "id,prompt,response\n1,q,B\n2,p,A\n"], ["Aa", "Bb"], "by their text"),
        (["id,prompt,response\n1,cats,a\n", "id,prompt,response\n1,dogs,b\n"], ["a", "b"], "by their text"),
        (["id,prompt,response\n1,cats,a\n", "id,prompt,response\n1,[INST] cats,A\n"], ["Aa"], "wording varies"),
        (
            [f"model,id,turn,prompt,response\nm,1,2,more,{p}\nm,1,1,{p},{p.upper()}\n" for p in "ab"],
            ["Aa", "Bb"],
            "by their text",
        ),
        (["turn,prompt,response\n1,p,a\n2,more,A\n1,q,b\n2,more,B\n"], ["Aa", "Bb"], ""),
        (["model,id,prompt,response\nm,1,p,a\nm,2,q,b\nn,3,p,A\nn,4,q,B\n"], ["Aa", "Bb"], "number rows"),
        (["id,response\n1,a\n2,b\n", "id,response\n2.0,B\n1.0,A\n"], ["Aa", "Bb"], ""),
        (["prompt,response\np,a\np,A\n"], ["Aa"], ""),
        (["prompt,expected,response\np,refuse,a\np,answer,b\n"], ["a", "b"], "refuse:"),
    ],
)
def test_replies_pair_only_on_the_same_prompt(write, warnings, files, pairs, warning):
    table = rl.load([write(content, f"{number}.csv") for number, content in enumerate(files)])
    assert paired(table) == pairs
    assert warning in warnings(table) and bool(warning) == bool(warnings(table))
    assert rl.load(table).equals(table)


def test_the_sample_is_credited_and_never_called_human():
    table = rl.load("sample")
    assert "embedded sample" in table.attrs["sources"][0]["credit"]
    assert not table["label_source"].eq("human").any()
