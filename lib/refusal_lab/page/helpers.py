"""Tables and sentences for a notebook's own use."""

import pandas as pd

from refusal_lab.files import shipped
from refusal_lab.locales import say as say
from refusal_lab.readers import read_table as read_table


def published(name: str) -> pd.DataFrame:
    """A shipped table: "benchmarks", "coverage", "leaderboards" or "xstest_confusion". data/README.md credits them."""
    return pd.read_csv(shipped("data") / f"{name}.csv")
