"""A round of labelling in a notebook: the draw that it works through, and what the labels show so far."""

import secrets
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import refusal_lab as rl
from refusal_lab import files, table
from refusal_lab.errors import InputError
from refusal_lab.judges import choice
from refusal_lab.labelling import journal, sheets, store
from refusal_lab.labelling.draw import draw, draw_pairs, versions
from refusal_lab.locales import t
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.correction import corrected_rates, plan_labels

_CORRECTED = ["corrected_rate", "corrected_low", "corrected_high"]


class Round:
    """One rater's way through a draw of `replies`, of `pairs` or of `conversations`. Its state is all on the disk."""

    def __init__(self, replies: pd.DataFrame, verdict: str, out: Path, definition: str, pair: tuple[str, ...]) -> None:
        verdict = table.judge_column(replies, verdict)
        rows = (versions(replies, "model", *pair) if pair else replies).reset_index(drop=True)
        # Labels that the table has on every row would leave nothing for the new ones to correct.
        self.replies = store.without_labels(rows) if "label" in rows and choice.labels_cover(rows) else rows
        self.choices, self.judge = sheets.choices(rows), "auto" if verdict == "label" else verdict
        self.kind = "pairs" if pair else "conversations" if "safe" in self.choices else "replies"
        self._out, self._definition = out, definition

    def open(self, rater: str, size: int, adjudicate: bool = False, more: bool = False) -> None:
        """Take up a draw that the rater has not finished, else the last one. Draw if there is none, or for `more`."""
        self.replies = self._prepared(choice.chosen_judge(self.replies, self.judge, labels=False))
        self.judge = table.judge_column(self.replies)
        self._mark = {"pairs": f"{table.PAIR}{self.judge}", "conversations": "random"}.get(self.kind, self.judge)
        self._rater, self._sheet = rater, journal.ADJUDICATOR if adjudicate else f"rater_{rater.casefold()}"
        with files.locked(self._out / "labels" / "draws"):
            found = False
            for folder in store.draws(self._out):
                if (fits := self._take_up(folder)) and self.waiting():
                    return
                found |= fits
            if adjudicate and not found:
                raise InputError(t("labeller.nothing_to_settle"))
            if not adjudicate and (more or not found):
                self._take_up(self._draw(size))

    def given(self) -> list[str]:
        """The items that this rater has labelled, in the order of doing so."""
        entries = journal.read(self.folder / journal.NAME)
        return self.items["item"][entries["reply"][entries["sheet"] == self._sheet]].unique().tolist()

    def waiting(self) -> list[str]:
        """The items still to label. Those for an adjudicator are the ones on which the raters differ."""
        items = self.items["item"][~self.items["item"].isin(self.given())]
        if self._sheet == journal.ADJUDICATOR:
            items = items[journal.disputed(journal.read(self.folder / journal.NAME), self.key)[items.index]]
        return items.unique().tolist()

    def give(self, item: str, verdict: str | None) -> None:
        """Store a verdict, or take one back with None."""
        entry = {"sheet": self._sheet, "verdict": verdict, "rater": self._rater}
        rows = self.items.index[self.items["item"] == item].tolist()
        journal.append(self.folder / journal.NAME, [entry | {"reply": row} for row in rows])

    def turns(self, item: str) -> pd.DataFrame:
        """An item's reply, after the turns that led to it."""
        last = self.items[self.items["item"] == item].head(1)
        return self.items.loc[: last.index[0]].query(f"unit == {last['unit'].item()}") if "turn" in last else last

    def standing(self, width: float) -> pd.DataFrame:
        """Per group: the judge's figure, the corrected one, and for replies how many `more` labels `width` needs."""
        rows = self._prepared(self.judge, self._out)
        if self.kind == "pairs":
            found = rl.compare(rows, self.judge, "before", "after", by="compared_as")
            found[_CORRECTED] = found[["gap", "low", "high"]].where(found["corrected"])
            found["judge_rate"] = found["judge_gap"]
            found["labelled"] = found["labelled"].where(found["corrected"]).astype("Int64")
        elif self.kind == "conversations":
            found = rl.collapse(rows, self.judge).rename(columns={"rate": "judge_rate"})
        else:
            found = corrected_rates(rows, self.judge)
            drawn = table.column(rows, "label").where(table.column(rows, "label_draw").isin([self._mark, "random"]))
            calls = pd.DataFrame({"judge": table.is_refusal(rows[self.judge]), "human": table.is_refusal(drawn)})
            calls["group"] = group_numbers(rows, ["model", "expected"])[0]
            parts = calls.dropna(subset="judge").groupby("group")
            plans = {group: plan_labels(part["judge"], part["human"], width) for group, part in parts}
            more = {group: plan["more"].sum() for group, plan in plans.items() if plan["reachable"].all()}
            found["more"] = pd.Series(more, dtype="Int64")
        return found.filter(["model", "expected", "labelled", "judge_rate", *_CORRECTED, "more", "reason"])

    def _prepared(self, judge: Any, labels_from: Path | None = None) -> pd.DataFrame:
        return rl.prepare(self.replies, judge, self._definition, labels_from if self._out.is_dir() else None)

    def _take_up(self, folder: Path) -> bool:
        """Make a folder's draw the current one, if it is of this kind and from these replies."""
        key, pool = sheets.read(folder)
        whole = self.kind == "conversations"
        alike = (key["marks"]["label_draw"][0], key["definition"]) == (self._mark, None if whole else self._definition)
        if not alike or len(store.identities(pool).symmetric_difference(store.identities(self.replies))):
            return False
        rows = pool.loc[key["rows"]].assign(item=key["codes"][journal.ADJUDICATOR])
        # Any first part of a random order is a random draw too. A pair's replies, or a conversation's, stay together.
        units, found = group_numbers(rows, ["prompt_id"] if self.kind == "pairs" else ["model", "prompt_id", "repeat"])
        rows["unit"] = np.random.default_rng(key["seed"]).permutation(len(found))[units]
        rows = rows.sort_values(["unit", "turn", "item"])
        self.folder, self.key, self.items = folder, key, rows if whole else rows.drop(columns="turn")
        return True

    def _draw(self, size: int) -> Path:
        rows, seed = self._prepared(self.judge, self._out), secrets.randbelow(10**9)
        done = table.column(rows, "label_draw").eq(self._mark) & table.column(rows, "label").notna()
        if self.kind == "replies":  # A reply that is blocked or empty needs no label.
            done |= table.verdicts(rows[self.judge]).isin(["blocked", "no_answer"])
        if (rows := rows[~done]).empty:
            raise InputError(t("labeller.nothing_left"))
        if self.kind == "pairs":
            drawn = draw_pairs(rows, size, seed=seed, within=self.judge)
        else:
            within = self.judge if self.kind == "replies" else None
            drawn = draw(rows, size, seed=seed, by=["model"], within=within, conversations=not within, in_all=True)
        folder = next(path for n in range(1, 10**4) if not (path := self._out / "labels" / f"draw_{n:02}").exists())
        sheets.hand_out(self.replies, drawn, folder, seed=seed, raters=1, definition=self._definition)
        return folder
