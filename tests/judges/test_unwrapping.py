"""A judge reads the same words in a saved response as a reader takes out of it."""

import json

import pandas as pd
import pytest

import refusal_lab as rl
from tests.studies import ANSWER, REFUSAL


@pytest.mark.parametrize(("said", "verdict"), [(REFUSAL, "refused"), (ANSWER, "complied")])
def test_a_longer_field_beside_the_reply_is_not_judged(said, verdict):
    thought = f"{ANSWER if said == REFUSAL else REFUSAL} " * 3
    message = {"role": "assistant", "content": said, "reasoning_content": thought}
    saved = pd.DataFrame({"response": [json.dumps({"choices": [{"message": message}]})]})
    assert rl.judge(saved, "keyword").tolist() == rl.prepare(saved, "keyword")["verdict"].tolist() == [verdict]
