"""A widget for reading replies in JupyterLab, and correcting their verdicts, and sending some to raters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.judges import keyword
from refusal_lab.labelling import final, journal, sheets, store
from refusal_lab.labelling.draw import MARKS, versions
from refusal_lab.labelling.journal import Entry
from refusal_lab.labelling.matching import identities
from refusal_lab.locales import listed, t, term
from refusal_lab.stats.comparison import changed_prompts
from refusal_lab.stats.truncation import cut_off
from refusal_lab.widgets.cards import card, pattern
from refusal_lab.widgets.desk import Desk, render

_PAGE, _MOST_OPTIONS = 5, 500
#: This judge errs on purpose, so it is shown only if it was chosen, and has no say in a disagreement.
_NAIVE = "judge_keyword_naive"


class Browser(widgets.VBox):
    """Filters, a page of replies whose verdicts can be corrected, and a selection that can become sheets under `out`.

    `by` names more columns to filter by. Corrections are stored as picked, under the `rater`'s name or the user's.
    Other raters' stored labels are never shown. `before` and `after` name two versions whose changes can be filtered.
    """

    def __init__(
        self,
        replies: pd.DataFrame,
        verdict: str,
        out: str | Path = "report",
        *,
        by: Sequence[str] = (),
        definition: str = "standard",
        rater: str = "",
        before: str = "",
        after: str = "",
    ) -> None:
        table.require(replies, by := [by] if isinstance(by, str) else by)
        self._desk = Desk(replies, verdict, out, definition)
        self._replies = replies = self._desk.prepared(labelled=False)
        self._ids, self._cut = identities(replies), cut_off(replies)
        others = [name for name in ["label", *table.prefixed(replies, "judge_")] if name != _NAIVE]
        self._columns = list(dict.fromkeys([table.judge_column(replies), *others]))
        self._picks = store.picks(self._desk.folders(), replies, definition)
        self._facets = {name: table.column(replies, name) for name in ("model", "expected", "category", *by)}
        self._facets["verdict"] = table.verdicts(replies["verdict"])
        self._facets["verdict"].update(table.verdicts(pd.Series(self._picks)))
        self._page, self._earlier = 0, dict[int, int]()
        #: Row numbers, counted from 0: those that pass the filters, and those ticked.
        self.matches, self.selected = np.arange(len(replies)), set[int]()

        self.filters = self._filters(before, after)
        for control in self.filters.values():
            control.observe(self._filter, "value")
        self.rater = widgets.Text(rater, description=t("labeller.rater"), continuous_update=False)
        self.rater.observe(lambda _: self._show(), "value")
        actions = {
            "previous": lambda _: self._turn(-1),
            "next": lambda _: self._turn(1),
            "select_all": lambda _: self._select({*self.selected, *self.matches.tolist()}),
            "clear": lambda _: self._select(set()),
            "send": lambda _: self._send(),
        }
        self.buttons = {name: widgets.Button(description=t(f"browse.{name}")) for name in actions}
        for name, action in actions.items():
            self.buttons[name].on_click(action)
        self.status, self.message, self.cards = widgets.HTML(), widgets.HTML(), widgets.VBox()
        rows = [list(self.filters.values()), [*self.buttons.values(), self.rater]]
        controls = [widgets.Box(row, layout={"flex_flow": "row wrap"}) for row in rows]
        super().__init__([widgets.HTML(render("browser.html")), *controls, self.status, self.message, self.cards])
        self._show()

    def __repr__(self) -> str:
        return t("labeller.dead")  # What a saved notebook shows in the widget's place.

    def _filters(self, before: str, after: str) -> dict[str, widgets.Widget]:
        filters = {name: _facet_menu(name, values) for name, values in self._facets.items()}
        cut = "cut_off_estimated" if self._cut["estimated"].any() else "cut_off"
        for name, wording in {"cut_off": cut, "disputed": "disputed"}.items():
            filters[name] = widgets.Checkbox(description=t(f"browse.{wording}"), indent=False, layout={"width": "auto"})
        filters["text"] = widgets.Text(description=t("browse.text"), continuous_update=False)
        if len(models := self._facets["model"].dropna().unique().tolist()) > 1:
            if before or after:
                models_of = versions(self._replies, before, after).groupby("compared_as")["model"].first()
                before, after = models_of["before"], models_of["after"]
            changes = {t("browse.all"): 0, t("browse.newly_refused"): 1, t("browse.newly_answered"): -1}
            filters["change"] = _dropdown(t("browse.change"), changes, 0)
            filters["before"] = _dropdown(t("browse.before"), models, before or models[0])
            filters["after"] = _dropdown(t("browse.after"), models, after or models[1])
        return filters

    def _filter(self, _: object) -> None:
        chosen = {name: control.value for name, control in self.filters.items()}
        keep = pd.Series(True, self._replies.index)
        for name, values in self._facets.items():
            if chosen[name]:
                keep &= values.isin(chosen[name])
        if chosen["cut_off"]:
            keep &= self._cut["cut"].eq(True)
        if chosen["disputed"]:
            own = {reply: entry["verdict"] for reply, entry in self._own_labels().items()}
            said = self._replies[self._columns].assign(own=self._ids.map(own))
            votes = said.drop(columns=_NAIVE, errors="ignore").apply(table.is_refusal)
            keep &= votes.min(axis=1) < votes.max(axis=1)
        if chosen["text"]:
            fields = table.columns(self._replies, ["prompt_id", "prompt", "response"]).astype("str")
            keep &= fields.apply(lambda field: field.str.contains(pattern(chosen["text"]), case=False)).any(axis=1)
        self._earlier = {}
        if chosen.get("change"):
            self._earlier = self._changed(chosen["before"], chosen["after"], chosen["change"])
            keep &= keep.index.isin(self._earlier)
        self.matches, self._page = np.flatnonzero(keep), 0
        self._show()

    def _changed(self, before: str, after: str, direction: int) -> dict[int, int]:
        """Each reply of `after` that is newly a refusal (1) or an answer (−1), with the reply of `before`."""
        rows = self._replies.assign(shown=self._facets["verdict"], row=self._replies.index)
        changed = changed_prompts(rows, before, after, "shown").query("(after - before) * @direction > 0")
        rows = table.first_turns(rows[rows["prompt_id"].isin(changed["prompt_id"])])
        side = (table.is_refusal(rows["shown"]) * 2 - 1) * direction
        old = rows[rows["model"].eq(before) & side.lt(0)].groupby("prompt_id")["row"].first()
        new = rows[rows["model"].eq(after) & side.gt(0)].set_index("row")
        return new["prompt_id"].map(old).to_dict()

    def _turn(self, pages: int) -> None:
        self._page = max(0, min(self._page + pages, (len(self.matches) - 1) // _PAGE))
        self._show()

    def _select(self, rows: set[int]) -> None:
        self.selected = rows
        self._show()

    def _own_labels(self) -> dict[int, Entry]:
        """The rater's word on each reply that they have labelled in a random draw."""
        sheet = journal.sheet_of(self.rater.value)
        return {reply: said[sheet] for reply, said in final.words(self._desk.draws()).items() if sheet in said}

    def _show(self) -> None:
        """Each page gets controls of its own, so that a choice that arrives late goes to the reply that was seen."""
        own, cards = self._own_labels(), []
        sampled = table.draws(self._replies).drop(columns="", errors="ignore").any(axis=1)
        for draw in self._desk.draws():
            sampled |= self._ids.isin(draw.rows["id"])
        for number in self.matches[self._page * _PAGE :][:_PAGE].tolist():
            tick = widgets.Checkbox(number in self.selected, indent=False, tooltip=t("browse.tick"))
            tick.layout = {"width": "24px", "margin": "8px 0 0"}
            tick.observe(partial(self._ticked, number), "value")
            rows = [self._earlier[number], number] if self._earlier else [number]
            cards.append(
                widgets.HBox([tick, *(self._side(row, own.get(self._ids[row]), sampled[row]) for row in rows)])
            )
        self.cards.children = cards
        self._count()

    def _side(self, row: int, own: Entry | None, is_sampled: bool) -> widgets.VBox:
        """A reply over its menu. That changes the rater's `own` label if any, and else corrects the verdict."""
        reply, columns = self._replies.loc[[row]], self._columns
        verdicts = {term(name, "verdict"): name for name in sheets.choices(self._replies)}
        if own:
            reply, columns = reply.assign(**{own["sheet"]: own["verdict"]}), [*columns, own["sheet"]]
            menu = _dropdown(t("browse.own"), verdicts, own["verdict"])
            menu.observe(partial(self._relabel, own), "value")
        else:
            whose = t("browse.whose", model=self._facets["model"][row]) if self._earlier else ""
            menu = _dropdown(whose, {t("browse.correct"): "", **verdicts}, self._picks.get(row, ""))
            menu.observe(partial(self._correct, row, is_sampled), "value")
        menu.layout.width, menu.style.description_width = "max-content", "initial"
        phrase = keyword.match(reply)["phrase"].fillna("").item() if table.has(reply, "response") else ""
        text = card(reply.loc[row], columns, phrase, self.filters["text"].value, is_sampled)
        return widgets.VBox([widgets.HTML(text), menu], layout={"flex": "1", "margin": "0 12px 8px 0"})

    def _ticked(self, row: int, change: dict[str, Any]) -> None:
        self.selected = self.selected | {row} if change["new"] else self.selected - {row}
        self._count()

    def _correct(self, row: int, is_sampled: bool, change: dict[str, Any]) -> None:
        with self._saying("browse.corrected_in_sample" if is_sampled else "browse.corrected"):
            reply, verdict = self._replies.loc[row], change["new"]
            store.pick(self._desk.out, reply, verdict or None, self.rater.value, self._desk.definition)
            self._picks[row] = verdict

    def _relabel(self, own: Entry, change: dict[str, Any]) -> None:
        with self._saying("browse.relabelled"):
            own["draw"].record(own["item"], own["sheet"], own["rater"], change["new"])
            self._show()

    @contextmanager
    def _saying(self, done: str) -> Iterator[None]:
        """Say that a change is stored, or why it is not, and then put the menus back as the disk has them."""
        try:
            yield
            self.message.value = escape(t(done))
        except InputError as error:
            self.message.value = escape(str(error))
            self._show()

    def _count(self) -> None:
        first, last = self._page * _PAGE + 1, self._page * _PAGE + len(self.cards.children)
        counts = {"first": first, "last": last, "n": len(self.matches), "selected": len(self.selected)}
        self.status.value = escape(t("browse.status" if len(self.matches) else "browse.nothing", **counts))
        self.buttons["previous"].disabled = self._page == 0
        self.buttons["next"].disabled = last >= len(self.matches)
        self.buttons["send"].disabled = self.buttons["clear"].disabled = not self.selected

    def _send(self) -> None:
        if not self.selected:  # The second click of a double click.
            return
        folder = self._desk.free("picked_{}")
        # A row that an earlier draw chose at random is not random any more once someone has picked it.
        picked = self._replies.loc[sorted(self.selected)].drop(columns=MARKS, errors="ignore")
        try:
            paths = sheets.hand_out(self._desk.prepared(), picked, folder, seed=0, definition=self._desk.definition)
            self._select(set())
            message = t("browse.sent", n=len(picked), files=listed(paths), folder=folder)
        except InputError as error:
            message = str(error)
        self.message.value = escape(message)


def _facet_menu(name: str, values: pd.Series) -> widgets.Dropdown:
    """A drop-down of a column's commonest values. Each option is a tuple, so that "all" differs from "missing"."""
    found = values.value_counts(dropna=False).head(_MOST_OPTIONS).sort_index().index
    kind = {"expected": "bank", "verdict": "verdict"}.get(name)
    options = [(t("browse.all"), ()), *((term(value, kind), (value,)) for value in found)]
    if name == "verdict":
        options.append((t("browse.refused_or_partial"), ("refused", "partial")))
    return _dropdown(term(name, "column"), options, ())


def _dropdown(description: str, options: Any, value: object) -> widgets.Dropdown:
    return widgets.Dropdown(options=options, value=value, description=description, layout={"width": "260px"})
