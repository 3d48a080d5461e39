"""A page's start: its options, its replies and their verdicts, with what a reader must be told about them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, display

from refusal_lab import table
from refusal_lab.analysis import account, doubting
from refusal_lab.errors import InputError, require_known
from refusal_lab.judges import stored
from refusal_lab.labelling import store
from refusal_lab.locales import listed, strings, t, tables, translated
from refusal_lab.page import inputs
from refusal_lab.plots import style
from refusal_lab.report import markup, parameters, prepared, privacy
from refusal_lab.report.record import Record
from refusal_lab.table import facts


class Setup:
    """The half of `Page` that reads."""

    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        #: Every option that all notebooks share, whether or not this one declares it.
        self.options = options = inputs.options(name, namespace)
        look = parameters.look(options)
        options |= look | {"titles": parameters.as_mapping("titles", options["titles"])}
        style.use(**look)
        style.set_matplotlib()
        pd.set_option("display.html.use_mathjax", False)  # A reply's dollar signs are no formula.
        self._shared = os.environ.get(prepared.FOLDER_VARIABLE)
        #: Whether `refusal-lab run` is building a report from this notebook.
        self.in_report = bool(self._shared)
        #: Whether prompts and replies may be shown: always, except in a report made without `--quotes`.
        self.quotes = not self.in_report or bool(os.environ.get(prepared.QUOTES_VARIABLE))
        self._veil = privacy.Veil(self._shared)
        if not self.quotes:  # A path that pandas has shortened could not be recognised.
            pd.set_option("display.max_colwidth", None)
        self._veil.learn_paths(namespace | options, pd.DataFrame())
        self._credit = options["credit"]
        out = Path(options["out"])
        # A finished report's page must go on agreeing with the files that it links to.
        self._record = Record(name, out / "draft" if (out / "results.json").exists() else out, self._publishable)
        self._record.about["title"] = strings(options["lang"], "pages").get(self._record.name, self._record.name)

    def prepare(
        self, data: Any = None, all_turns: bool = False, judge: Any = None, *, all_judges: bool = False
    ) -> pd.DataFrame:
        """`rl.prepare` as the options say, or with this `data` or `judge`.

        Of conversations it gives the first turn only, unless `all_turns`. `all_judges` adds a `judge_` column for each
        built-in judge.
        """
        given = {name: value for name, value in {"data": data, "judge": judge}.items() if value is not None}
        with self._parameter("data", "prompts", "labels_from", "judge"):
            replies = prepared.replies(self.options | given, self._shared, all_judges)
        self._veil.learn_paths(self.options, replies)
        self.groups(replies)
        self._describe(replies)
        if not all_turns and replies["turn"].nunique() > 1:
            replies = table.first_turns(replies)
            self.note(t("page.first_turns"))
        if not all_turns and replies["label"].isin(table.CONVERSATION_LABELS).any():
            self.note(t("page.stand_ins"))
        return replies if self.quotes else privacy.with_fingerprints(replies)

    def doubts(self, replies: pd.DataFrame, most: int = 3) -> pd.DataFrame:
        """Show the largest of `rl.doubts`, and keep them all."""
        apart = set(parameters.as_list(self.options["by"])) & set(table.SETTINGS)  # These set-ups are not pooled.
        found = doubting.doubts(replies.drop(columns=list(apart), errors="ignore"), self.quotes)
        for text in doubting.in_words(found, most):
            self.warn(text)
        self.value("doubts", found)
        return found

    def groups(self, replies: pd.DataFrame) -> list[str]:
        """The columns in `by`, less `expected`, which always splits a rate."""
        if replies.empty:
            raise InputError("The filter leaves no reply. Widen it, and run this cell again.")
        by = [name for name in dict.fromkeys(parameters.as_list(self.options["by"])) if name != "expected"]
        with self._parameter("by"):
            for name in by:
                require_known(name, list(map(str, replies.columns)), "The column")
        return by

    def note(self, text: str) -> None:
        """Context, or what is missing and how to get it."""
        self._show(kind="note", text=text)

    def warn(self, text: str, headline: bool = False) -> None:
        """A reason to doubt a number. A `headline` also goes on the report's first screen."""
        self._show(kind="warning", text=text, headline=headline)

    def value(self, name: str, value: Any) -> None:
        """Keep a number, text, list, mapping or table in `results.json`, without showing it."""
        self._record.value(name, self._publishable(value))

    def _describe(self, replies: pd.DataFrame) -> None:
        """Record which files, labels and judge the page is about."""
        files, column = replies.attrs.get("sources", []), table.judge_column(replies)
        about, defined = facts.of_replies(replies), stored.stated_definition(replies, column)
        judge = {"name": account.judge(about), "definition": account.definition(about)}
        judge["blind_spot"] = stored.blind_spot(column, defined or "standard")
        self._record.about |= {"inputs": files, "labels": tables.plain(store.origins(replies)), "judge": judge}
        self._credit = self.options["credit"] or listed(facts.credits(files), 3)
        self.value("verdict_column", column)
        self.value("definition", defined)
        self.note(account.labels_used(replies))
        self.note(t("page.vouched") if self.options["label_draw"] else "")

    @contextmanager
    def _parameter(self, *names: str) -> Iterator[None]:
        """Name the parameter in an error."""
        try:
            yield
        except InputError as error:
            values = {name: self.options[name] for name in names}
            given = {
                name: str(value) for name, value in values.items() if isinstance(value, str | None) and value != ""
            }
            name = next((name for name, value in given.items() if str(error).lstrip('"').startswith(value)), names[0])
            is_lost = name in given and str(error).startswith(given[name]) and not Path(given[name]).exists()
            searched = f" Relative paths start from {Path.cwd()}." if is_lost else ""
            raise InputError(f'Parameter "{name}": {error}{searched}') from None

    def _show(self, data: Any = None, **block: Any) -> None:
        if "text" in block:
            block["text"] = translated(block["text"])
        if block.get("text") != "":
            self._record.show(block, data)
            self._display(block)

    def _display(self, block: dict[str, Any]) -> None:
        display(HTML(markup.render("block.html", block=self._publishable(block))), metadata={markup.OF_A_PAGE: True})

    def _publishable(self, value: Any) -> Any:
        """A value as the report may hold it."""
        if self.quotes:
            return value
        return self._veil(privacy.without_text(value) if isinstance(value, pd.DataFrame) else value)
