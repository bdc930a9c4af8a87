"""Runs 5G-LENA's MIMO demo with its own searches and with ours, and writes docs/results/ns3.json.

It takes the path of a cttc-nr-mimo-demo that has examples/ns3/nr-pm-search-semcsi.cc compiled in,
with ns-3's logging on. It starts the two services itself.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.results import load, save
from semcsi_console.local import services

SEEDS = range(1, 61)
# Every other option keeps the demo's default. Its traffic starts at 0.4 s, and nothing moves.
SETUP = {
    "numColumnsGnb": 8,
    "numRowsGnb": 2,
    "numHPortsGnb": 8,
    "numVPortsGnb": 2,
    "xPolGnb": 1,
    "numColumnsUe": 2,
    "numRowsUe": 1,
    "numHPortsUe": 2,
    "numVPortsUe": 1,
    "xPolUe": 1,
    "gnbUeDistance": 300,
    "packetInterval": "40us",
    "simTime": "0.6s",
    "subbandSize": 4,  # the standard allows 4 or 8 on these 53 RBs
    "fullSearchCb": "ns3::NrCbTypeOneSp",
}
MODULE = "ns3::NrPmSearchSemcsi"
FULL = {"pmSearchMethod": "ns3::NrPmSearchFull"}
FAST = {"pmSearchMethod": "ns3::NrPmSearchFast"}
# Chosen on seeds 1001 to 1012, with subbands of 8 RBs. There the full search did best with its
# default FirstPRB, and ours with their default objective.
BEST_RANK_RULE = {"rankTechnique": "WaterFilling", "rankThreshold": 30}


def ours(**attributes):
    return {"pmSearchMethod": MODULE} | {f"{MODULE}::{k}": v for k, v in attributes.items()}


def half_of_the_bits(row):
    return int(np.mean([run["bits"] for run in row["runs"]]) / 2)


# Each search's options, given the rows before it.
SEARCHES = {
    "full": lambda rows: FULL,
    "fast": lambda rows: FAST,
    "fast_tuned": lambda rows: FAST | BEST_RANK_RULE,
    "type1": lambda rows: ours(Scheme="type1"),
    "etype2": lambda rows: ours(Scheme="etype2", Combination=4),
    "paths": lambda rows: ours(Scheme="paths", Bits=half_of_the_bits(rows["etype2"])),
}


def run_demo(demo, options, seed, environment):
    """One seed's Mbit/s and mean rank and, for our schemes, the mean bits and count of reports."""
    arguments = [f"--{name}={value}" for name, value in (SETUP | options).items()]
    with tempfile.TemporaryDirectory() as folder:  # for the demo's many trace files
        command = [demo, *arguments, f"--RngRun={seed}"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"seed {seed}: {done.stderr[-2000:]}")
    run = {
        "seed": seed,
        "throughput": float(re.search(r"Mean flow throughput: (\S+)", done.stdout)[1]),
        "rank": float(re.search(r"Mean rank: (\S+)", done.stdout)[1]),
    }
    if options["pmSearchMethod"] != MODULE:
        return run
    bits = [int(count) for count in re.findall(r"bits (\d+) rank", done.stderr)]
    if not bits:
        sys.exit("the demo logged no report; compile the module with NS3_LOG_ENABLE")
    return run | {"bits": round(np.mean(bits), 2), "reports": len(bits)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path)
    parser.add_argument("--only", nargs="+", choices=SEARCHES, help="keep the other stored rows")
    arguments = parser.parse_args()
    rows = load("ns3")["rows"] if arguments.only else {}
    with services(None) as (ue, gnb):
        variables = {"SEMCSI_UE_URL": ue, "SEMCSI_GNB_URL": gnb, "NS_LOG": "NrPmSearchSemcsi=info"}
        for name in arguments.only or SEARCHES:
            options = SEARCHES[name](rows)
            demo, environment = arguments.demo.resolve(), os.environ | variables
            runs = [run_demo(demo, options, seed, environment) for seed in SEEDS]
            rows[name] = {"options": options, "runs": runs}
            save("ns3", {"setup": SETUP, "rows": rows})


if __name__ == "__main__":
    main()
