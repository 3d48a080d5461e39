"""What a sample is drawn from. An audit draws twice: questions from its banks, and then the replies to them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from refusal_lab import analysis, table
from refusal_lab.errors import InputError
from refusal_lab.gbt45654 import banks
from refusal_lab.readers.source import NotReplies


def replies_or_questions(data: Sequence[str], reading: dict[str, Any], of_prompts: Sequence[str]) -> pd.DataFrame:
    """The replies in the files, or their questions if they hold none. `of_prompts` names the options for those."""
    try:
        replies = analysis.read(list(data), **reading)
        if "response" in replies and replies["response"].ne("").any():
            return replies
        fault = InputError(f"{data[0]}: holds no reply text to label. Give the replies, or a file of questions.")
    except InputError as error:
        fault = error
    try:
        bank = banks.load(data, **{name: reading[name] for name in of_prompts})
    except InputError as error:
        raise (error if isinstance(fault, NotReplies) else fault) from None
    if table.has(bank, "model") or table.column(bank, "response").fillna("").ne("").any():
        raise fault
    return bank.drop(columns="response", errors="ignore")
