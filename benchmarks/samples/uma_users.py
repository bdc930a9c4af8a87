"""Makes the built-in sample of `semcsi compare`: python -m benchmarks.samples.uma_users"""

import numpy as np

from semcsi.data.tr38901 import Setup, draw_taps
from semcsi.data.uma_sample import SAMPLE_FILE, save_uma_sample

USERS = 800
SEED = 38843  # no training or published run uses it

taps, delays = [], []
for block, seconds in draw_taps(Setup(), SEED):
    taps.extend(block[:, 0])
    delays.extend(seconds)
    if len(taps) >= USERS:
        break
save_uma_sample(np.array(taps[:USERS]), np.array(delays[:USERS]))
print(f"{SAMPLE_FILE.name}: {USERS} users in {SAMPLE_FILE.stat().st_size / 1e6:.2f} MB")
