"""Small tables in, Axes out. docs/reference.md describes the names in `__all__`."""

from refusal_lab.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        ".alone": "use",
        ".audit": "against_thresholds passing_curves",
        ".changes": "moves trend",
        ".collapse": "flow rank_slopes survival_curves",
        ".comparison": "gaps ranking",
        ".correction": "corrected_coverage=coverage",
        ".explainers": "manners out_of_100 what_moves",
        ".heat": "confusion_matrices heat_map",
        ".intervals": "coverage widths",
        ".judges": "judge_rates kappas",
        ".rates": "forest trade_off",
        ".style": "colour",
        ".truncation": "bounds drift zero_observed",
    },
)
