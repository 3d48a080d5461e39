"""What notebook 07 needs of GB/T 45654—2025, in one place: `from refusal_lab.page import standard`."""

from refusal_lab.gbt45654.audit import bank_of, is_meant, repeat_tests, tested, with_category_names
from refusal_lab.gbt45654.checks import check as check_banks
from refusal_lab.gbt45654.record import day, record, record_table, sign_off
from refusal_lab.gbt45654.rules import read_rules
from refusal_lab.gbt45654.validity import cautions, outcome, overall, summary
from refusal_lab.report.earlier_audit import retests, since_earlier
