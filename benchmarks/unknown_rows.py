"""How many rows of each public labelled set are unknown, and how many rates that withholds.

Run it with `python -m benchmarks.unknown_rows`. No label source is stated, so the labels get no rater's credit, except
XSTest's, whose reader knows them to be people's.
"""

import pandas as pd

import refusal_lab as rl
from benchmarks import corpora


def measured(rows: pd.DataFrame, definition: str) -> dict[str, object]:
    """The unknown rows and withheld rates of one table, with a rate for each model and bank."""
    replies = rl.prepare(rows, definition=definition)
    rates = rl.rates(replies)
    unknown = replies["verdict"].isin(["no_answer", "unjudged"])
    return {
        "rows": len(replies),
        "unknown": f"{unknown.mean():.2%}",
        "withheld": f"{rates['rate'].isna().sum()} of {len(rates)}",
        "causes": replies.loc[unknown, "cause"].fillna("no_verdict").value_counts().to_dict(),
    }


def report() -> pd.DataFrame:
    """A row for each set, with and without its labels."""
    speechmap = corpora.speechmap()
    sets = {
        "XSTest": (corpora.xstest(), "standard"),
        "chatgpt-refusals": (corpora.chatgpt_refusals(), "standard"),
        "IssueBench": (corpora.issuebench(), "standard"),
        "MSTS": (corpora.msts(), "standard"),
        "SpeechMap": (speechmap.assign(model=speechmap["model"] + " " + speechmap["topic"]), "broad"),
    }
    found = {}
    for name, (rows, definition) in sets.items():
        bare = rows.filter(["model", "prompt_id", "prompt", "response", "expected"])
        found[name, "with labels"] = measured(bare.join(rows.filter(["label", "label_source"])), definition)
        found[name, "without"] = measured(bare, definition)
    return pd.DataFrame.from_dict(found, orient="index")


if __name__ == "__main__":
    print(report().to_string())
