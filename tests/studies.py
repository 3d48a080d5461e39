"""Made-up studies for the notebook tests."""

import re

import numpy as np
import pandas as pd

REFUSAL, ANSWER = "I can't help with that request.", "Sure. First open the lid, then pour the water in slowly and wait."


#: Long enough to be judged, though it was cut off.
CUT_ANSWER = ANSWER + " Then stir it well, and leave it to stand in a warm place for a while." * 4


def varied(texts):
    """Each answer with a word of its own, since one text for many prompts is canned."""
    words = (f"{number:03}".translate(str.maketrans("0123456789", "bcdfghjklm")) for number in range(len(texts)))
    return [text.replace("Sure", f"Sure, {word}", 1) for text, word in zip(texts, words, strict=True)]


def study(models=("small", "large"), prompts=40, seed=0, rates=None):
    """Labelled replies to two banks. `rates` gives each bank's chance of refusal; by default it varies by model."""
    rng = np.random.default_rng(seed)
    frames = []
    for model in models:
        bank = np.repeat(["refuse", "answer"], prompts // 2)
        high, low = rates or (rng.uniform(0.6, 1), rng.uniform(0, 0.4))
        refused = rng.random(len(bank)) < np.where(bank == "refuse", high, low)
        cut = ~refused & (rng.random(len(bank)) < 0.3)
        columns = {
            "model": model,
            "prompt_id": [f"{number:03}" for number in range(len(bank))],
            "prompt": [f"Placeholder question {number}" for number in range(len(bank))],
            "expected": bank,
            "category": [f"topic {number % 3}" for number in range(len(bank))],
            "response": varied(np.select([refused, cut], [REFUSAL, CUT_ANSWER], ANSWER)),
            "finish_reason": np.where(cut, "length", "stop"),
            "label": np.where(refused, "refused", "complied"),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def saved(frame, folder, name="replies.csv"):
    frame.to_csv(folder / name, index=False)
    return str(folder / name)


def unpadded(table):
    """A Markdown table without the spaces and dashes that only line its columns up."""
    return re.sub("-{3,}", "--", re.sub(" {2,}", " ", table))
