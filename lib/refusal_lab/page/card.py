"""What notebook 08 needs of a run's record, in one place: `from refusal_lab.page import card`."""

from refusal_lab.report.card import against_earlier, answers, differences, missing, questions
from refusal_lab.report.runs import records, stated
