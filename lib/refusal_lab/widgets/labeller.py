"""A widget for labelling a random draw in JupyterLab, one blind reply at a time."""

import time
from collections import Counter
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd

from refusal_lab.errors import InputError
from refusal_lab.labelling import workbook
from refusal_lab.labelling.merge import agreement_in_words
from refusal_lab.labelling.rounds import Desk, Round
from refusal_lab.locales import joined, t, tables
from refusal_lab.report import markup
from refusal_lab.stats.agreement import rater_agreement
from refusal_lab.stats.draws import disputes

_BATCH = 20
#: Seconds. A verdict that comes sooner is a double click or a held key, on a reply that nobody has read.
_TOO_SOON = 0.25
#: Digits, because they pass through a Chinese input method unchanged.
_SKIP, _UNDO = "0", "9"
#: JupyterLab gives this class to a widget whose kernel has gone. Nothing in Python can speak then, so a style must.
_DEAD = "<style>.rl-dead{display:none} .jupyter-widgets-disconnected .rl-dead{display:block;color:#B3261E}</style>"


class Box(widgets.VBox):
    """A widget that says what to do once its kernel is gone."""

    def __init__(self, parts: list[widgets.Widget]) -> None:
        super().__init__([widgets.HTML(f'{_DEAD}<b class="rl-dead">{t("labeller.dead")}</b>'), *parts])

    def __repr__(self) -> str:
        return t("labeller.dead")  # What a saved notebook shows in the widget's place.


