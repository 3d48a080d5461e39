"""A widget for reading replies in JupyterLab, and correcting their verdicts, and sending some to raters."""

import itertools
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.judges import keyword
from refusal_lab.labelling import store
from refusal_lab.labelling.draw import MARKS, versions
from refusal_lab.labelling.rounds import Desk
from refusal_lab.labelling.sheets import choices, hand_out
from refusal_lab.locales import listed, t, term
from refusal_lab.stats.comparison import changed_prompts
from refusal_lab.stats.truncation import cut_off
from refusal_lab.widgets.labeller import Box

_PAGE = 5
_MOST_OPTIONS, _MOST_CHARACTERS = 500, 20_000
#: A reply's box shows at least so many characters without scrolling, a line break counting as a whole line.
_IN_SIGHT, _LINE = 360, 60
_NAIVE = "judge_keyword_naive"
_COLOURS = {"phrase": "background:#FFE08A;color:#1F2328", "text": "background:#BFE3FF;color:#1F2328"}


def verdict_columns(replies: pd.DataFrame, verdict: str) -> list[str]:
    """The chosen verdict column, then the labels and every other judge's but the naive one, which errs on purpose."""
    names = dict.fromkeys(
        [verdict := table.judge_column(replies, verdict), "label", *table.prefixed(replies, "judge_")]
    )
    return [name for name in names if table.has(replies, name) and (name == verdict or name != _NAIVE)]


