import sys

from refusal_lab.exchange import markup

sys.modules[__name__] = markup
