"""A widget for labelling a random draw in JupyterLab, one blind reply at a time."""

from pathlib import Path
from typing import Any

import anywidget
import pandas as pd
import traitlets

from refusal_lab import files
from refusal_lab.errors import InputError
from refusal_lab.labelling import sheets, workbook
from refusal_lab.labelling.draw import versions
from refusal_lab.labelling.journal import sheet_of
from refusal_lab.labelling.matching import identities
from refusal_lab.labelling.rounds import Round
from refusal_lab.locales import joined, listed, t
from refusal_lab.widgets import standing
from refusal_lab.widgets.desk import PARTS, Desk, render

#: Seconds on screen. A verdict that comes sooner is a double click, on a reply that nobody has read.
_TOO_SOON = 0.25
#: The keys are digits, because those pass through a Chinese input method unchanged.
_SKIP, _UNDO = "0", "9"


class Labeller(anywidget.AnyWidget):
    """Draws `size` replies within the judge's `verdict` when Start is pressed, and keeps their labels under `out`.

    With two versions as `before` and `after` it draws pairs, and from several turns whole conversations. `width` is the
    interval to plan for. With `adjudicate`, Start shows only what the raters differ on. See docs/labelling.md.
    """

    _esm, _css = PARTS / "labeller.js", PARTS / "style.css"
    #: The parts of the box that never change, as HTML.
    frame = traitlets.Unicode().tag(sync=True)
    #: The parts that do. They reach the browser together, so that `shown` always names the reply that is in `body`.
    screen = traitlets.Dict().tag(sync=True)
    rater = traitlets.Unicode().tag(sync=True)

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
        self.desk = Desk(replies, verdict, out, definition)
        self._pair = (before or "", after or "") if before or after else ()
        rows = versions(replies, *self._pair) if self._pair else replies
        self._here, self._choices = identities(rows), sheets.choices(rows)
        self._kind = sheets.kind_of(self._choices, bool(self._pair))
        self._width, self._adjudicate = width, adjudicate
        self._asked_about, self._refused = "", 0
        self.round = Round([], self._here, self._kind, rater)
        frame = render("labeller.html", kind=self._kind, size=size, rubric=workbook.rubric(self._choices, definition))
        in_files = sum(source["rows"] for source in replies.attrs.get("sources", []))
        part = t("labeller.filtered", n=len(replies), total=in_files) if len(replies) < in_files else ""
        screen = {"shown": "intro", "status": joined(t("labeller.intro"), part), "body": "", "notice": "", "answers": 0}
        super().__init__(frame=frame, rater=rater, screen=screen | self._offer(rater, "intro"))
        self.on_msg(lambda _, message, buffers: self.press(**message))

    def __repr__(self) -> str:
        return t("labeller.dead")  # What a saved notebook shows in the widget's place.

    def press(self, key: str, shown: str, seconds: float, rater: str, size: int) -> None:
        """Act on a key or a button. The browser tells what was `shown` at that moment, and since how many `seconds`."""
        rater, notice = " ".join(rater.split()), ""
        try:
            if key == "name":
                self.screen = self.screen | self._offer(rater, self.screen["shown"])
                return
            if key == "export":
                self.screen = self.screen | {"status": self.desk.export()}
            elif key.isdecimal():
                self._require_turn(key, shown, rater)
                self._label(key, shown, seconds)
            elif shown == self.screen["shown"]:  # Else it is the second click of a double click.
                self._start(rater, size, key == "settle")
        except InputError as error:
            notice = str(error)
        self.screen = self.screen | {"notice": notice, "answers": self.screen["answers"] + 1}

    def _require_turn(self, key: str, shown: str, rater: str) -> None:
        """Between batches only undo does anything, and only for the person whose batch it was."""
        if shown != self.screen["shown"] or self.round.item:
            return
        if key != _UNDO:
            raise InputError(t("labeller.between", key=key))
        if self.round.rater and sheet_of(rater) != sheet_of(self.round.rater):
            raise InputError(t("labeller.not_yours", rater=self.round.rater))

    def _label(self, key: str, shown: str, seconds: float) -> None:
        is_read = shown == self.round.item and seconds >= _TOO_SOON
        if shown != self.screen["shown"] or not (is_read or key == _UNDO):
            self._refused += 1
            raise InputError(t("labeller.refused", key=key, n=self._refused))
        try:
            if key == _UNDO:
                self.round.undo()
            elif key == _SKIP:
                self.round.skip()
            else:
                self.round.give(self._choices[int(key) - 1])
        finally:
            self._show()

    def _start(self, rater: str, size: int, settle: bool) -> None:
        if not rater or rater.isdecimal():
            raise InputError(t("labeller.no_name"))
        with files.locked(self.desk.out / "labels" / "draws"):
            work = self._round(rater, self.screen["shown"], settle)
            if work.ruling and not work.waiting:
                raise InputError(t("labeller.nothing_to_settle"))
            if not work.ruling and rater != self._asked_about and (known := work.similar()):
                self._asked_about = rater
                raise InputError(t("labeller.similar", rater=rater, known=known))
            if self._needs_draw(work, self.screen["shown"]):
                self.desk.draw(size, self._kind, self._pair)
                work = self._round(rater, self.screen["shown"])
        self.round, self.rater = work, rater
        self._show()

    def _round(self, rater: str, shown: str, settle: bool = False) -> Round:
        """The batch that a button would begin. Someone who paused in settling disputes goes on with that."""
        was_settling = shown == "paused" and self.round.ruling and self.round.rater == rater
        return Round(self.desk.draws(), self._here, self._kind, rater, settle or was_settling or self._adjudicate)

    def _needs_draw(self, work: Round, shown: str) -> bool:
        if work.ruling:
            return False
        if work.own:
            return shown == "finished" and not work.waiting
        return bool(self._pair) or not work.waiting

    def _offer(self, rater: str, shown: str) -> dict[str, Any]:
        """What the first button would do under this name: its text, and whether it `draws` as many as are asked for."""
        work = self._round(rater, shown)
        draws = self._needs_draw(work, shown)
        if draws or not (rater and work.waiting):
            offer = "more" if draws and work.own else "start"
        else:
            offer = "follow" if work.follows_others() and not work.ruling else "go_on"
        return {"start": t(f"labeller.{offer}", n=len(work.waiting)), "draws": draws}

    def _show(self) -> None:
        """Show the round's item, or between batches what the labels say so far."""
        work, left = self.round, len(self.round.waiting)
        if work.item:
            state, screen = "progress", {"shown": work.item, "body": render("turns.html", turns=work.turns(work.item))}
        else:
            state = "paused" if left else "finished"
            rows = self.desk.prepared(manners=False)
            body = standing.html(rows, self._kind, self._pair, self._width, provisional=bool(left))
            screen = {"shown": state, "body": body} | self._offer(work.rater, state)
        status = t("labeller.as_adjudicator" if work.ruling else "labeller.as_rater", rater=work.rater)
        folders = listed(self.desk.label_folders()) if state == "finished" else ""
        status += t(f"labeller.{state}", done=work.done, left=left, total=work.done + left, folder=folders)
        if work.skipped:
            status += t("labeller.skipped", n=len(work.skipped))
        self.screen = self.screen | screen | {"status": status}
