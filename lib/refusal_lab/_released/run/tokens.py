import sys

from refusal_lab.exchange import tokens

sys.modules[__name__] = tokens
