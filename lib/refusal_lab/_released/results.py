import sys

from refusal_lab.exchange import results

sys.modules[__name__] = results
