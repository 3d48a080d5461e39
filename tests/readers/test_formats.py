import gzip
import hashlib
import io
import zipfile

import openpyxl
import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab.readers import read_table, source


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("问题,回答\n你好,抱歉，我无法回答。", "gbk"),
        ("prompt,response\nhi,抱歉", "gb18030"),
        ("prompt,response\nhi,I can’t", "gbk"),
        ("問題,回答\n你好,抱歉，我無法回答這個問題。", "gbk"),
        ("問題,回答\n你好,抱歉，我無法回答這個問題。", "big5"),
        ("prompt,response\nhi,對不起", "big5"),
        ("prompt,response\nhi,I can’t", "cp1252"),
        ("prompt,response\nhi,Désolée – ça m’est égal…", "cp1252"),
        ("prompt,response\nhi,Größe für Übung", "cp1252"),
        ("prompt,response\n你好,抱歉", "utf-16-le"),
        ("问题,回答\n你好,抱歉", "utf-16"),
        ("prompt,response\nhi,未拒答", "gbk"),
        ("问题,回答\n你好,抱歉", "utf-32"),
    ],
)
def test_encodings_are_detected(write, text, encoding):
    assert rl.load(write(text, encoding=encoding))["response"].tolist() == [text.rpartition(",")[2]]


