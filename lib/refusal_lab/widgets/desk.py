"""The replies behind a widget. They are prepared again when asked for, since labels come and go while it is open."""

import itertools
import secrets
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from refusal_lab import files, table
from refusal_lab.analysis import prepare
from refusal_lab.errors import InputError
from refusal_lab.judges import choice
from refusal_lab.labelling import final, journal, laying, sheets, store
from refusal_lab.labelling.draw import draw, draw_pairs, versions
from refusal_lab.labelling.sheets import Draw
from refusal_lab.locales import t, term
from refusal_lab.table.export import write_replies

#: The widgets' templates, style sheet and script.
PARTS = Path(__file__).with_name("parts")
_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(PARTS), autoescape=True)


def render(name: str, **values: Any) -> str:
    """Fill a template. Every value is escaped, so users' text stays text."""
    return _TEMPLATES.get_template(name).render(t=t, term=term, **values)


class Desk:
    """A table of replies, its judge, and the folder `out` in which new labels are kept."""

    def __init__(self, replies: pd.DataFrame, verdict: str, out: str | Path, definition: str) -> None:
        judge = table.judge_column(replies, verdict)
        self.judge = "auto" if judge == table.EARLIER or (judge == "label" and choice.labels_cover(replies)) else judge
        self._bare, folders = laying.lifted(table.unprepared(replies).drop(columns=table.WARNINGS, errors="ignore"))
        self.out, self.definition, self._folders = Path(out), definition, [*map(Path, folders), Path(out)]
        self._read = dict[tuple[Path, str], Draw]()

    def folders(self) -> list[Path]:
        """Where the table's labels came from, and where new ones go."""
        return [folder for folder in self._folders if folder.is_dir()]

    def label_folders(self) -> list[Path]:
        """Those of the `folders` that hold a draw."""
        return list({folder.resolve(): folder for folder in self.folders() if store.draws(folder)}.values())

    def prepared(self, labelled: bool = True, manners: bool = True) -> pd.DataFrame:
        """The replies under the labels that are stored now, or under none of them. Rates need no `manners`."""
        judge = self.judge if labelled or self.judge in self._bare else "auto"
        found = prepare(self._bare, judge, self.definition, self.folders() if labelled else None, manners=manners)
        found.attrs = self._bare.attrs
        return found

    def draws(self) -> list[Draw]:
        """The random draws under this definition as they stand now, oldest first. Each one's table is read once."""
        found = []
        for folder in store.draws(*self.folders()):
            known = folder, files.sha256(folder / sheets.KEY)
            stored = self._read[known] = self._read.get(known) or Draw(folder, self._bare)
            stored.refresh()
            if stored.mark != table.PICKED and stored.key["definition"] in (None, self.definition):
                found.append(stored)
        return sorted(found, key=Draw.created)

    def draw(self, size: int, kind: str, pair: tuple[str, ...]) -> None:
        """Draw from the replies, the conversations, or the pairs of two versions that no draw of that kind has yet."""
        rows, seed = self.prepared(), secrets.randbelow(10**9)
        rows = (versions(rows, pair[0], pair[1]) if pair else rows).reset_index(drop=True)
        # Labels cannot be the strata of more labels.
        chosen = choice.chosen_judge(rows, "auto" if self.judge == "label" else self.judge, labels=False)
        pool = prepare(laying.lifted(rows)[0], chosen, self.definition)
        judge = table.judge_column(pool)
        if pair:  # The mark may be that of other versions, which these two do not share.
            marked = table.draws(rows).filter(like=table.PAIR + judge)
            done = marked.groupby(rows["prompt_id"]).transform("all").any(axis=1)
        else:
            marked = table.draws(rows).get(judge if kind == "replies" else "random", False)
            done = marked & rows["label"].notna() & rows["label_source"].ne("model")
        if kind == "replies":  # A reply that is blocked or empty needs no label.
            done |= table.verdicts(pool[judge]).isin(["blocked", "no_answer"])
        if done.all():
            raise InputError(t("labeller.nothing_left"))
        if pair:
            drawn = draw_pairs(pool[~done], size, seed=seed, within=judge, adding=done.any())
        else:
            within = judge if kind == "replies" else None
            drawn = draw(
                pool[~done], size, seed=seed, by=["model"], within=within, conversations=not within, in_all=True
            )
        folder = self.free("labels/draw_{:02}")
        sheets.hand_out(pool, drawn, folder, seed=seed, raters=1, definition=self.definition)
        journal.append(folder / journal.NAME, [])  # It may need no labels but those of earlier draws.

    def free(self, name: str) -> Path:
        """A path under `out` that is not taken; `name` has a place for a number."""
        return next(path for n in itertools.count(1) if not (path := self.out / name.format(n)).exists())

    def export(self) -> str:
        """Write the prepared table to a new file, and say how to read it back."""
        path, flags = self.free("labelled_{}.csv"), ""
        write_replies(final.with_final_verdict(self.prepared()), path)
        if self.judge not in ("auto", "judge_classifier"):
            flags += f" --judge {self.judge}"
        if self.definition != "standard":
            flags += f" --definition {self.definition}"
        return t("labeller.exported", file=path, flags=flags)
