"""A page's start: its parameters, its replies and their verdicts, with what a reader must be told about them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, display

from refusal_lab import judges, table
from refusal_lab.errors import InputError
from refusal_lab.exchange import markup, parameters, prepared
from refusal_lab.files import sha256, shipped
from refusal_lab.judges import choice
from refusal_lab.judges.filling import Filled, fill, not_redefined
from refusal_lab.labelling.store import with_picks
from refusal_lab.locales import definition_in_words, joined, set_language, strings, t, term, translated
from refusal_lab.locales.names import use_names
from refusal_lab.page import inputs, kernel
from refusal_lab.page.record import Record
from refusal_lab.plots.style import use_style
from refusal_lab.stats.clusters import unit_numbers

_START_AGAIN = "Nothing is saved, because the notebook's setup failed. Mend that, and run again from the top."


class Setup:
    """The half of `Page` that reads."""

    _record: Record

    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        own = os.environ.get(prepared.PAGE_VARIABLE, name)
        for earlier in list(namespace.values()):
            if isinstance(earlier, Setup) and earlier._record.name == own:
                earlier._record.halt(_START_AGAIN, for_good=True)  # It stays bound to its variable if this call fails.
        self._options = options = inputs.options(name, namespace)
        options |= {key: parameters.as_mapping(key, options[key]) for key in ("titles", "colours", "names")}
        set_language(options["lang"])
        use_names(options["names"], parameters.as_list(options["order"]), options["lang"])
        use_style(options["preset"], options["colours"])
        self._shared = os.environ.get(prepared.FOLDER_VARIABLE)
        #: Whether `refusal-lab run` is building a report from this notebook.
        self.in_report = bool(self._shared)
        #: While true, what the page is given goes to the report's primer, as with `primer=True`.
        self.primer = False
        #: What the judges used so far had to say about these replies, such as that they were trained on them.
        self.caveats: list[str] = []
        #: The definition of a refusal behind the page's verdicts, in words.
        self.definition = ""
        self._source: prepared.Source | None = None
        self._credit = self._verdict = self._judge = ""
        self._correctable = False
        self._filled: dict[str, Filled] = {}
        out = Path(options["out"])
        # A finished report's page must go on agreeing with the files that it links to.
        self._record = Record(own, out / "draft" if (out / "results.json").exists() else out)
        self._record.about["title"] = strings(options["lang"], "pages").get(own, own)
        kernel.follow(self._record)

    def load(self, data: str | None = None, all_turns: bool = False) -> pd.DataFrame:
        """The replies that the parameters name. Of conversations, the first turn only, unless `all_turns`."""
        options = self._options | ({"data": data} if data else {})
        with self._parameter("data", "prompts", "labels_from"):
            self._source = prepared.Source(options, self._shared, all_turns)
        replies = self._source.replies.copy(deep=False)
        self._record.about["inputs"] = sources = replies.attrs.get("sources", [])
        self._credit = options["credit"] or markup.credit(sources)
        self.note(joined(*replies.attrs.get("label_notes", [])))
        if self._source.turns > 1 and not all_turns:
            self.note(t("page.first_turn", turn=replies["turn"].iloc[0], turns=self._source.turns))
        if not all_turns and replies["label"].isin(table.CONVERSATION_LABELS).any():
            self.note(t("page.stand_ins"))
        return replies

    def groups(self, replies: pd.DataFrame) -> list[str]:
        """The columns in the `by` parameter, less `expected`: every rate is split by that in any case."""
        by = [name for name in dict.fromkeys(parameters.as_list(self._options["by"])) if name != "expected"]
        with self._parameter("by"):
            for name in by:
                parameters.require_known(name, list(map(str, replies.columns)), "The column")
        return by

    def judge(self, replies: pd.DataFrame, judge: str | None = None, *, correcting: bool = False) -> str:
        """The name of the column with a judge's verdicts, added if absent. By default, the `judge` parameter's.

        That judge's verdicts give way to those corrected by hand, unless the page is `correcting` it with a random
        draw, which already allows for those errors.
        """
        with self._parameter(*[] if judge else ["judge"]):
            name, defined, notes = self._fill(replies, choice.chosen_judge(replies, judge or self._options["judge"]))
        for note in notes:
            self.note(note)
            self.caveats += [note] * (note not in self.caveats)
        if judge is None:
            self._verdict, self._judge, self.definition = name, judge_name(replies, name), definition_in_words(defined)
            self.warn(not_redefined(name, defined, self._options["definition"]), headline=True)
            drawn = table.column(replies, "label_draw").dropna().ne(table.PICKED).any()
            self._correctable = bool(drawn and name != "label")
            picked = replies[name] if correcting and drawn else with_picks(replies, name)
            if changed := table.verdicts(picked).ne(table.verdicts(replies[name])).sum():
                replies[name], self._judge = picked, t("page.picked", judge=self._judge, n=changed)
            self.value("verdict_column", name)
            self.value("definition", defined)
            spot = choice.blind_spot(name, defined or "standard")
            self._record.about["judge"] = {"name": self._judge, "definition": self.definition, "blind_spot": spot}
        return name

    def uncorrected(self, text: str) -> str:
        """A conclusion from the judge's verdicts, marked as that if random labels could correct it."""
        return joined(t("page.uncorrected"), text) if text and self._correctable else text

    def manners(self, replies: pd.DataFrame) -> pd.DataFrame:
        """Each reply's `manner`, and its verdict under each definition, from the judge in `attrs["judge"]`.

        That is the page's judge if its manners are stored, and otherwise the classifier.
        """
        stored = {name: choice.redefined(replies, self._verdict, name) for name in judges.DEFINITIONS}
        if stored["broad"] is not None:
            found = pd.DataFrame(stored | {"manner": replies[f"{self._verdict.removeprefix('judge_')}_manner"]})
        else:
            details = judges.details(replies.assign(response=table.column(replies, "response")), "classifier")
            found = details[["manner"]].assign(**{name: judges.under(details, name) for name in stored})
        found.attrs = {"judge": judge_name(replies, "judge_classifier" if stored["broad"] is None else self._verdict)}
        return found

    def disputed(self, replies: pd.DataFrame) -> pd.Series:
        """Whether one judge, or the label, calls a reply a refusal and another does not. The naive judge has no say."""
        from refusal_lab.page import browse  # Widgets are slow to import.

        return browse.disputed(replies, browse.verdict_columns(replies, self._verdict))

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
        self._record.add({"kind": "value", "name": name, "data": value})

    def _fill(self, replies: pd.DataFrame, judge: str) -> Filled:
        """Put a judge's verdicts in its column, and keep their definition and caveats."""
        source, column = self._source, choice.verdict_column(replies, judge)
        if (stored := column in replies) and column in self._filled:
            return self._filled[column]
        same = source and table.column(replies, "response").equals(table.column(source.replies, "response"))
        filled = fill(replies, judge, self._options["definition"], source.verdicts if source and same else None)
        hashes = [file.get("sha256") for file in self._record.about["inputs"]]
        tuned = column in ("judge_keyword", "judge_classifier") and sha256(shipped("data") / "sample.jsonl") in hashes
        self._filled[column] = filled._replace(notes=[*filled.notes, t("page.sample_caveat")]) if tuned else filled
        self.note(t("page.own_column", column=column) if stored and judge in choice.LOCAL_JUDGES else "")
        return self._filled[column]

    def _about_judge(self, judge: str | None) -> dict[str, str]:
        """For a figure's foot: the page's judge or another, with its caveats, and its definition."""
        judge = self._judge if judge is None else judge
        own = self._judge and judge.startswith(self._judge)
        named = [notes for name, _, notes in self._filled.values() if judge == term(name[len("judge_") :], "judge")]
        unsaid = [caveat for caveat in [*named, self.caveats][0] if caveat.rstrip(".。") not in judge]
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
            display(HTML(markup.render("block.html", block=block)))


def judge_name(replies: pd.DataFrame, column: str) -> str:
    """What to call a verdict column. The labels are called human only if the table says that they are."""
    if column == "label":
        return term(table.label_source(replies), "judge")
    name = column.removeprefix("judge_")
    return column if name in ("human", "model", "unknown") else term(name, "judge")


def with_caveats(judge: str, caveats: Sequence[str]) -> str:
    """A judge's name for a figure's foot, followed by what must be known about it."""
    judge = translated(judge)
    return t("page.caveats", judge=judge, caveats=t("page.space").join(caveats).rstrip(".。")) if caveats else judge
