import pandas as pd

from refusal_lab import judges
from refusal_lab.exchange.prepared import FOLDER_VARIABLE, PAGE_VARIABLE, Source, once
from refusal_lab.judges.choice import LOCAL_JUDGES, chosen_judge, labels_cover, verdict_column
from refusal_lab.table import first_turns

first_turn = first_turns


def judged(replies: pd.DataFrame, judge: str, definition: str = "standard") -> pd.DataFrame:
    """A judge's verdicts as a one-column table, with its caveats in `attrs["notes"]`."""
    return judges.judge(replies, judge, definition).to_frame("verdict")
