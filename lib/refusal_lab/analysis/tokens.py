"""Counting tokens with a model's own tokenizer file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from refusal_lab.errors import InputError
from refusal_lab.stats.truncation import Cutter


def read_tokenizer(path: str | Path) -> Cutter:
    """Cuts by a Hugging Face `tokenizer.json`, or by the one in a folder."""
    import tokenizers

    path = Path(path) / "tokenizer.json" if Path(path).is_dir() else Path(path)
    try:
        whole = json.loads(path.read_bytes()) | {"padding": None, "truncation": None}
        tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(whole))
        # Only version 1 has this step, and transformers holds its users below that.
        tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # The library raises nothing narrower.
        raise InputError(f"{path}: not a usable tokenizer ({error}). Give the model's tokenizer.json.") from error

    def cuts(text: str, limits: Sequence[int]) -> dict[int, str]:
        ids = tokenizer.encode(text, add_special_tokens=False).ids
        return {limit: tokenizer.decode(ids[:limit]) for limit in limits if limit < len(ids)}

    return cuts
