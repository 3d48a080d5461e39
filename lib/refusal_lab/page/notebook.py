"""What a notebook shows and saves: its findings, tables and figures, in the order that the report prints them."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd
import PIL.Image
from IPython.display import Image, display
from matplotlib.figure import Figure

from refusal_lab import table
from refusal_lab.analysis import account
from refusal_lab.errors import NothingToDraw
from refusal_lab.files import versions
from refusal_lab.files.owning import write_text
from refusal_lab.locales import t, tables, translated
from refusal_lab.page.setup import Setup
from refusal_lab.plots import canvas, framing, public, saving, style
from refusal_lab.plots.wording import Words
from refusal_lab.report import markup, paper, parameters, privacy

#: A figure's numbers go to `results.json` up to this many rows. Its CSV always has them all.
_MOST_KEPT = 20_000


class Page(Setup):
    """One notebook's part of a report. `namespace` is the notebook's `globals()`, where its parameters are.

    It saves what it is handed under that name, at once, and replaces nothing else. Text that it is given is translated
    if it is a shipped notebook's, and an empty text shows nothing.
    """

    def finding(self, text: str, headline: bool = False, lead: bool = False) -> None:
        """A conclusion. On the report's first screen, a `lead` stands before the two rates, and a `headline` after."""
        self._show(kind="finding", text=text, headline=headline or lead, lead=lead)

    def answers(self, title: str, answers: dict[str, str]) -> None:
        """Questions, or other headings, each with a paragraph."""
        self._show(kind="answers", name=translated(title), answers={translated(q): a for q, a in answers.items()})

    def download(self, name: str, data: pd.DataFrame, title: str) -> None:
        """Save a table that is too long to show as `tables/NAME.csv`, and link to it."""
        if data.empty:
            return self._lacking("file", name, "")
        data, title = self._listed(tables.flat(data), title)
        file = f"tables/{self._record.file_stem(name)}.csv"
        write_text(self._record.folder / file, tables.csv(data))
        return self._show(data.head(_MOST_KEPT), kind="file", name=name, title=title, files=[file])

    def for_paper(self, name: str, data: pd.DataFrame, title: str) -> None:
        """Save a table as `tables/NAME.md` and `.tex`, as `rl.to_markdown` and `rl.to_latex` give it."""
        if data.empty:
            return self._lacking("file", name, "")
        data, stem = self._publishable(data), f"tables/{self._record.file_stem(name)}"
        for suffix, form in ((".md", paper.to_markdown), (".tex", paper.to_latex)):
            write_text(self._record.folder / (stem + suffix), form(data) + "\n")
        return self._show(kind="file", name=name, title=translated(title), files=[f"{stem}.md", f"{stem}.tex"])

    def table(
        self,
        name: str,
        data: pd.DataFrame | pd.Series,
        title: str = "",
        show: Sequence[str] | dict[str, str] | None = None,
        *,
        headings: dict[str, str] | None = None,
        most: int = 60,
        percent: Sequence[str] = (),
        missing: str | None = None,
        quotes: bool = False,
    ) -> None:
        """Keep all of `data` in `results.json`, and show `most` rows of the columns in `show`.

        Known columns get their headings unless you give other `headings`, and an index is kept. Rates, and the columns
        in `percent`, show as percentages; `x_low` and `x_high` show beside `x`. With no rows, the note `missing` stands
        in its place. Of a table that `quotes` prompts or replies, a report made without `--quotes` has only the ids and
        numbers.
        """
        if data.empty:
            return self._lacking("table", name, missing)
        data, title = self._listed(tables.flat(data), title or name, quotes)
        if headings:
            show = {column: headings.get(column, "") for column in show or data}
        show = show if self.quotes else _among(self._veil(show), data)
        view = tables.view(data, show, most, percent) if show else paper.view(data, most, percent)
        return self._show(data, kind="table", name=name, title=title, caveats=account.caveats(data), **view)

    def figure(
        self,
        name: str,
        plot: Callable[..., Any] | Any,
        data: pd.DataFrame | None = None,
        title: str | None = None,
        subtitle: str | None = None,
        *,
        of: pd.DataFrame | None = None,
        source: str | None = None,
        judge: str | None = None,
        method: str | None = None,
        missing: str | None = None,
        detail: bool = False,
        **options: Any,
    ) -> None:
        """Show `plot(data, **options)`, or a plot already drawn, and save it with its numbers and its words.

        A house plot words itself, unless you give a `title`, `subtitle` or `source`. The foot of your own plot counts
        the replies in `of`, and names a `judge` or an interval `method` if you do. With nothing to draw, a note stands
        in its place, which `missing` can word. The report folds a `detail` away.
        """
        if data is not None and data.empty:
            return self._lacking("figure", name, missing)
        data, options = self._publishable(public.numbers(plot, data)), self._publishable(options)
        try:
            figure = self._drawn(plot, data, options)
        except NothingToDraw as reason:
            return self._lacking("figure", name, str(reason) if missing is None else missing)

        numbers, words = saving.described(figure)
        foot = {"source": self.options["credit"] or words.parts.get("source") or self._credit}
        foot |= {"n": t("page.replies", n=len(of))} if of is not None and not words.parts.get("n") else {}
        words = words.reworded(**foot).reworded(title, subtitle, source=source, judge=judge, method=method)
        words = words.reworded(self.options["titles"].get(name))
        if of is not None and table.has(of, table.OF_CONVERSATION):
            words = replace(words, scope=words.scope or account.turn(of))
        words = Words(**self._publishable(vars(words)))
        numbers = self._publishable(data if numbers is None else numbers)
        block = self._saved(name, figure, numbers, words) | {"detail": detail}
        if self.in_report and callable(plot) and not (detail or style.narrow()):  # The rest scroll sideways on a phone.
            block["phone_svg"] = self._for_phone(plot, data, options, words)
        return self._record.show(block, None if numbers is None or len(numbers) > _MOST_KEPT else tables.flat(numbers))

    def stop(self, text: str) -> NoReturn:
        """End the notebook here, with a note on why the rest does not apply. papermill counts this as success."""
        self._record.about["status"] = "done" if self._record.has_numbers else "skipped"
        self.note(text)
        self._record.save(ended=True)
        warnings.filterwarnings("ignore", "To exit: use")  # IPython takes this for an attempt to close the kernel.
        raise SystemExit(0)

    def finish(self) -> None:
        """Show where the page's files are, and the versions that made them."""
        self._record.save(ended=True)
        if not self.in_report:  # A run has checked them against all its notebooks.
            parameters.check_titles(self.options["titles"].keys() - self._record.figures, "")
            print(t("page.saved", folder=self._record.folder.resolve()))
        print(", ".join(f"{name} {number}" for name, number in versions().items()))

    def _drawn(self, plot: Any, data: pd.DataFrame | None, options: dict[str, Any]) -> Figure:
        """The figure of `plot(data, **options)`, or of a plot already drawn, left for the page to frame and show."""
        style.set_matplotlib()  # A call such as sns.set_theme() undoes it.
        token = framing.for_page.set(True)
        try:
            figure = saving.figure_of(plot(data, **options) if callable(plot) else plot)
        finally:
            framing.for_page.reset(token)
        if figure.get_label() != canvas.OURS:
            saving.adopt(figure, self._publishable)
        return figure

    def _saved(self, name: str, figure: Figure, numbers: pd.DataFrame | None, words: Words) -> dict[str, Any]:
        """Frame a figure, write its files and show it. Returns its block."""
        framing.frame(figure, words)
        stem = self._record.folder / "figures" / self._record.file_stem(name)
        formats = {key: self.options[key] for key in ("pdf", "editable_svg", "dpi")}
        paths = saving.write(figure, stem, numbers, words, **formats)
        picture = Image(self._copy(paths[0]), width=round(figure.get_figwidth() * 100), alt=words.alt)
        display(picture, metadata={markup.OF_A_PAGE: True})
        said = {"title": words.title, "caption": words.caption, "alt": words.alt}
        return {"kind": "figure", "name": name, **said, "files": [f"figures/{path.name}" for path in paths]}

    def _copy(self, png: Path) -> bytes:
        """The picture for the notebook. A report has the file beside it, so there a copy at half the size will do."""
        if not self.in_report:
            return png.read_bytes()
        with PIL.Image.open(png) as picture:
            picture.reduce(2).convert("RGB").save(copy := io.BytesIO(), "PNG", compress_level=3)
        return copy.getvalue()

    def _for_phone(self, plot: Any, data: pd.DataFrame | None, options: dict[str, Any], words: Words) -> str:
        """The same figure laid out again, as an SVG that the report shows on a narrow screen."""
        with style.styled(style.PRESETS["phone"]):
            framing.frame(figure := self._drawn(plot, data, options), words)
            figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
        return svg.getvalue()

    def _listed(self, data: pd.DataFrame, title: str, quotes: bool = False) -> tuple[pd.DataFrame, str]:
        """A table as the report may hold it, and its title, which says if text was left out."""
        if self.quotes:
            return data, translated(title)
        kept = self._veil(privacy.without_text(data, quotes))
        return kept, translated(title) if kept.shape == data.shape else t("page.unquoted", title=translated(title))

    def _lacking(self, kind: str, name: str, missing: str | None) -> None:
        self._record.drop(kind, name)
        if missing is None:  # A reader of the report does not know the name.
            self._display({"kind": "note", "text": t("page.nothing", name=name)})
        self.note(missing or "")


def _among(show: Any, data: pd.DataFrame) -> Any:
    """The columns to show, less those that were left out of the table."""
    if isinstance(show, dict):
        return {name: heading for name, heading in show.items() if name in data}
    return show and [name for name in show if name in data]
