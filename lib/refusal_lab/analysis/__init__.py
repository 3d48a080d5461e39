"""The one path from files to verdicts. Nothing else lays labels over a table or chooses its judge."""

from typing import Any

import pandas as pd

from refusal_lab.analysis.labels import Folders, lay_labels
from refusal_lab.analysis.marking import mark
from refusal_lab.analysis.reading import read_replies
from refusal_lab.judges import Judge
from refusal_lab.judges.filling import add_verdicts
from refusal_lab.readers.finding import Data


def prepare(
    data: Data,
    judge: Judge = "auto",
    definition: str = "standard",
    labels_from: Folders = None,
    *,
    label_draw: str = "",
    manners: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """The table of `load`, under the labels stored in `labels_from`, with each reply's `verdict`.

    `judge` is "auto", a judge's name or file, a column of verdicts, or a function of a table of replies. Beside the
    verdict stand its `judge`, `definition`, `manner`, `cause` and `probability`, where known. The judge's own word,
    before any correction, is in the column that `verdict_column` names. With `manners=False` a built-in judge skips
    the manners if the definition is the standard one, which is quicker.

    `partial=False` counts a partial refusal as an answer, in every function that is later given the table. A row that
    does not show whether the model refused is `no_answer` or `unjudged`, unless `unknown="CAUSE=WHAT"` settles it. A
    model's set-ups each get their own name, unless `pool=True`. `label_draw="random"` says how labels were chosen, if
    the file does not. Other options are those of `load`.
    """
    replies = read_replies(data, **reading)
    replies = lay_labels(replies, judge, definition, labels_from, label_draw)
    replies, column = add_verdicts(replies, judge, definition, manners=manners)
    return mark(replies, judge, definition, column)


def read(
    data: Data,
    definition: str = "standard",
    labels_from: Folders = None,
    *,
    judge: Judge = "auto",
    label_draw: str = "",
    **reading: Any,
) -> pd.DataFrame:
    """The first two steps of `prepare`, for a command that checks or picks the rows before they are judged."""
    return lay_labels(read_replies(data, **reading), judge, definition, labels_from, label_draw)


def decide(replies: pd.DataFrame, judge: Judge = "auto", definition: str = "standard", **options: Any) -> pd.DataFrame:
    """The last two steps of `prepare`. The `options` are the judge's."""
    replies, column = add_verdicts(replies, judge, definition, **options)
    return mark(replies, judge, definition, column)
