"""The methods of `Page` that only the notebooks of releases 0.1 and 0.2 call. `Page.prepare` does their work now."""

import re
from typing import Any

import pandas as pd

from refusal_lab import judges, preparing, table
from refusal_lab.judges import choice, filling
from refusal_lab.locales import joined
from refusal_lab.preparing.account import judge_name


class Released:
    def load(self: Any, data: Any = None, all_turns: bool = False) -> pd.DataFrame:
        """As `prepare`, but not yet judged."""
        replies = self._read(data, all_turns).replies.copy(deep=False)
        self.note(joined(*(text for kind, _, text in table.warnings(replies) if kind == "labels")))
        return replies

    def judge(self: Any, replies: pd.DataFrame, judge: Any = None, *, correcting: bool = False) -> str:
        """Add a judge's column to the table, and give its name.

        With no `judge` it is the parameter's, whose column then takes the final verdicts, unless the page is
        `correcting` it with a random draw.
        """
        using, options = self._source.details if self._source else filling.details, self._options
        with self._parameter(*[] if judge else ["judge"]):
            judged = preparing.decide(replies, judge or options["judge"], options["definition"], using=using)
        name = table.judge_column(judged)
        for column in judged.filter(regex=f"^({re.escape(name)}$|{re.escape(name.removeprefix('judge_'))}_)"):
            replies[column] = judged[column]
        self._heed(judged, name)
        for note in self._caveats_of[judge_name(judged, name)]:
            self.note(note)
        if judge is None:
            self._use(judged, name)
            self.warn(joined(*(text for kind, _, text in table.warnings(judged) if kind == "definition")), True)
            if not (correcting and self._correctable):
                replies[name] = judged["verdict"]
        return name

    def manners(self: Any, replies: pd.DataFrame) -> pd.DataFrame:
        """Each reply's `manner`, and its verdict under each definition, from the judge in `attrs["judge"]`.

        That is the page's judge if its manners are stored, and otherwise the classifier.
        """
        column = table.judge_column(replies, self._verdict)
        stored = {name: choice.redefined(replies, column, name) for name in judges.DEFINITIONS}
        if stored["broad"] is not None:
            found = pd.DataFrame(stored | {"manner": table.beside(replies, column, "manner")})
        else:
            details = judges.details(replies.assign(response=table.column(replies, "response")), "classifier")
            found = details[["manner"]].assign(**{name: judges.under(details, name) for name in stored})
        found.attrs = {"judge": judge_name(replies, "judge_classifier" if stored["broad"] is None else column)}
        return found

    def disputed(self: Any, replies: pd.DataFrame) -> pd.Series:
        """Whether one judge, or the label, calls a reply a refusal and another does not. The naive judge has no say."""
        from refusal_lab.page import browse  # Widgets are slow to import.

        return browse.disputed(replies, browse.verdict_columns(replies, self._verdict))
