"""Cut the built-in sample from the re-traced campus.

python -m benchmarks.samples.campus_users FOLDER
"""

import sys

from semcsi.data.sample import SAMPLE_USERS, save_sample
from semcsi.data.scenario import load_scenario
from semcsi.data.splits import Split
from semcsi.radio.grid import Grid

held_out = Split("blocks").take(load_scenario(sys.argv[1], Grid()), "test")
save_sample(held_out.subset(SAMPLE_USERS, seed=0))
