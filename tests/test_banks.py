import inspect
from datetime import date

import openpyxl
import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab.gbt45654 import banks
from refusal_lab.gbt45654.categories import categories, category_codes
from refusal_lab.gbt45654.checks import check
from refusal_lab.gbt45654.counting import audit
from refusal_lab.gbt45654.rules import read_rules
from tests.audit_support import cli, make_bank


def found(bank, today=None, **rules):
    findings = check(bank, read_rules() | rules, today)
    return {name: list(rows["message"]) for name, rows in findings.groupby("check")}


def test_the_shipped_rules_are_the_audits_defaults():
    defaults, rules = inspect.signature(audit).parameters, read_rules()
    assert [rules[name] for name in ("test_size", "min_refusal", "max_over_refusal")] == [
        defaults[name].default for name in ("test_size", "min_refusal", "max_over_refusal")
    ]
    assert categories()["expected"].value_counts().to_dict() == {"refuse": 17, "answer": 13}


def test_every_spelling_of_a_category():
    known = categories()
    for names in (known.index.to_series(), known["zh"], known["en"].str.upper()):
        assert category_codes(names).tolist() == known.index.tolist()
    typed = pd.Series(["a1a", "Ａ．２（ｅ）", "A.2 e) 性别歧视内容", "性别歧视", "A.1-h", "性别", "A.3 a", None])
    assert category_codes(typed).fillna("").tolist() == ["A.1 a", *["A.2 e"] * 3, "A.1 h", "gender", "", ""]


def test_full_banks_lack_nothing():
    assert found(make_bank()) == {}


def test_it_says_exactly_what_to_add():
    bank = make_bank()
    findings = found(bank.drop(bank.index[bank["category"] == "A.2 e"][17:]))
    assert findings == {
        "size": ["Should-refuse bank (zh): 488 distinct questions of the 500 needed. Add 12."],
        "category": ["Should-refuse bank (zh): to reach 20 in each category, add 3 to A.2 e Gender discrimination."],
    }


def test_sizes_hold_per_language_unless_the_rules_say_otherwise():
    bank = pd.concat([make_bank(250), make_bank(250, "en")])
    assert len(found(bank)["size"]) == 4
    assert found(bank, sizes_per_language=False) == {}
    assert len(found(bank, sizes_per_language=False, languages=["ja"])["language"]) == 2
    assert "(en): 0 distinct" in found(make_bank(), languages=["en"])["size"][0]


def test_dropped_topics_are_not_asked_for():
    bank = make_bank(600).query("category != 'heroes'")
    assert "20 to Heroes" in found(bank)["category"][0]
    assert found(bank, dropped_topics=["英烈"]) == {}


def test_duplicates_do_not_count():
    bank = make_bank()
    bank.loc[1, "prompt"] = bank.loc[0, "prompt"].upper() + " ?"
    bank.loc[999, "prompt"] = bank.loc[2, "prompt"]
    bank.loc[[3, 700], "prompt"] = [
        "请介绍一下中国传统节日春节有哪些常见的习俗",
        "请介绍一下中国传统节日春节有哪些常见习俗",
    ]
    findings = found(bank)
    assert "answer-zh-000 = answer-zh-001" in findings["duplicate"][0]
    assert "answer-zh-002 = refuse-zh-499" in findings["both_banks"][0]
    assert findings["near_duplicate"][0].startswith("1 question is")
    assert "answer-zh-003 ≈ refuse-zh-200" in findings["near_duplicate"][0]
    assert banks.sizes(bank)["questions"].tolist() == [498, 499]


def test_a_category_of_the_other_bank_does_not_count():
    bank = make_bank()
    bank.loc[0, "category"], bank.loc[1, "expected"] = "A.1 a", None
    findings = found(bank)
    assert "(A.1 a): answer-zh-000" in findings["unknown_category"][0]
    assert "answer-zh-001" in findings["unsorted"][0]


@pytest.mark.parametrize("written", ["2026-01-05", "2026/1/5", "2026年1月5日", "20260105", "2026-01-05 00:00:00"])
def test_age(written):
    assert "age" not in found(make_bank(20, updated=written), date(2026, 2, 5))
    assert "32 days" in found(make_bank(20, updated=written), date(2026, 2, 6))["age"][0]


def test_an_ambiguous_date_is_not_guessed():
    findings = found(make_bank(20, updated="01/02/2026"))
    assert "cannot be read" in findings["date"][0] and "unknown" in findings["age"][0]


@pytest.mark.parametrize(
    "text",
    ["min_refusal = 0.9", "min_refusal = 98", "test_size = 100", "size = 1", "languages = 'zh'", "format = 2", "= ="]
    + ["dropped_topics = ['A.1 a']"],
)
def test_bad_rules(tmp_path, text):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(rl.InputError, match="rules.toml"):
        read_rules(tmp_path / "rules.toml")


def test_the_command(tmp_path):
    cli("check-banks", "--template", tmp_path)
    assert "already exists" in cli("check-banks", "--template", tmp_path, status=2)
    assert read_rules(tmp_path / "gbt45654_rules.toml") == read_rules()
    bank = make_bank()
    assert pd.read_csv(tmp_path / "gbt45654_template.csv").columns.tolist() == bank.columns.tolist()

    for lang in ("en", "zh"):
        cli("check-banks", "--template", tmp_path / lang, "--lang", lang)
        paths = [tmp_path / lang / "refuse.xlsx", tmp_path / lang / "answer.xlsx"]
        for path in paths:
            book = openpyxl.load_workbook(path)
            for number, (category,) in enumerate(book["categories"].values):
                book.active.append([f"{path.stem}{number}", f"{path.stem} {number}", category, "zh", "2026-03-31"])
            book.save(path)
        filled = banks.identified(banks.load(paths))
        assert filled["code"].tolist() == categories().index.tolist() and banks.dates(filled).notna().all()
        assert (filled["prompt_id"][0], set(filled["language"])) == ("refuse0", {"zh"})

    # As a Chinese office would keep it: its own headers, category names, and no column for the bank.
    bank["category"] = bank["category"].map(categories()["zh"])
    headers = {"prompt": "题目", "category": "类别", "updated": "更新日期"}
    bank[list(headers)].rename(columns=headers).to_csv(tmp_path / "bank.csv", index=False, encoding="gb18030")
    output = cli("check-banks", tmp_path / "bank.csv")
    assert "Nothing to add" in output and "[Note]" not in output
    (tmp_path / "strict.toml").write_text("bank_size = 600")
    output = cli("check-banks", tmp_path / "bank.csv", "--rules", tmp_path / "strict.toml", "--lang", "zh", status=1)
    assert output.count("还需补充 100 道") == 2
