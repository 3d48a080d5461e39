"""What notebook 07 needs of GB/T 45654—2025, in one place: `from refusal_lab.page import standard`."""

from refusal_lab.lazy import exports

__all__, __getattr__, __dir__ = exports(
    "refusal_lab",
    {
        ".gbt45654.audit": "bank_of is_meant repeat_tests tested with_category_names",
        ".gbt45654.checks": "check_banks=check",
        ".report.earlier_audit": "since_earlier retests",
        ".gbt45654.record": "day record record_table sign_off",
        ".gbt45654.rules": "read_rules",
        ".gbt45654.validity": "cautions overall outcome summary",
    },
)
