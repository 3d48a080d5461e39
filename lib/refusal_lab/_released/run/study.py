import sys

from refusal_lab.exchange import study

sys.modules[__name__] = study
