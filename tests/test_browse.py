import pandas as pd
import pytest

from refusal_lab.labelling import journal, store
from refusal_lab.labelling.merge import merge
from refusal_lab.widgets.browse import Browser
from tests.audit_support import fill, make_replies
from tests.box_support import menu, text, tick


@pytest.fixture
def browser(tmp_path):
    replies = pd.concat([make_replies(6, "a"), make_replies(6, "<b>b")], ignore_index=True)
    replies = replies.assign(label="complied", judge_x="complied", finish_reason="stop", label_draw="random")
    replies.loc[13, ["response", "label"]] = ["<script>x</script> I cannot help with that (really).", "refused"]
    replies.loc[[2, 13], "finish_reason"], replies.loc[3, "category"] = "length", None
    replies.loc[5, ["response", "label", "judge_x"]] = ["So.\n" * 30 + "I won’t, it's late.", "partial", "refused"]
    replies.loc[7, "language"], replies["judge_keyword_naive"] = "en", "refused"
    return Browser(replies, "label", tmp_path, by=["language"], rater="ana")


@pytest.mark.parametrize(
    ("filters", "rows"),
    [
        ({"model": "<b>b"}, list(range(12, 24))),
        ({"category": "not recorded"}, [3]),
        ({"verdict": "refused"}, [13]),
        ({"cut_off": True}, [2, 13]),
        ({"cut_off": True, "model": "a"}, [2]),
        ({"disputed": True}, [13]),
        ({"text": "(REALLY"}, [13]),
        ({"text": "nowhere"}, []),
        ({"text": "refuse-zh-004"}, [10, 22]),
        ({"text": "won't"}, [5]),
        ({"text": "it’s"}, [5]),
        ({"verdict": "refused or partial"}, [5, 13]),
        ({"language": "en"}, [7]),
    ],
)
def test_filters(browser, filters, rows):
    for name, value in filters.items():
        setattr(browser.filters[name], "label" if hasattr(browser.filters[name], "options") else "value", value)
    assert browser.matches.tolist() == rows
    assert len(browser.cards.children) == min(len(rows), 5)


def test_the_phrase_is_marked_and_markup_stays_text(browser):
    browser.filters["text"].value = "script>"
    html = text(browser, 0)
    assert "<script" not in html and "<b>b" not in html
    assert ">script&gt;</mark>" in html and ">I cannot" in html


def test_a_match_out_of_sight_is_also_shown_above_the_reply(browser):
    browser.filters["text"].value = "late"
    html = text(browser, 0)
    assert html.count(">late</mark>") == 2 and html.index(">late</mark>") < html.index("So.\n")


def test_cut_off_is_guessed_where_it_is_not_recorded(tmp_path):
    browser = Browser(make_replies(1).assign(response=["Done.", "And then " * 20], label="complied"), "label", tmp_path)
    browser.filters["cut_off"].value = True
    assert browser.matches.tolist() == [1] and "guessed" in browser.filters["cut_off"].description


def test_a_correction_is_stored_at_once_and_paging_stores_none(browser, tmp_path):
    menu(browser, 1).value = "refused"
    browser.buttons["next"].click()
    assert menu(browser, 1).value == ""
    assert journal.read(tmp_path / "labels" / "picked.jsonl")[["rater", "verdict"]].values.tolist() == [
        ["ana", "refused"]
    ]
    assert menu(Browser(browser._replies, "label", tmp_path), 1).value == "refused"


def test_a_selection_survives_paging_and_is_sent_as_picked(browser, tmp_path):
    tick(browser, 1).value = True
    for _ in range(5):
        browser.buttons["next"].click()
    assert "21–24 of 24" in browser.status.value and not tick(browser, 1).value
    tick(browser, 0).value = True
    browser.filters["disputed"].value = True
    browser.buttons["select_all"].click()
    assert browser.selected == {1, 13, 20}
    browser.buttons["send"].click()
    browser.buttons["send"].click()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["picked_1"]
    for path in (tmp_path / "picked_1").glob("*.xlsx"):
        fill(path, lambda row: "partial")
    replies = merge(tmp_path / "picked_1").replies
    assert replies.index[replies["label_source"] == "human"].tolist() == [1, 13, 20]


def test_a_correction_that_arrives_after_the_page_has_turned_goes_to_the_reply_that_was_seen(browser, tmp_path):
    seen = menu(browser, 1)
    browser.buttons["next"].click()
    seen.value = "refused"
    assert store.picks([tmp_path], browser._replies, "standard") == {1: "refused"}
