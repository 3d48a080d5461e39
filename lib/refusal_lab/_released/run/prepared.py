import sys

from refusal_lab.exchange import prepared

sys.modules[__name__] = prepared
