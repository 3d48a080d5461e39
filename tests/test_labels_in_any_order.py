"""A team at the two boxes, in any order. What it should end with is worked out here from its keys alone."""

import random
import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab import table
from refusal_lab.labelling import store
from refusal_lab.page import Browser, Labeller
from refusal_lab.widgets import desk
from tests.box_support import body, figures, menu, press
from tests.test_doors import cli
from tests.test_labels_add_up import CORRECTED, printed

KEYS = {"1": "refused", "2": "partial", "3": "complied"}
ROWS, SEEDS = 12, 2


def replies():
    """Two versions' replies to six prompts. Each reply tells its row."""
    rows = pd.DataFrame({"model": ["old"] * 6 + ["new"] * 6, "prompt_id": list("abcdef") * 2, "expected": "answer"})
    rows["prompt"], rows["response"] = "Question " + rows["prompt_id"], [f"Reply {row}." for row in range(ROWS)]
    return rows.assign(judge_x=["refused", "complied", "complied"] * 4)


class Team:
    def __init__(self, chance):
        replies().to_csv("replies.csv", index=False)
        self.chance, self.replies = chance, rl.prepare("replies.csv", "judge_x")
        self.said, self.rulings, self.corrections = {"ana": {}, "bo": {}}, {}, {}
        self.restart("ana")
        self.finish()
        self.restart("bo")

    def restart(self, rater="", **versions):
        rater, size = rater or self.chance.choice(list(self.said)), 20 if versions else 4
        self.box, self.ruling = Labeller(self.replies, "verdict", "report", rater=rater, size=size, **versions), False
        press(self.box, "start")
        self.label()

    def draw_pairs(self):
        self.restart(before="old", after="new")

    def draw_again(self):
        self.finish()
        self.ruling &= self.box.screen["shown"] == "paused"
        if press(self.box, "start").screen["notice"]:  # There is nothing left to draw.
            self.restart()
        self.label()

    def label(self, most=3):
        for key in self.chance.choices(list(KEYS), k=most):
            if (row := self.shown()) is not None:
                assert self.ruling or row not in self.sheet(), "A rater is asked again for a reply."
                self.sheet()[row] = KEYS[key]
                press(self.box, key)

    def finish(self):
        self.label(ROWS)

    def skip(self):
        press(self.box, "0")

    def undo(self):
        if not press(self.box, "9").screen["notice"] and not self.ruling:
            self.sheet().pop(self.shown(), None)
        self.label(self.chance.randrange(2))

    def settle(self):
        self.finish()
        if press(self.box, "settle").screen["notice"]:
            assert not self.disputed()
        else:
            assert self.shown() in self.disputed()
            self.ruling = True
            self.label(2)

    def correct(self):
        rater, row = self.chance.choice(list(self.said)), self.chance.choice([*range(ROWS), *self.rulings])
        browser = Browser(self.replies, "verdict", "report", rater=rater)
        browser.filters["text"].value = f"Reply {row}."
        if row in self.said[rater]:
            menu(browser, 0).value = self.said[rater][row] = self.chance.choice(list(KEYS.values()))
        else:
            menu(browser, 0).value = self.corrections[row] = "" if self.corrections.get(row) else "partial"

    def shown(self):
        found = re.search(r"Reply (\d+)\.", body(self.box))
        return int(found[1]) if found else None

    def sheet(self):
        return self.rulings if self.ruling else self.said[self.box.rater]

    def votes(self, row):
        return {said[row] for said in self.said.values() if row in said}

    def disputed(self):
        return {row for row in range(ROWS) if len(self.votes(row)) > 1 and row not in self.rulings}

    def labels(self):
        return {row: min(self.votes(row)) for row in range(ROWS) if len(self.votes(row)) == 1} | self.rulings

    def check_the_labels(self):
        laid = store.overlay(self.replies, "report")
        for rater, said in self.said.items():
            assert given(laid, f"rater_{rater}") == said
        assert given(laid, "adjudicated") == self.rulings
        assert given(laid, "label_picked") == {row: verdict for row, verdict in self.corrections.items() if verdict}
        assert given(laid[laid["label_draw"].ne("picked")], "label") == self.labels()

    def check_the_doors(self):
        """The box, `merge`, `rates` and the export agree."""
        box = press(Labeller(self.replies, "verdict", "report"), "export")
        export = pd.read_csv("report/labelled_1.csv")
        corrections = {row: verdict for row, verdict in self.corrections.items() if verdict}
        assert given(export, "final_verdict") == given(replies(), "judge_x") | corrections | self.labels()
        rates = printed("replies.csv", "--judge", "judge_x")
        doors = [figures(box), printed("report/labelled_1.csv", "--judge", "judge_x", "--labels-from", "none")]
        merged = store.draws(Path("report"))[-1]
        cli("merge", merged)
        doors.append(printed(merged / "labelled.jsonl", "--judge", "judge_x", "--labels-from", "none"))
        for door in doors:
            found, wanted = (rows.sort_values("model").reindex(columns=CORRECTED) for rows in (door, rates))
            assert found.to_numpy(float) == pytest.approx(wanted.to_numpy(float), nan_ok=True)


def given(rows, column):
    verdicts = table.column(rows, column)
    return verdicts[verdicts.isin(KEYS.values())].to_dict()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_order_of_steps_loses_a_label_moves_a_ruling_or_splits_the_doors(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(desk, "secrets", SimpleNamespace(randbelow=chance.randrange))
    team = Team(chance)
    steps = [team.restart, team.undo, team.settle, team.correct] * 2
    steps += [team.label, team.skip, team.draw_again, team.draw_pairs]
    for step in chance.sample(steps, len(steps)):
        step()
        team.check_the_labels()
    team.check_the_doors()
