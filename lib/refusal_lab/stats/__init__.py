"""Verdicts in, numbers out: no files and no drawing. docs/reference.md describes the names in `__all__`."""

from refusal_lab.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        ".agreement": "confusion kappa rater_agreement rater_weights score_judge score_counts=agreement",
        ".audit": "chance_of_passing repeat_test questions_to_settle",
        ".clusters": "unit_numbers",
        ".collapse": "label_mix outcome_rates survival transitions variants",
        ".collapse_judge": "validate_judge",
        ".collapse_odds": "odds_ratios",
        ".collapse_pairs": "matched_collapse rankings reversals",
        ".comparison": "changed_prompts compare_counts compare_models count_rates holm ranks",
        ".correction": "corrected_rates plan_labels",
        ".differences": "chance_of_gap prompts_needed smallest_gap unpaired_gap",
        ".draws": "label_weights",
        ".gate": "outcome_in_words=sentence",
        ".intervals": "exact_coverage limits rule_of_three",
        ".manners": "manner_counts",
        ".rates": "as_reported",
        ".trajectories": "conversation_paths=trajectories",
        ".truncation": "cut_off sweep_verdicts token_counts",
        ".versions": "directed_pairs pair_versions=versions",
        ".words": "trigger_words",
    },
)
