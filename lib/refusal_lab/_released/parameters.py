import sys

from refusal_lab.exchange import parameters

sys.modules[__name__] = parameters
