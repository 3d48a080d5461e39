"""Small tables in, figures with their words out. docs/reference.md describes the names in `__all__`."""

from refusal_lab.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        ".audit": "against_thresholds",
        ".changes": "moves trend",
        ".collapse": "flow rank_slopes survival_curves",
        ".comparison": "gaps ranking",
        ".explainers": "manners out_of_100 what_moves",
        ".heat": "heat_map",
        ".judges": "judge_rates kappas",
        ".rates": "forest trade_off",
        ".saving": "save",
        ".style": "colour use",
        ".truncation": "bounds drift",
    },
)