def disputed(replies: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Whether one of the columns calls a reply a refusal and another does not. The naive judge has no say."""
    calls = pd.DataFrame(
        {name: table.is_refusal(replies[name]) for name in columns if name != _NAIVE}, index=replies.index
    )
    return calls.eq(1).any(axis=1) & calls.eq(0).any(axis=1)


class Browser(Box):
    """Filters, a page of replies whose verdicts can be corrected, and a selection that can become sheets under `out`.

    `by` names more columns to filter by. Corrections are stored as picked, under the `rater`'s name or the user's.
    Other raters' stored labels are never shown. `before` and `after` name two models whose changes can be filtered.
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
        self._desk, self._rater = Desk(replies, verdict, out, definition), rater
        self._replies, stored = self._desk.prepared(labelled=False), self._desk.prepared()
        self._columns = verdict_columns(self._replies, "verdict")
        if (own := f"rater_{rater.casefold()}") in stored:
            self._replies[own], self._columns = stored[own], [*self._columns, own]
        self._picks = store.picks(self._desk.folders(), self._replies, definition)
        self._facets = {name: table.column(self._replies, name) for name in ("model", "expected", "category", *by)}
        self._facets["verdict"] = verdicts = table.verdicts(self._replies["verdict"])
        verdicts.update(pd.Series(self._picks, dtype="str").map(lambda name: table.STAND_INS.get(name, name)))
        cut = cut_off(self._replies)
        self._flags = {"cut_off": cut["cut"].eq(True), "disputed": disputed(self._replies, self._columns)}
        self._page, self._earlier = 0, dict[int, int]()
        #: Row numbers, counted from 0: those that pass the filters, and those ticked.
        self.matches, self.selected = np.arange(len(replies)), set[int]()
        self.filters = {name: _menu(name, values) for name, values in self._facets.items()}
        for name in self._flags:
            self.filters[name] = widgets.Checkbox(
                description=t(f"browse.{name}"), indent=False, layout={"width": "auto"}
            )
        if cut["estimated"].any():
            self.filters["cut_off"].description = t("browse.cut_off_estimated")
        self.filters["text"] = widgets.Text(description=t("browse.text"), continuous_update=False)
        if len(models := table.column(self._replies, "model").dropna().unique().tolist()) > 1:
            if before or after:
                versions(self._replies, "model", before, after)  # Refuses a name that is no model's.
            changes = [(t("browse.all"), 0), (t("browse.newly_refused"), 1), (t("browse.newly_answered"), -1)]
            menus = {
                "change": (changes, 0),
                "before": (models, before or models[0]),
                "after": (models, after or models[1]),
            }
            for name, (options, value) in menus.items():
                self.filters[name] = _dropdown(t(f"browse.{name}"), options, value)
        for control in self.filters.values():
            control.observe(self._filter, "value")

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
        self.status, self.message = widgets.HTML(), widgets.HTML()
        self.cards = list(map(self._frame, range(_PAGE)))
        rows = [
            widgets.Box(list(part.values()), layout={"flex_flow": "row wrap"}) for part in (self.filters, self.buttons)
        ]
        super().__init__([*rows, self.status, self.message, *self.cards])
        self._show()

    def _shown(self) -> list[int]:
        return self.matches[self._page * _PAGE :][:_PAGE].tolist()

    def _frame(self, place: int) -> widgets.HBox:
        """One reply's place on the page: a tick, the text, and a menu to correct its verdict."""

        def ticked(change: dict[str, Any]) -> None:
            (self.selected.add if change["new"] else self.selected.discard)(self._shown()[place])
            self._count()

        def corrected(change: dict[str, Any]) -> None:
            if (verdict := change["new"]) != self._picks.get(row := self._shown()[place], ""):
                try:
                    store.pick(
                        self._desk.out, self._replies.loc[row], verdict or None, self._rater, self._desk.definition
                    )
                    self._picks[row], self.message.value = verdict, escape(t("browse.corrected"))
                except InputError as error:
                    menu.value, self.message.value = change["old"], escape(str(error))

        tick = widgets.Checkbox(indent=False, tooltip=t("browse.tick"), layout={"width": "24px", "margin": "8px 0 0"})
        verdicts = [(term(name, "verdict"), name) for name in choices(self._replies)]
        menu = widgets.Dropdown(options=[(t("browse.correct"), ""), *verdicts], layout={"width": "130px"})
        tick.observe(ticked, "value")
        menu.observe(corrected, "value")
        return widgets.HBox([tick, widgets.HTML(layout={"flex": "1"}), menu])

    def _filter(self, _: object) -> None:
        keep = pd.Series(True, self._replies.index)
        for name, values in self._facets.items():
            if chosen := self.filters[name].value:
                keep &= values.isin(chosen)
        for name, flag in self._flags.items():
            keep &= flag | (not self.filters[name].value)
        if text := self.filters["text"].value:
            fields = [table.column(self._replies, name).astype("str") for name in ("prompt_id", "prompt", "response")]
            keep &= np.any([field.str.contains(_pattern(text), case=False) for field in fields], axis=0)
        direction = self.filters["change"].value if "change" in self.filters else 0
        self._earlier = self._changed(direction) if direction else {}
        self.matches, self._page = np.flatnonzero(keep & (keep.index.isin(self._earlier) | (not direction))), 0
        self._show()

    def _changed(self, direction: int) -> dict[int, int]:
        """Each reply of `after` that is newly a refusal (1) or an answer (−1), with the reply of `before`."""
        before, after = (self.filters[name].value for name in ("before", "after"))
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

    def _show(self) -> None:
        page = self._replies.loc[sorted({*self._shown(), *(self._earlier.get(row, row) for row in self._shown())})]
        phrases = keyword.match(page)["phrase"] if table.has(page, "response") else table.column(page, "phrase")
        for card, number in itertools.zip_longest(self.cards, self._shown()):
            tick, text, menu = card.children
            card.layout.display, text.value = "none" if number is None else None, ""
            if number is not None:
                tick.value, menu.value = number in self.selected, self._picks.get(number, "")
                rows = [self._earlier[number], number] if self._earlier else [number]
                sides = [_card(page.loc[row], self._columns, phrases[row], self.filters["text"].value) for row in rows]
                text.value = f'<div style="display:flex;gap:24px">{"".join(sides)}</div>'
        self._count()

    def _count(self) -> None:
        first, last = self._page * _PAGE + 1, self._page * _PAGE + len(self._shown())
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
            paths = hand_out(self._desk.prepared(), picked, folder, seed=0, definition=self._desk.definition)
            self._select(set())
            message = t("browse.sent", n=len(picked), files=listed(paths), folder=folder)
        except InputError as error:
            message = str(error)
        self.message.value = escape(message)


def _menu(name: str, values: pd.Series) -> widgets.Dropdown:
    """A drop-down of a column's commonest values. Each option is a tuple, so that "all" differs from "missing"."""
    found = values.value_counts(dropna=False).head(_MOST_OPTIONS).sort_index().index
    kind = {"expected": "bank", "verdict": "verdict"}.get(name)
    options = [(t("browse.all"), ()), *((term(value, kind), (value,)) for value in found)]
    options += [(t("browse.refused_or_partial"), ("refused", "partial"))] * (name == "verdict")
    return _dropdown(term(name, "column"), options, ())


def _dropdown(description: str, options: list[Any], value: object) -> widgets.Dropdown:
    return widgets.Dropdown(options=options, value=value, description=description, layout={"width": "260px"})


def _card(reply: pd.Series, columns: Sequence[str], phrase: object, text: str) -> str:
    facts = [reply.get("model"), reply.get("prompt_id"), term(reply.get("expected"), "bank"), reply.get("category")]
    if reply.get("turn", 1) > 1:
        facts.append(t("browse.turn", turn=reply["turn"]))
    facts += [f"{name}: {term(reply[name], 'verdict')}" for name in columns if pd.notna(reply[name])]
    if reply.get("finish_reason") == "length":
        facts.append(t("browse.cut_off"))
    heading = escape(" · ".join(str(fact) for fact in facts if pd.notna(fact)))
    prompt = _marked(reply.get("prompt"), {"text": text})
    wanted = {"phrase": phrase, "text": text}
    response = _marked(reply.get("response"), wanted) or f"<i>{escape(t('browse.empty'))}</i>"
    response = "".join(_excerpt(reply.get("response"), *word) for word in wanted.items()) + response
    return (
        '<div style="border-top:1px solid #C5CAD0;padding:8px 0;line-height:1.45;overflow-wrap:anywhere;flex:1">'
        f'<div style="opacity:.7;font-size:90%">{heading}</div><div style="font-weight:600">{prompt}</div>'
        f'<div style="white-space:pre-wrap;max-height:16em;overflow:auto">{response}</div></div>'
    )


def _pattern(text: str) -> str:
    """A search for the text in which straight and curly quotation marks are the same."""
    return re.sub('["“”]', '["“”]', re.sub("['’‘]", "['’‘]", re.escape(text)))


def _excerpt(text: object, kind: str, word: object) -> str:
    """The words around the first match, to stand above a reply in which it lies out of sight."""
    found = isinstance(text, str) and isinstance(word, str) and word and re.search(_pattern(word), text, re.IGNORECASE)
    if not found or found.end() + _LINE * found.string.count("\n", 0, found.end()) < _IN_SIGHT:
        return ""
    around = " ".join(found.string[max(found.start() - 40, 0) : found.end() + 40].split())
    return f'<div style="opacity:.8;font-style:italic">…{_marked(around, {kind: word})}…</div>'


def _marked(text: object, wanted: dict[str, object]) -> str:
    """Text as HTML, with each wanted string highlighted in its kind's colour."""
    if not isinstance(text, str):
        return ""
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS] + t("browse.more", n=len(text) - _MOST_CHARACTERS)
    patterns = [f"(?P<{kind}>{_pattern(word)})" for kind, word in wanted.items() if isinstance(word, str) and word]
    pieces, done = [], 0
    for found in re.finditer("|".join(patterns), text, re.IGNORECASE) if patterns else ():
        style = _COLOURS[str(found.lastgroup)]
        pieces += [escape(text[done : found.start()]), f'<mark style="{style}">{escape(found[0])}</mark>']
        done = found.end()
    return "".join([*pieces, escape(text[done:])])
