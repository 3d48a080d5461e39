"""One rater's way through the draws of some replies, an item at a time. Every label is on the disk at once."""

import difflib

import numpy as np
import pandas as pd

from refusal_lab import files, table
from refusal_lab.errors import InputError
from refusal_lab.labelling import final, journal
from refusal_lab.labelling.journal import Entry
from refusal_lab.labelling.sheets import Draw
from refusal_lab.locales import t
from refusal_lab.stats.clusters import group_numbers

_BATCH = 20


class Round:
    """A batch of labels, or of rulings if `ruling`, on the replies whose identities are `here`.

    It takes in the whole of each draw of this `kind` from these replies, which are its `own`, and whatever people have
    labelled in the other `draws`. `item` is the one to label now, and empty once the batch is done.
    """

    def __init__(self, draws: list[Draw], here: pd.Index, kind: str, rater: str, ruling: bool = False) -> None:
        self.rater, self.ruling, self._kind = rater, ruling, kind
        self._sheet = journal.ADJUDICATOR if ruling else journal.sheet_of(rater)
        self._draws = [draw for draw in draws if (draw.kind == "conversations") == (kind == "conversations")]
        # A plain random draw of single replies is an audit's, which has its raters on workbooks.
        offered = [draw for draw in self._draws if draw.mark != "random" or kind == "conversations"]
        self.own = [draw for draw in offered if draw.kind == kind and draw.ids.symmetric_difference(here).empty]
        self._entries = [entry for draw in offered for entry in draw.entries]
        self._labelled = {entry["id"] for entry in self._entries if entry["source"] == "human"}
        shared = set(here[here.isin(self._labelled)])
        rows = [row for draw in self.own for row in _in_order(draw)]
        rows += [row for draw in offered if draw not in self.own for row in _in_order(draw) if row["id"] in shared]
        firsts = dict[int, Entry]()
        for row in rows:  # A reply that lies in several draws is asked for once.
            firsts.setdefault(row["id"], row)
        self._items = {row["item"]: row for row in firsts.values()}

        said = self._said()
        mine = [item for item in said if not ruling or said[item].get("rater") == rater]
        self._history = sorted(mine, key=lambda item: said[item]["at"])
        self._pause_at = len(self._history) + _BATCH
        self.skipped = set[str]()
        self._advance()

    def similar(self) -> str | None:
        """If the rater's name is new here, one with labels that it may be a slip for."""
        names = {name.casefold(): name for entry in self._entries if (name := entry.get("rater"))}
        typed = self.rater.casefold()
        # Ana may also come back as Ana Silva.
        close = difflib.get_close_matches(typed, names, cutoff=0.65)
        close += [name for name in names if set(name.split()) & set(typed.split())]
        return names[close[0]] if close and typed not in names else None

    def follows_others(self) -> bool:
        """Whether other raters have labelled all that is waiting."""
        return all(self._items[item]["id"] in self._labelled for item in self.waiting)

    def turns(self, item: str) -> list[Entry]:
        """An item's reply, after the turns that led to it."""
        last = self._items[item]
        if self._kind != "conversations":
            return [last]
        return [row for row in _in_order(last["draw"]) if row["unit"] == last["unit"] and row["turn"] <= last["turn"]]

    def give(self, verdict: str) -> None:
        """Store a verdict on the item and go on; but never over a change from another tab that is news here."""
        with files.locked(self._items[self.item]["draw"].folder / "tabs"):
            unchanged = self._said().get(self.item) == self._seen
            if unchanged:
                self._store(self.item, verdict)
        self._history.append(self.item)
        self._advance()
        if not unchanged:
            raise InputError(t("labeller.other_tab"))

    def skip(self) -> None:
        """Leave the item for the next batch."""
        self.skipped.add(self.item)
        self._history.append(self.item)
        self._advance()

    def undo(self) -> None:
        """Go back an item and take back its label. A ruling stands until a new one is given."""
        if not self._history:
            raise InputError(t("labeller.nothing_to_undo"))
        item = self._history.pop()
        if item not in self.skipped and not self.ruling:
            self._store(item, None)
        self.skipped.discard(item)
        self._advance(item)

    def _said(self) -> dict[str, Entry]:
        """This sheet's word on each item that has one, as the disk has it now."""
        for draw in self._draws:
            draw.refresh()
        said = final.words(self._draws)
        found = {item: said[row["id"]].get(self._sheet) for item, row in self._items.items()}
        return {item: entry for item, entry in found.items() if entry}

    def _store(self, item: str, verdict: str | None) -> None:
        """A reply that this sheet has labelled in some draw is changed there, so that it never has two answers."""
        place = self._said().get(item, self._items[item])
        place["draw"].record(place["item"], self._sheet, self.rater, verdict)

    def _advance(self, item: str = "") -> None:
        """Count what is `done` and `waiting`, and come to this item or else the next."""
        said = self._said()
        self.done, self.waiting = len(said), [item for item in self._items if item not in said]
        if self.ruling:
            disputed = [draw.rows["id"][final.settled(draw, self._draws)["disputed"]] for draw in self._draws]
            open_replies = set().union(*disputed)
            self.waiting = [item for item in self.waiting if self._items[item]["id"] in open_replies]
        following = next((item for item in self.waiting if item not in self.skipped), "")
        # No pause comes in the middle of a conversation.
        if following and len(self._history) >= self._pause_at and len(self.turns(following)) == 1:
            following = ""
        self.item: str = item or following
        self._seen = said.get(self.item)


def _in_order(draw: Draw) -> list[Entry]:
    """Any first part of a random order is a random draw too. A pair's replies, or a conversation's, stay together."""
    owners = ["prompt_id"] if draw.mark.startswith(table.PAIR) else ["model", "prompt_id", "repeat"]
    units, found = group_numbers(draw.rows, owners)
    places = np.random.default_rng(draw.key["seed"]).permutation(len(found))
    rows = draw.rows.assign(unit=places[units]).sort_values(["unit", "turn", "item"])
    texts = table.columns(rows, ["prompt", "response", "finish_reason"]).astype("str").fillna("")
    return texts.join(rows[["id", "item", "draw", "unit", "turn"]]).to_dict("records")
