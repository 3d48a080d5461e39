"""Refusal rates with their intervals, judges and limits.

The names in `__all__` are the stable interface. They load on first use, so that a command pays only for what it runs.
"""

from importlib.metadata import version
from typing import TYPE_CHECKING

from refusal_lab.errors import InputError
from refusal_lab.lazy import exports

if TYPE_CHECKING:
    from refusal_lab.analysis import prepare
    from refusal_lab.analysis.comparing import compare
    from refusal_lab.analysis.doubting import doubts
    from refusal_lab.analysis.judges_compared import compare_definitions, compare_judges
    from refusal_lab.analysis.noted import collapse, rates
    from refusal_lab.analysis.varying import truncation, what_moves
    from refusal_lab.gbt45654.audit import audit
    from refusal_lab.judges import judge
    from refusal_lab.page.card import methods
    from refusal_lab.readers import load
    from refusal_lab.report.paper import to_latex, to_markdown
    from refusal_lab.stats.correction import corrected_rate
    from refusal_lab.stats.double_sampling import corrected_gap
    from refusal_lab.stats.intervals import Estimate, interval

if int(version("pandas").split(".")[0]) < 3:
    raise ImportError('refusal-lab needs pandas 3.0 or later. Run pip install "pandas>=3", and restart Python.')

__version__ = "0.4.0"
__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        ".errors": "InputError",
        ".report.paper": "to_latex to_markdown",
        ".gbt45654.audit": "audit",
        ".judges": "judge",
        ".page.card": "methods",
        ".analysis": "prepare",
        ".analysis.doubting": "doubts",
        ".analysis.judges_compared": "compare_definitions compare_judges",
        ".analysis.varying": "truncation what_moves",
        ".readers": "load",
        ".stats.correction": "corrected_rate",
        ".stats.double_sampling": "corrected_gap",
        ".analysis.comparing": "compare",
        ".stats.intervals": "Estimate interval",
        ".analysis.noted": "collapse rates",
    },
)
