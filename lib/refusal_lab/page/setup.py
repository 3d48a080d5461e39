"""A page's start: its parameters, its replies and their verdicts, with what a reader must be told about them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, display

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.exchange import markup, parameters, prepared, privacy
from refusal_lab.files import sha256, shipped
from refusal_lab.judges import choice
from refusal_lab.labelling import store
from refusal_lab.locales import definition_in_words, joined, set_language, strings, t, tables, term, translated
from refusal_lab.locales.names import use_names
from refusal_lab.page import inputs, kernel
from refusal_lab.page.record import Record
from refusal_lab.plots.style import use_style
from refusal_lab.preparing import doubting
from refusal_lab.preparing.account import judge_and_corrections, judge_name, labels_used
from refusal_lab.stats.clusters import unit_numbers

_START_AGAIN = "Nothing is saved, because the notebook's setup failed. Mend that, and run again from the top."


class Setup:
    """The half of `Page` that reads."""

    _record: Record

    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        own, copied = kernel.identity(name)
        earlier = [page for page in namespace.values() if isinstance(page, Setup) and page._record.name == own]
        for page in earlier:
            page._record.halt(_START_AGAIN, for_good=True)  # It stays bound to its variable if this call fails.
        self._options = options = inputs.options(name, namespace)
        options |= {key: parameters.as_mapping(key, options[key]) for key in ("titles", "colours", "names")}
        set_language(options["lang"])
        use_names(options["names"], parameters.as_list(options["order"]), options["lang"])
        use_style(options["preset"], options["colours"])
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
        #: While true, what the page is given goes to the report's primer, as with `primer=True`.
        self.primer = False
        #: What the judges used so far had to say about these replies, such as that they were trained on them.
        self.caveats: list[str] = []
        #: The definition of a refusal behind the page's verdicts, in words.
        self.definition = ""
        self._source: prepared.Source | None = None
        self._credit = self._verdict = self._judge = self._first_turns = ""
        self._correctable = False
        self._caveats_of: dict[str, list[str]] = {}
        out = Path(options["out"])
        # A finished report's page must go on agreeing with the files that it links to.
        self._record = Record(own, out / "draft" if (out / "results.json").exists() else out, copied)
        self._record.veil = self._publishable
        self._record.about["title"] = strings(options["lang"], "pages").get(own, own)
        if earlier and repr(earlier[-1]._options) == repr(options):  # Only this cell is being run again.
            self._record.carry_on(earlier[-1]._record)
        kernel.follow(self._record)

    def prepare(self, data: Any = None, all_turns: bool = False, judge: Any = None) -> pd.DataFrame:
        """`rl.prepare` as the parameters say. Of conversations, the first turn only, unless `all_turns`.

        Another `judge` gives the same rows as that one sees them, and leaves the page's own judge as it is.
        """
        source = self._source if judge and self._source else self._read(data, all_turns)
        with self._parameter(*[] if judge else ["judge"]):
            replies = source.prepared(judge or self._options["judge"])
        replies = replies if all_turns else table.first_turns(replies)
        replies = replies if self.quotes else privacy.with_fingerprints(replies)
        if judge:
            self._heed(replies, table.judge_column(replies))
        else:
            self._use(replies, "verdict")
        return replies

    def doubts(self, replies: pd.DataFrame, most: int = 3) -> pd.DataFrame:
        """Show the largest of `rl.doubts`, and keep them all."""
        apart = set(parameters.as_list(self._options["by"])) & set(table.SETTINGS)  # These set-ups are not pooled.
        found = doubting.doubts(replies.drop(columns=list(apart), errors="ignore"), self.quotes)
        for text, size in zip(doubting.in_words(found, most), doubting.sizes(found), strict=False):
            self._show(kind="warning", text=text, headline=size >= 0.05)
        self.note(t("page.sample_caveat") * (t("page.sample_caveat") in self.caveats))
        self.value("doubts", found)
        return found

    def groups(self, replies: pd.DataFrame) -> list[str]:
        """The columns in `by`, less `expected`, which always splits a rate. The page is now about these `replies`."""
        self._record.hold(_START_AGAIN * replies.empty)
        if replies.empty:
            raise InputError("The filter leaves no reply, so nothing is saved. Widen it, and run this cell again.")
        if table.is_prepared(replies):
            self._use(replies, "verdict")
        return self._by(replies)

    def uncorrected(self, text: str) -> str:
        """A conclusion from the judge's verdicts, marked as that if random labels could correct it."""
        return joined(t("page.uncorrected"), text) if text and self._correctable else text

    @staticmethod
    def method(replies: pd.DataFrame, by: Sequence[str], method: str = "wilson") -> str:
        """The interval method in words, for rates of these replies per bank and group."""
        keys = replies[[*by, "expected"]].assign(_unit=unit_numbers(replies))
        return term(method, "method") + (t("page.widened") if keys.duplicated().any() else "")

    def note(self, text: str, *, primer: bool = False) -> None:
        """Context, or what is missing and how to get it."""
        self._show(kind="note", text=text, primer=primer)

    def warn(self, text: str, headline: bool = False) -> None:
        """A reason to doubt a number. A `headline` also heads the report."""
        self._show(kind="warning", text=text, headline=headline)

    def value(self, name: str, value: Any) -> None:
        """Keep a number, text, list or mapping in `results.json`, without showing it."""
        self._record.add({"kind": "value", "name": name, "data": self._publishable(value)})

    def _read(self, data: Any, all_turns: bool) -> prepared.Source:
        options = self._options | ({} if data is None or (isinstance(data, str) and not data) else {"data": data})
        with self._parameter("data", "prompts", "labels_from"):
            self._source = source = prepared.Source(options, self._shared, all_turns)
        replies, files = source.replies, source.replies.attrs.get("sources", [])
        self._veil.learn_paths(options, source.whole)
        self._record.rest_on(inputs=files, labels=tables.plain(store.origins(replies)))
        self._credit = options["credit"] or markup.credit(files)
        self.note(labels_used(replies))
        if len(replies) < len(source.whole):
            self._first_turns = t("page.first_turns", k=len(replies), n=len(source.whole))
            self.warn(t("page.first_turn", turn=replies["turn"].iloc[0], k=len(replies), n=len(source.whole)), True)
        if not all_turns and replies["label"].isin(table.CONVERSATION_LABELS).any():
            self.note(t("page.stand_ins"))
        return source

    def _by(self, replies: pd.DataFrame) -> list[str]:
        by = [name for name in dict.fromkeys(parameters.as_list(self._options["by"])) if name != "expected"]
        with self._parameter("by"):
            for name in by:
                parameters.require_known(name, list(map(str, replies.columns)), "The column")
        return by

    def _use(self, replies: pd.DataFrame, verdict: str) -> None:
        """Take a prepared table's judge for the page's, with its verdicts in the column `verdict`."""
        name = table.judge_column(replies)
        defined = choice.stated_definition(replies, name)
        self._verdict, self.definition = verdict, definition_in_words(defined)
        self._judge = judge_and_corrections(replies, name, replies["verdict"])
        self._correctable = name != "label" and table.column(replies, "label_draw").dropna().ne(table.PICKED).any()
        self.caveats = [] if verdict == "verdict" else self.caveats
        self._heed(replies, name)
        self.value("verdict_column", name)
        self.value("definition", defined)
        spot = choice.blind_spot(name, defined or "standard")
        self._record.about["judge"] = {"name": self._judge, "definition": self.definition, "blind_spot": spot}

    def _heed(self, replies: pd.DataFrame, column: str) -> None:
        """Keep what a judge had to say of its verdicts, for the feet of figures."""
        hashes = [file.get("sha256") for file in self._record.about["inputs"]]
        tuned = column in ("judge_keyword", "judge_classifier") and sha256(shipped("data") / "sample.jsonl") in hashes
        notes = [*choice.caveats(replies, column), *[t("page.sample_caveat")] * tuned]
        self._caveats_of[judge_name(replies, column)] = notes
        self.caveats += [note for note in notes if note not in self.caveats]

    def _about_judge(self, judge: str | None) -> dict[str, str]:
        """For a figure's foot: the page's judge or another, with its caveats, and its definition."""
        judge = self._judge if judge is None else judge
        own = self._judge and judge.startswith(self._judge)
        unsaid = [caveat for caveat in self._caveats_of.get(judge, self.caveats) if caveat.rstrip(".。") not in judge]
        defined = self.definition if own else definition_in_words(self._options["definition"])
        return {"judge": with_caveats(judge, unsaid), "definition": defined} if judge else {"judge": ""}

    @contextmanager
    def _parameter(self, *names: str) -> Iterator[None]:
        """Name the parameter in an error, and keep the cells below from saving what an earlier run left them."""
        try:
            yield
        except InputError as error:
            if not names:
                raise
            self._record.halt(_START_AGAIN)
            paths = {name: value for name in names if isinstance(value := self._options[name], str) and value}
            lost = [name for name, path in paths.items() if str(error).startswith(path) and not Path(path).exists()]
            searched = f" Relative paths start from {Path.cwd()}." * bool(lost)
            raise InputError(f'Parameter "{[*lost, *names][0]}": {error}{searched}') from None

    def _show(self, **block: Any) -> None:
        if "text" in block:
            block["text"] = translated(block["text"])
        if block.get("text") != "":
            self._record.add(block | {"primer": block.get("primer") or self.primer})
            html = markup.render("block.html", block=self._publishable(block))
            display(HTML(html), metadata={markup.OF_A_PAGE: True})

    def _publishable(self, value: Any) -> Any:
        """A value as the report may hold it."""
        if self.quotes:
            return value
        return self._veil(privacy.without_text(value) if isinstance(value, pd.DataFrame) else value)


def with_caveats(judge: str, caveats: Sequence[str]) -> str:
    """A judge's name for a figure's foot, followed by what must be known about it."""
    judge = translated(judge)
    return t("page.caveats", judge=judge, caveats=t("page.space").join(caveats).rstrip(".。")) if caveats else judge
