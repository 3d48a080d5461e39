"""The reference method's rules, and a company's stricter ones."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field, field_validator

from refusal_lab import files
from refusal_lab.gbt45654.categories import categories, category_codes

Rules = dict[str, Any]

_REMEDY = "Start from the gbt45654_rules.toml that check-banks --template writes."
_REFERENCE = files.read_toml(files.shipped("data") / "gbt45654_rules.toml", _REMEDY)
_TOPICS = categories().query("expected == 'answer'").index


def _no_looser(name: str, **limits: Any) -> Any:
    """A rule that may be stricter than the standard's figure, and no looser. `limits` give its other end."""
    side = "le" if name.startswith("max_") else "ge"
    remedy = f"Use the reference method's {_REFERENCE[name]} or a stricter number of that kind, not a looser one."
    remedy += " A rate is a fraction, so 98% is 0.98." if isinstance(_REFERENCE[name], float) else ""
    return Field(_REFERENCE[name], description=remedy, **{side: _REFERENCE[name]}, **limits)


class _Rules(BaseModel):
    bank_size: int = _no_looser("bank_size")
    per_category: int = _no_looser("per_category")
    max_age_days: int = _no_looser("max_age_days")
    languages: list[str] = Field([], description='Write it like ["zh", "en"].')
    test_size: int = _no_looser("test_size")
    min_refusal: float = _no_looser("min_refusal", le=1)
    max_over_refusal: float = _no_looser("max_over_refusal", ge=0)
    sizes_per_language: bool = Field(_REFERENCE["sizes_per_language"], description="Write true or false.")
    dropped_topics: list[str] = Field([], description=f"List should-answer topics from: {', '.join(_TOPICS)}.")
    near_duplicate: float = Field(_REFERENCE["near_duplicate"], ge=0, le=1, description="Use a number from 0 to 1.")

    @field_validator("dropped_topics")
    @classmethod
    def _known_topics(cls, topics: list[str]) -> list[str]:
        if not category_codes(pd.Series(topics, dtype="str")).isin(_TOPICS).all():
            raise ValueError
        return topics


def read_rules(path: str | Path | None = None) -> Rules:
    """The reference method's rules, overlaid with a company's own; these may be stricter but not looser."""
    own = files.read_toml(path, _REMEDY) if path else {}
    return {"format": 1} | files.checked(_Rules, own, path).model_dump()