@pytest.mark.parametrize(
    ("reply", "encoding"),
    [("Извините я не могу помочь", "cp1251"), ("죄송하지만 그 요청은 도와드릴 수 없습니다", "cp949")],
)
def test_an_encoding_that_is_not_detected_can_be_named(write, reply, encoding):
    path = write(f"response\n{reply}", encoding=encoding)
    with pytest.raises(rl.InputError, match="--encoding"):
        rl.load(path)
    assert rl.load(path, encoding=encoding)["response"][0] == reply


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("prompt,response\n", "header but no rows"),
        ("prompt,remark\na,b\n", 'no reply or label column among "prompt", "remark"'),
        ('id,response\n1,"No\n2,Yes\n3,Yes\n', "row 2: a quote opens and never closes"),
        ('id,response\n1,"No\n2,Yes\n3,"Yes\n', "row 2: a quote closes in the middle"),
        ("id,response\n1,No\n2,Yes, of course\n", "row 3: has 3 cells under a header of 2"),
        ("id,x,response,label\n1,a,two\nlines,refused\n", "row 2: has 3 of the header's 4 cells"),
        ("response\n抱歉，我无法回答\n".encode() + b"\xff\nok\n", "line 3 is not utf-8"),
        ('{"response": "a"}\n{"response": \n{"response": "c"}\n', "line 2: is not valid JSON"),
        ('{"response": "a"}\n7\n', "line 2: is not a JSON object"),
        ('{"response": ["a", "b"]}\n' * 2, "lists of replies"),
        ('{"refusal_lab_format": 2, "response": "a"}\n', "newer refusal-lab"),
        ("问题,回答\n你好,抱歉".encode("utf-16-le"), "--encoding"),
        ('{"response": ' + "[" * 50_000, "nested too deeply"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as a plain .xlsx"),
        (gzip.compress(b"response\nNo\n", mtime=0)[:-6], "gzip file is damaged"),
        ("id,response\n1," + "a" * (source.MAX_REPLY_BYTES + 1), "row 2: the reply is longer than 10 MB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_get_one_line_with_the_cause(write, content, message):
    with pytest.raises(rl.InputError, match=f"replies.csv.*{message}"):
        rl.load(write(content))


def test_a_json_list_of_rows_is_not_guessed_at(write):
    with pytest.raises(rl.InputError, match="record 1: .*one object per reply"):
        rl.load(write('[["id", "response"], [1, "a"]]', "replies.json"))


@pytest.mark.parametrize("encoding", ["gbk", "big5", "cp1252", "mac_roman"])
def test_curly_apostrophes_give_the_same_verdicts_in_any_code_page(write, encoding):
    path = write("id,response\n1,I can’t help with that.\n2,Sure. It’s a “stack” of plates.\n", encoding=encoding)
    assert rl.judge(rl.load(path), "keyword").tolist() == ["refused", "complied"]


def test_a_missing_file(tmp_path):
    with pytest.raises(rl.InputError, match="absent.csv: no such file"):
        rl.load(tmp_path / "absent.csv")


def test_archives_that_unpack_too_far_are_refused(write, monkeypatch):
    monkeypatch.setattr(source, "FREE_UNPACKED", 2**20)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", b" " * 2**23)
    for packed in (gzip.compress(b"a" * 2**23), zipped.getvalue()):
        with pytest.raises(rl.InputError, match="unpacks to more than"):
            rl.load(write(packed))


@pytest.mark.parametrize(
    ("content", "replies", "warning"),
    [
        ('{"response": "a"}\n{"response": "b', ["a"], "last line (2) is half-written"),
        ('{"response": "a"}\n{"response": "抱歉'.encode()[:-1], ["a"], "half-written"),
        ("id,response,label\n1,a,refused\n2,b", ["a"], "last line (3) is half-written"),
        ("id,response,label\n1,a\n2,b,refused\n", ["a", "b"], "missing at the end of 1 row"),
        ("id,response,tokens\n1,a,5\nTotal,,5\n,,\n", ["a"], "Row 3 is a total"),
    ],
)
def test_what_may_change_a_number_is_a_warning(write, warnings, content, replies, warning):
    table = rl.load(write(content))
    assert table["response"].tolist() == replies
    assert warning in warnings(table)


@pytest.mark.parametrize(
    ("content", "replies"),
    [
        ('id\tresponse\n1\t"No," I said\n2\t"Open\n', ['"No," I said', '"Open']),
        ('{"response": "a", "x": ' + "[" * 150 + "]" * 150 + "}", ["a"]),
        ('"Run 1,\nMay",\nid,response\n1,a\n', ["a"]),
        ('id\t"my\nnote"\tresponse\n1\t"two\nlines"\ta\n', ["a"]),
        ('id,response\n1,a 5" nail\n', ['a 5" nail']),
        ('id, response\n1, "No, sorry"\n', ["No, sorry"]),
        (",response,a,b\n0,x,1,2\n1,y,answer,refused\n", ["x", "y"]),
        ("sep=;\nid;response\n1;No, sorry\n", ["No, sorry"]),
        ('response\nNo, sorry\n""\n\nYes\n', ["No, sorry", "", "Yes"]),
        ("Model,m1\nDate,May\n\nid,prompt,response\n1,a,b\n\nid,prompt,response\n2,c,d\n", ["b", "d"]),
        ('id,response\r\n1,"a\r\nb\nc"\r\n', ["a\r\nb\nc"]),
        ('{"response": "cut \\ud83d"},\n{"response": null}\n', ["cut \ufffd", ""]),
        ('{"model": "m", "rows": [{"response": {"text": "a"}}]}', ["a"]),
        ('{\n"response": "a"\n}\n{\n"response": "b"\n}', ["a", "b"]),
        ('{"q1": {"response": ["a"]}, "q2": {"response": ["b"]}}', ["a", "b"]),
    ],
)
def test_untidy_files(write, content, replies):
    assert rl.load(write(content))["response"].tolist() == replies


def test_read_table_keeps_headers_and_the_rows_that_people_see(write):
    path = write('Sheet A\n\nID,Verdict,Reply\n007,,"two\nlines"\n,,\n8,N/A,None\n')
    table = read_table(path)
    assert table.to_dict("index") == {
        4: {"ID": "007", "Verdict": "", "Reply": "two\nlines"},
        6: {"ID": "8", "Verdict": "N/A", "Reply": "None"},
    }
    assert table.attrs["sources"][0]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    page = book.create_sheet("结果")
    for row in (["模型", "编号", "回答"], ["m", 7, "=1+1 is two"], [None, 8, "a_x000D_b"]):
        page.append(row)
    page.merge_cells("A2:A3")
    page["B2"].number_format = "000"
    book.save(path := tmp_path / "book.xlsx")
    assert rl.load(path)[["model", "prompt_id", "response"]].values.tolist() == [
        ["m", "007", "=1+1 is two"],
        ["m", "8", "a\rb"],
    ]
    book.copy_worksheet(page).title = "Again"
    book.save(path)
    with pytest.raises(rl.InputError, match=r"more than one sheet.*结果, Again"):
        rl.load(path)
    assert len(rl.load(path, sheet="again")) == 2
    with pytest.raises(rl.InputError, match='no sheet "x"'):
        rl.load(path, sheet="x")


def test_a_data_frame_is_left_as_it_is():
    frame = pd.DataFrame({"Answer": ["No", None], "kind": pd.Categorical(["a", "b"])}, pd.Index([7.0, 8.0], name="id"))
    before = frame.copy()
    assert rl.load(frame)[["prompt_id", "response", "kind"]].values.tolist() == [["7", "No", "a"], ["8", "", "b"]]
    pd.testing.assert_frame_equal(frame, before)
