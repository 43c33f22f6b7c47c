"""KL(q||p) and the moments of the ratio r = q/p under q: see csrc/search/moments.h."""

from codec._search import ORDERS as ORDERS
from codec._search import UNBOUNDED as UNBOUNDED
from codec._search import log_peaks as log_peaks
from codec._search import profile as profile

# A profile has one row for each coordinate. Every column adds up over a block.
KL = 0  # In nats.
PEAK = 1  # log sup r.
MOMENTS = 4  # From here on, log E[r^s] for each s of ORDERS.