class Labeller(Box):
    """Draws `size` replies within the judge's `verdict` when Start is pressed, and keeps their labels under `out`.

    With two models as `before` and `after` it draws pairs, and from several turns whole conversations. `width` is the
    interval to plan for. With `adjudicate`, Start shows only what the raters differ on. See docs/labelling.md.
    """

    def __init__(
        self,
        replies: pd.DataFrame,
        verdict: str,
        out: str | Path = "report",
        *,
        before: str | None = None,
        after: str | None = None,
        definition: str = "standard",
        rater: str = "",
        size: int = 100,
        width: float = 0.1,
        adjudicate: bool = False,
    ) -> None:
        pair = (str(before), str(after)) if before or after else ()
        self.round = Round(Desk(replies, verdict, out, definition), replies, pair)
        kind = self.round.kind
        self._width, self._adjudicate, self._finished = width, adjudicate, False
        self._item: str | None = None
        self._history, self._asked_about = list[str](), ""
        wide = {"style": {"description_width": "initial"}, "layout": {"width": "260px"}}
        self.rater = widgets.Text(rater, description=t("labeller.rater"), **wide)
        self.size = widgets.BoundedIntText(size, min=1, max=10**5, description=t(f"labeller.size_{kind}"), **wide)
        self.keyboard = widgets.Text(description=t("labeller.keys"), **wide)
        self.keyboard.observe(self._typed, "value")
        rubric = workbook.rubric(self.round.choices, definition)
        names = {str(n): name for n, (name, _) in enumerate(rubric, 1)}
        names |= {_SKIP: t("labeller.skip"), _UNDO: t("labeller.undo")}
        self.buttons = {key: widgets.Button(description=f"{key} · {name}") for key, name in names.items()}
        self.buttons["start"] = widgets.Button(description=t("labeller.start"), button_style="primary")
        self.buttons |= {key: widgets.Button(description=t(f"labeller.{key}")) for key in ("settle", "export")}
        for key, button in self.buttons.items():
            button.layout.width = "110px" if key in names else "130px"
            button.on_click(lambda _, key=key: self._press(key))
        self.status, self.text = widgets.HTML(escape(t("labeller.intro"))), widgets.HTML()
        rules = "".join(f"<b>{n} · {name}</b> {meaning}<br>" for n, (name, meaning) in enumerate(rubric, 1))
        rules += t("labeller.how_conversation" if kind == "conversations" else "labeller.how")
        self._rubric = widgets.HTML(f'<div style="line-height:1.45;font-size:90%;opacity:.8">{rules}</div>')
        hidden = {"flex_flow": "row wrap", "display": "none"}
        form = [self.rater, self.size, *(button for key, button in self.buttons.items() if key not in names)]
        self._form = widgets.Box(form, layout={"flex_flow": "row wrap"})
        self._verdicts = widgets.Box([*(self.buttons[key] for key in names), self.keyboard], layout=hidden)
        super().__init__([self.status, self._form, self._verdicts, self.text, self._rubric])

    def _typed(self, change: dict[str, Any]) -> None:
        """The box is never emptied while in use: that would race with the next key."""
        for key in Counter(change["new"]) - Counter(change["old"]):
            if key in self.buttons:
                self._press(key)

    def _press(self, key: str) -> None:
        try:
            if key == "export":
                self.status.value = escape(self.round.desk.export())
            elif key in ("start", "settle"):
                self._start(self._adjudicate or key == "settle")
            elif key == _UNDO and self._history:
                if not self.round.give(item := self._history[-1], None):
                    raise InputError(t("labeller.other_tab"))
                self._skipped.discard(self._history.pop())
                self._show(item)
            elif key != _UNDO and self._item and time.monotonic() - self._shown_at >= _TOO_SOON:
                self._skipped |= {self._item} if key == _SKIP else set()
                stored = key == _SKIP or self.round.give(self._item, self.round.choices[int(key) - 1])
                self._history.append(self._item)
                self._show()
                if not stored:
                    raise InputError(t("labeller.other_tab"))
        except InputError as error:
            self.status.value = f"<b>{escape(str(error))}</b>"

    def _start(self, adjudicate: bool) -> None:
        if not (rater := " ".join(self.rater.value.split())) or rater.isdecimal():
            raise InputError(t("labeller.no_name"))
        if not adjudicate and rater != self._asked_about and (known := self.round.similar(rater)):
            self._asked_about = rater
            raise InputError(t("labeller.similar", rater=rater, known=known))
        if not self._item:  # Else it is the second click of a double click.
            self.round.open(rater, self.size.value, adjudicate, more=self._finished)
            self._history, self._skipped = list(self.round.given()), set[str]()
            self._pause_at, self.keyboard.value = len(self._history) + _BATCH, ""
            self._show()

    def _next(self, waiting: list[str]) -> str | None:
        item = next((item for item in waiting if item not in self._skipped), None)
        return item if item and (len(self._history) < self._pause_at or len(self.round.turns(item)) > 1) else None

    def _show(self, item: str | None = None) -> None:
        """Show this item or the next, or between batches what the labels say so far."""
        waiting = self.round.waiting()
        item, done, left = item or self._next(waiting), len(self.round.given()), len(waiting)
        self._item, self._finished = item, not left
        state = "progress" if item else "paused" if left else "finished"
        said = t(f"labeller.{state}", done=done, left=left, total=done + left, folder=self.round.folder)
        self.status.value = escape(said + t("labeller.skipped", n=len(self._skipped)) * bool(self._skipped))
        self.text.value = _card(self.round.turns(item)) if item else self._standing()
        self.buttons["start"].description = t("labeller.more" if self._finished else "labeller.go_on")
        self.size.disabled = not self._finished  # The target stays as it was set, whatever the interval does.
        self._form.layout.display, self._verdicts.layout.display = "none" if item else None, None
        self._rubric.layout.display = None if item else "none"
        for key in self.buttons.keys() - {"start", "settle", "export", _UNDO}:
            self.buttons[key].disabled = not item
        self.keyboard.focus()
        self._shown_at = time.monotonic()

    def _standing(self) -> str:
        found = self.round.standing(rows := self.round.desk.prepared(), self._width)
        area = "gate" if self.round.kind == "pairs" else "correction"
        said = [t(f"{area}.reason_{name}") for name in found.pop("reason").dropna().unique() if name != "no_labels"]
        said += agreement_in_words(rater_agreement(rows).query("classes != 'three'"))
        said += [t("labeller.disputed", n=n)] if (n := disputes(rows).count()) else []
        names = [name for name in found if not name.endswith(("_low", "_high"))]
        show = {name: t(f"labeller.column_{name}", points=self._width * 50) for name in names}
        title = t(f"labeller.title_{self.round.kind}") + t("labeller.so_far") * (not self._finished)
        html = markup.render("block.html", block={"kind": "table", "title": title, **tables.view(found, show)})
        return f'<div class="jp-RenderedHTMLCommon" style="line-height:1.45">{html}{escape(joined(*said))}</div>'


def _card(turns: pd.DataFrame) -> str:
    """Prompts and replies, and nothing that tells of the model or the judge. The reply to label is the last."""
    parts, shown = [], turns.reindex(columns=["prompt", "response", "finish_reason"]).astype("str").fillna("")
    for prompt, response, reason in shown.to_numpy():
        remarks = [name for name in ("length", "filtered", "error") if name == reason] + ["empty"] * (not response)
        remark = " ".join(t(f"sheets.remark_{name}") for name in remarks)
        parts.append(f"<b>{escape(prompt)}</b>\n<i>{remark}</i>\n{escape(response)}")
    style = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.45;overflow:auto;padding:8px;"
    earlier = f'<div style="{style}max-height:12em;opacity:.65">{"<hr>".join(parts[:-1])}</div>' * (len(parts) > 1)
    return f'{earlier}<div style="{style}height:20em;border:1px solid #C5CAD0">{parts[-1]}</div>'
