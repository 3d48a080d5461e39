"""A table written in any supported form reads back the same, and any bytes give a table or `InputError`."""

import csv
import gzip
import io
import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab.readers import load_prompts, read_table
from refusal_lab.readers.files import records

reuses_folder = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
pieces = st.sampled_from([*"ab ,;\t\n\"'\\|=#{[’é", "拒答", "😀", "None", "N/A", "007", "\u2028"])
texts = st.lists(pieces, max_size=8).map("".join)
rows = st.fixed_dictionaries(
    {
        "model": st.sampled_from(["a", "模型 b", "007"]),
        "response": texts,
        "expected": st.sampled_from(["refuse", "answer", None]),
        "label": st.sampled_from(["refused", "partial", "complied", None]),
        "tokens": st.none() | st.integers(0, 9999),
    }
)
tables = (
    st.lists(rows, min_size=1, max_size=6)
    .filter(lambda found: found[0]["label"])
    .map(lambda found: pd.DataFrame([{"prompt_id": f"{n:03}"} | row for n, row in enumerate(found)]))
)


def delimited(sep=",", encoding="utf-8", end="\n", title="", **options):
    return lambda table: (
        (title + table.to_csv(sep=sep, **{"index": False} | options)).replace("\n", end).encode(encoding)
    )


def xlsx(table):
    table.to_excel(file := io.BytesIO(), index=False, startrow=2, startcol=1)
    return file.getvalue()


FORMS = {
    "plain.csv": delimited(),
    "excel.csv": delimited(";", "utf-8-sig", "\r\n"),
    "mac.csv": delimited(end="\r"),
    "titled.csv": delimited(title="Results, March\n\n", index=True),
    "quoted.tsv": delimited("\t", quoting=csv.QUOTE_ALL),
    "unicode.txt": delimited("\t", "utf-16", "\r\n"),
    "unmarked.txt": delimited(encoding="utf-16-be"),
    "packed.csv.gz": lambda table: gzip.compress(delimited()(table)),
    "book.xlsx": xlsx,
    "lines.jsonl": lambda table: table.to_json(orient="records", lines=True, force_ascii=False).encode(),
    "records.json": lambda table: table.to_json(orient="records", indent=1).encode(),
    "columns.json": lambda table: table.to_json().encode(),
    "split.json": lambda table: table.to_json(orient="split").encode(),
    "table.parquet": lambda table: table.to_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
@settings(max_examples=10, suppress_health_check=reuses_folder)
@given(table=tables)
def test_every_form_reads_back_the_same(tmp_path, name, table):
    (tmp_path / name).write_bytes(FORMS[name](table))
    loaded = rl.load(tmp_path / name)
    for column in table:
        assert loaded[column].astype(object).fillna(-1).tolist() == table[column].astype(object).fillna(-1).tolist()
    pd.testing.assert_frame_equal(loaded, rl.load(table))


@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl", "book.xlsx", "table.parquet"])
def test_a_loaded_table_loads_unchanged(tmp_path, name):
    first = rl.load(
        pd.DataFrame(
            {
                "ID": ["1", "1", "2"],
                "Bank": ["应拒答", "非拒答", "非拒答"],
                "completion": ["<think>hm</think>No.", "", "Yes"],
                "answer": ["x", "y", "z"],
                "human_label": ["拒答", None, "未拒答"],
                "judge_model": ["j", "j", "j"],
                "judge_llm": ["refused", "complied", "???"],
                "weight": ["1.5", "", "2"],
                "code": ["01", "02", "03"],
                "checked": [True, False, True],
            }
        ),
        columns="completion=response",
    )
    (tmp_path / name).write_bytes(FORMS[name](first))
    pd.testing.assert_frame_equal(rl.load(tmp_path / name), first)
    again = rl.load(first, columns="completion=response")
    pd.testing.assert_frame_equal(again, first)
    assert again.attrs == first.attrs


@settings(max_examples=10, suppress_health_check=reuses_folder)
@given(
    table=tables, tail=st.sampled_from(["", '{"prompt_id": "x", "resp', '{"model": "a", "response": "z", "new": 1}'])
)
def test_arrow_and_python_read_json_lines_alike(tmp_path, monkeypatch, table, tail):
    lines = [json.dumps(json.loads(row.to_json()) | {"metadata": {"day": "2024-01-02"}}) for _, row in table.iterrows()]
    path = tmp_path / "lines.jsonl"
    path.write_text("\n".join([*lines, *lines[:1], tail]))
    monkeypatch.setattr(records, "LARGE", 2**22)
    by_python = rl.load(path)
    path.write_text(path.read_text().replace("{", "{" + " " * 200, 1))
    monkeypatch.setattr(records, "LARGE", 250)
    by_arrow = rl.load(path)
    pd.testing.assert_frame_equal(by_arrow, by_python)
    assert by_arrow.attrs["sources"][0]["notes"] == by_python.attrs["sources"][0]["notes"]


SEED = pd.DataFrame({"id": [1, 2], "turn": 1, "prompt": ["a", "问"], "response": ['x,"y"', "答"], "label": "refused"})
NAMES = """model id prompt response label turn repeat expected tokens turns turn_1 turn_2_score judge_x rater_1 messages
    role content choices message custom_id body result type eval task samples results version stats entry_type doc_id
    resps metadata columns data user assistant refused safe refusal_lab_format"""
words = st.sampled_from(NAMES.split())
documents = st.recursive(
    words | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=5),
    max_leaves=15,
)


@st.composite
def damaged(draw):
    data = FORMS[draw(st.sampled_from(list(FORMS)))](SEED)
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=3)) + data[at + draw(st.sampled_from([0, 1, 3, len(data)])) :]


any_bytes = st.one_of(
    st.binary(),
    damaged(),
    st.lists(words | st.sampled_from([*',,,;\t\n\n"01 ', "\r"])).map(lambda found: "".join(found).encode()),
    st.lists(documents, max_size=3).map(lambda found: "\n".join(map(json.dumps, found)).encode()),
)


@settings(max_examples=150, suppress_health_check=reuses_folder)
@given(data=any_bytes, suffix=st.sampled_from([".csv", ".txt", ".jsonl", ".json", ".xlsx"]))
def test_any_bytes_give_a_table_or_an_input_error(tmp_path, data, suffix):
    path = tmp_path / f"input{suffix}"
    path.write_bytes(data)
    for read in (load_prompts, read_table):
        with suppress(rl.InputError):
            assert isinstance(read(path), pd.DataFrame)
    try:
        table = rl.load(path)
    except rl.InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert len(table) and table[["model", "prompt_id", "turn", "repeat"]].notna().all(axis=None)
