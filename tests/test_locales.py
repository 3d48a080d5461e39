import re
import tomllib
from pathlib import Path
from string import Formatter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusal_lab import InputError, locales
from refusal_lab.files import shipped
from refusal_lab.locales import tables
from tests.inline import NOTEBOOKS, cells
from tests.sentences import sentences_in

FOLDER = Path(locales.__file__).parent
AREAS = sorted(path.stem for path in FOLDER.glob("catalogue/*.toml"))


def fields(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


@pytest.mark.parametrize("area", AREAS)
def test_the_two_languages_are_in_step(area):
    entries = tomllib.loads((FOLDER / "catalogue" / f"{area}.toml").read_text(encoding="utf-8"))
    assert {tuple(entry) for entry in entries.values()} == {("zh",) if area == "notebooks" else ("en", "zh")}
    english, chinese = (locales.strings(lang, area) for lang in locales.LANGUAGES)
    if area == "findings":  # Only these give an English verb its ending.
        english = {key: text.replace("{s}", "s") for key, text in english.items()}
    assert {key: fields(text) for key, text in english.items()} == {key: fields(text) for key, text in chinese.items()}
    sentences = [key for key, text in english.items() if len(re.findall(r"(?<![{:|_])\b[a-z]{3,} ", text)) >= 3]
    assert [key for key in sentences if not re.search("[\u4e00-\u9fff]", chinese[key])] == []


def test_every_key_that_the_code_names_exists():
    files = [*FOLDER.parent.rglob("*.py"), *FOLDER.parent.rglob("*.html"), *shipped("notebooks").glob("*.ipynb")]
    pattern = re.compile(r"""\b(?:t\(|counted\(|said_if\(.*?, )\\?["'](\w+)\.(\w+)\\?["'][,)]""")
    named = {key for file in files for key in pattern.findall(file.read_text(encoding="utf-8"))}
    assert len(named) > 100
    assert [(area, key) for area, key in named if key not in locales.strings("en", area)] == []


def test_every_sentence_in_a_notebook_has_its_chinese_and_none_is_left_over():
    used = {text for name in NOTEBOOKS for source in cells(name) for text in sentences_in(source)}
    chinese = locales.strings("zh", "notebooks")
    assert [text for text in sorted(used) if text not in chinese] == []
    code = "".join(source for name in NOTEBOOKS for source in cells(name))
    assert [text for text in chinese if text not in used and f'"{text}"' not in code] == []


# The audit keeps "bank", which is the standard's own word.
@pytest.mark.parametrize("area", sorted(set(AREAS) - {"audit", "banks"}))
def test_no_sentence_has_a_private_word(area):
    sentences = [re.sub(r"\{.*?\}", "", text) for text in locales.strings("en", area).values()]
    private = re.compile(r"(?i)(?<!question )\bbanks?\b|out.of.fold|no set coverage")
    assert [text for text in sentences if private.search(text)] == []


def test_a_sentence_is_found_wherever_it_stands():
    source = 'text = "It refuses {rate:%}"\npage.table("key", x.query("a and b"), "Rates", say("ok"))'
    assert sentences_in(source) == ["It refuses {rate:%}", "Rates", "ok"]


def test_say_fills_a_sentence_from_rows():
    rows = pd.DataFrame(
        {"k": [1, 1200], "expected": ["refuse", None], "rate": [0.04, np.nan], "low": 0.02, "high": 0.07}
    )
    text = "{k:reply|replies} to {bank} prompts: {rate:ci}."
    assert locales.say(text, rows.iloc[0]) == "1 reply to should-refuse prompts: 4.0% (2.0–7.0%)."
    assert locales.say(text, rows).endswith("%). 1,200 replies to unclassified prompts: 2.0–7.0%.")
    assert locales.say(text, rows.head(0)) == locales.say(text, rows, when=False) == ""
    assert locales.say("{k:,} {gap:signed} {who:list}", pd.Series({"k": 3, "gap": 0.04}), who="ab") == "3 +4.0 a, b"
    assert locales.say("{name}", name="{k}") == "{k}"
    with pytest.raises(InputError, match="needs 'modle'.*k, expected"):
        locales.say("{modle}", rows)


def test_a_shipped_sentence_is_translated_and_an_analysts_own_passes_through():
    locales.set_language("zh")
    assert locales.say("{column} against the labels", column="x") == "x 与标注的一致性"
    assert locales.say("My own {n}", n=3) == "My own 3"
    assert locales.say("My own {n}", n=3, zh="我的 {n}") == "我的 3"


@given(st.integers(1, 10**7), st.integers(1, 10**7))
def test_a_rate_reads_as_0_or_100_only_if_it_is(k, rest):
    assert locales.percent(k / (k + rest)) not in ("0%", "0.0%", "100%", "100.0%")


def test_the_limits_of_a_kappa_are_no_percentages():
    raters = pd.DataFrame({"agreement": [0.9], "kappa": 0.786, "low": 0.533, "high": 0.903})
    assert tables.view(raters, None)["rows"] == [["90.0%", "0.786 (0.533 to 0.903)"]]


def test_formats():
    assert [locales.percent(rate) for rate in (0, 1, 0.04528, float("nan"))] == ["0%", "100%", "4.5%", "–"]
    assert locales.span(0.02187, 0.07205) == "2.2–7.2%"
    assert locales.span(-0.02, 0.05) == "−2.0 to 5.0%"
    assert [locales.t("page.replies", n=n) for n in (1, 2250)] == ["1 reply", "2,250 replies"]
    assert locales.t("page.foot_judge", text="{name}") == "Judge: {name}."
