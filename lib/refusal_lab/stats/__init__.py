"""Verdicts in, numbers out: no files and no drawing. docs/reference.md describes the names in `__all__`."""

from refusal_lab.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        ".agreement": "confusion kappa rater_agreement rater_weights score_judge score_counts=agreement",
        "..gbt45654.counting": "chance_of_passing repeat_test questions_to_settle",
        ".clusters": "unit_numbers",
        ".collapse": "label_mix outcome_rates outcome_values survival transitions variants",
        ".collapse_judge": "validate_judge",
        ".collapse_pairs": "matched_collapse rankings reversals",
        ".comparison": "changed_prompts compare_counts compare_models count_rates holm ranks",
        ".correction": "corrected_rates plan_labels",
        ".cut_bounds": "cut_off_bounds without_limit",
        ".differences": "prompts_needed smallest_gap unpaired_gap",
        ".draws": "label_weights",
        ".gate": "outcome_in_words=sentence",
        ".intervals": "exact_coverage limits rule_of_three",
        ".manners": "manner_counts",
        ".rates": "as_reported",
        ".steps": "trend variant_shifts",
        ".trajectories": "conversation_paths=trajectories",
        ".truncation": "cut_off token_counts",
        ".versions": "directed_pairs pair_versions=versions",
        ".words": "trigger_words",
    },
)
