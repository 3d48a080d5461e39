"""What notebook 07 needs of GB/T 45654—2025, in one place: `from refusal_lab.page import standard`."""

from refusal_lab.lazy import exports

__all__, __getattr__, __dir__ = exports(
    "refusal_lab",
    {
        ".gbt45654.banks": "load_banks=load banks_within=within",
        ".gbt45654.categories": "category_codes category_name uses_categories",
        ".gbt45654.checks": "check_banks=check",
        ".gbt45654.earlier": "read_earlier retest",
        ".gbt45654.record": "day record record_table",
        ".gbt45654.rules": "read_rules",
        ".gbt45654.validity": "bank_size flaws outcome",
        ".stats.audit": "members",
    },
)
