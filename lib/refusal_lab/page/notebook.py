"""What a notebook shows and keeps: its findings, tables and figures, in the order that the report prints them."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import pandas as pd

from refusal_lab import table
from refusal_lab.exchange import paper, parameters, privacy
from refusal_lab.files import versions
from refusal_lab.locales import joined, t, tables, term, translated
from refusal_lab.owning import write_text
from refusal_lab.page import figures, kernel
from refusal_lab.page.setup import Setup
from refusal_lab.plots import canvas
from refusal_lab.plots.alone import numbers
from refusal_lab.plots.rates import forest
from refusal_lab.plots.style import use_style
from refusal_lab.stats.rates import as_reported


class Page(Setup):
    """One notebook's part of a report. `namespace` is the notebook's `globals()`, where its parameters are.

    Text that a page is given is translated if it is one of ours, and an empty text shows nothing.
    """

    def finding(
        self,
        text: str,
        headline: bool = False,
        lead: bool = False,
        *,
        weight: float = 0.5,
        missing: str = "",
        primer: bool = False,
    ) -> None:
        """A conclusion. A `headline` competes for the report's first screen by its `weight`; a `lead` comes first."""
        self._show(kind="finding", text=text, headline=headline or lead, lead=lead, weight=weight, primer=primer)
        self.note("" if text else missing)

    def answers(self, title: str, answers: dict[str, str]) -> None:
        """Questions, or other headings, each with a paragraph."""
        self._show(kind="answers", name=translated(title), answers={translated(q): a for q, a in answers.items()})

    def keep(self, name: str, data: pd.DataFrame) -> None:
        """Keep a table in `results.json`, without showing it. Nothing, if it is empty."""
        if len(data):
            self._record.add({"kind": "table", "name": name, "data": self._publishable(data), "hidden": True})

    def download(self, name: str, data: pd.DataFrame, title: str) -> None:
        """Save a table that is too long to show as `tables/NAME.csv`, and link to it. Nothing, if it is empty."""
        self._record.check()
        if len(data):
            data, title = self._listed(data, title)
            write_text(self._record.folder / (file := f"tables/{self._record.file_stem(name)}.csv"), tables.csv(data))
            self._show(kind="file", name=name, title=title, files=[file])

    def for_paper(self, name: str, data: pd.DataFrame, title: str, show: Any = None) -> None:
        """Save a table as `tables/NAME.md` and `.tex`, as `rl.to_markdown` and `rl.to_latex` give it."""
        self._record.check()
        if len(data):
            data, stem = self._publishable(data), f"tables/{self._record.file_stem(name)}"
            view = tables.view(data, _among(show, data), most=len(data)) if show else data
            notes = [t("page.foot_judge", text=self._judge) * bool(self._judge), t("report.brackets"), *self.caveats]
            for suffix, form in ((".md", paper.to_markdown), (".tex", paper.to_latex)):
                write_text(self._record.folder / (stem + suffix), form(view, self._publishable(notes)) + "\n")
            self._show(kind="file", name=name, title=translated(title), files=[f"{stem}.md", f"{stem}.tex"])

    def table(
        self,
        name: str,
        data: pd.DataFrame,
        title: str,
        show: Sequence[str] | dict[str, str] | None = None,
        decimals: Sequence[str] = (),
        most: int = 60,
        *,
        percent: Sequence[str] = (),
        when: Any = True,
        missing: str | None = None,
        primer: bool = False,
        quotes: bool = False,
    ) -> None:
        """Keep all of `data` in `results.json`, and show `most` rows of the columns in `show` (name: header).

        Rates, and the columns in `percent`, show as percentages; `x_low` and `x_high` show beside `x`. If there
        are no rows, or not `when`, the note `missing` stands in the table's place. Of a table that `quotes` prompts
        or replies, a report made without `--quotes` has only the ids and numbers.
        """
        if data.empty or not when:
            return self._lacking("table", name, missing)
        data = data.reset_index() if any(data.index.names) and not set(data.index.names) & set(data) else data
        data, title = self._listed(data, title, quotes)
        show = show if self.quotes else _among(self._veil(show), data)
        view = tables.view(data, show, decimals, most, percent)
        return self._show(kind="table", name=name, title=title, data=data, primer=primer, **view)

    def figure(
        self,
        name: str,
        plot: Callable[..., Any] | Any,
        data: pd.DataFrame,
        title: str,
        subtitle: str = "",
        *,
        of: pd.DataFrame | None = None,
        n: int | str | None = None,
        method: str | None = None,
        source: str | None = None,
        judge: str | None = None,
        definition: str | None = None,
        when: Any = True,
        missing: str | None = None,
        primer: bool = False,
        detail: bool = False,
        corrected: bool = False,
        **options: Any,
    ) -> None:
        """Frame `plot(data, **options)`, or a plot already drawn; show it, and save it with its numbers and caption.

        The foot describes the replies in `of`. Its parts can also be given: `n` (replies, if a number), the interval
        `method`, the `source`, the `judge` and its `definition`; "" leaves one out. The report folds a `detail` away.
        Say if the figure's rates are `corrected` by labels, unless it has a `corrected_rate` column.
        """
        self._record.check()
        if data.empty or not when:
            return self._lacking("figure", name, missing)

        data = numbers(plot, data)  # Or the replies themselves would be saved with the figure.
        data, options = self._publishable(data), self._publishable(options)

        def draw() -> Any:
            return figures.drawn(plot, data, options)

        use_style(self._options["preset"], self._options["colours"])  # A call such as sns.set_theme() undoes it.
        figure = draw()
        ours = figure.get_label() == canvas.OURS
        intervals = ours and any(str(column).endswith(("low", "width")) for column in data)
        method = method if method is not None or not intervals else self._method(of)
        if of is not None and n is None:
            n = table.is_refusal(of[self._verdict]).count() if ours and self._verdict in of else len(of)
        facts = {"source": source, "n": n if isinstance(n, str | None) else t("page.replies", n=n), "judge": judge}
        facts = {key: translated(value) for key, value in facts.items()}
        if not primer and source is None:
            facts |= {"source": self._credit, **self._about_judge(facts["judge"] if ours or judge is not None else "")}
        facts |= {} if definition is None else {"definition": translated(definition)}
        unseen = self._gaps(of, corrected or table.has(data, "corrected_rate")) if ours and judge != "" else ""
        marks = [t("page.pale")] * table.has(data, "judge_low")
        marks += [t("page.no_dot")] * (plot is forest and bool(as_reported(data)["rate"].hasnans))
        facts |= {"method": translated(method), "caveat": joined(*marks, unseen)}
        foot = joined(*(t(f"page.foot_{key}", text=text) for key, text in facts.items() if text))
        words = (self._options["titles"].get(name, translated(title)), translated(subtitle), foot)
        words = self._publishable(words)
        block = figures.publish(self._record.folder, self._record.file_stem(name), figure, data, words, self._options)
        main = self.in_report and not (detail or primer or self.primer)  # The rest scroll sideways on a phone.
        if main and self._options["preset"] != "phone" and callable(plot):
            block["phone_svg"] = figures.for_phone(draw, words, self._options)
        return self._record.add(block | {"name": name, "data": data, "primer": primer or self.primer, "detail": detail})

    def stop(self, text: str) -> NoReturn:
        """End the notebook here, with a note on why the rest cannot run. papermill counts this as success."""
        self.note(text)
        self._record.end_here()
        self.finish()
        self._record.halt(f"Nothing is saved, because the notebook stopped above. {translated(text)}")
        kernel.stop()

    def finish(self) -> None:
        """Write this page to `results/` in the output folder, and show where that is and the versions that made it."""
        self._record.save()
        if not self.in_report:  # A run has checked them against all its notebooks.
            parameters.check_titles(self._options["titles"].keys() - self._record.names("figure"), "")
            print(t("page.saved", folder=self._record.folder.resolve()))
        print(", ".join(f"{name} {number}" for name, number in versions().items()))

    def _listed(self, data: pd.DataFrame, title: str, quotes: bool = False) -> tuple[pd.DataFrame, str]:
        """A table as the report may hold it, and its title, which says if text was left out."""
        if self.quotes:
            return data, translated(title)
        kept = self._veil(privacy.without_text(data, quotes))
        return kept, translated(title) if kept.shape == data.shape else t("page.unquoted", title=translated(title))

    def _method(self, replies: pd.DataFrame | None) -> str:
        return term("wilson", "method") if replies is None else self.method(replies, self._by(replies))

    def _gaps(self, replies: pd.DataFrame | None, corrected: bool) -> str:
        """What a figure of these replies' rates does not show, and could change its reading: it travels alone."""
        if replies is None or self._verdict not in replies:
            return ""
        unseen = table.is_refusal(replies[self._verdict]).isna(), table.column(replies, "finish_reason").eq("length")
        counts = dict(zip(("left_out", "cut_off"), map(pd.Series.sum, unseen), strict=True))
        counts |= {"not_corrected": self._correctable and not corrected, "corrected": corrected}
        counts |= {"strict": not self._options["count_partial"]}
        return joined(self._first_turns, *(t(f"page.{kind}", k=k, n=len(replies)) for kind, k in counts.items() if k))

    def _lacking(self, kind: str, name: str, missing: str | None) -> None:
        if missing is None and kind == "table":
            self._record.add({"kind": kind, "name": name, "data": [], "hidden": True})
        self.note(t("page.nothing", name=name) if missing is None else missing)


def _among(show: Any, data: pd.DataFrame) -> Any:
    """The columns to show, less those that were left out of the table."""
    if isinstance(show, dict):
        return {name: heading for name, heading in show.items() if name in data}
    return show and [name for name in show if name in data]
