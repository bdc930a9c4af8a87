"""Runs 5G-LENA's MIMO demo with its own searches and with ours, and writes docs/results/ns3.json.

It takes the path of a cttc-nr-mimo-demo that has examples/ns3/nr-pm-search-semcsi.cc compiled in,
with ns-3's logging on. It starts the two services itself. `--choose` tries eType II's settings on
other seeds, and writes ns3_choice.json.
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

SEEDS, CHOOSING_SEEDS = range(2001, 2081), range(1001, 1021)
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


def etype2(combination, precoders_per_cqi=1):
    return ours(Scheme="etype2", Combination=combination, PrecodersPerCqi=precoders_per_cqi)


def paths_on_half_of(row):
    """With the same subbands."""
    precoders_per_cqi = row["options"][f"{MODULE}::PrecodersPerCqi"]
    bits = np.mean([run["bits"] for run in row["runs"]])
    return ours(Scheme="paths", Bits=int(bits / 2), PrecodersPerCqi=precoders_per_cqi)


def best_etype2():
    trials = load("ns3_choice")["rows"].values()
    return max(trials, key=lambda row: sum(run["throughput"] for run in row["runs"]))["options"]


# Each search's options, given the rows before it. Combinations 7 and 8 stop at rank 2.
TRIALS = {
    f"combination {number}, R = {r}": lambda rows, number=number, r=r: etype2(number, r)
    for number in (4, 6)
    for r in (1, 2)
}
SEARCHES = {
    "full": lambda rows: FULL,
    "fast": lambda rows: FAST,
    "fast_tuned": lambda rows: FAST | BEST_RANK_RULE,
    "type1": lambda rows: ours(Scheme="type1"),
    "etype2": lambda rows: etype2(4),
    "paths": lambda rows: paths_on_half_of(rows["etype2"]),
    "etype2_best": lambda rows: best_etype2(),
    "paths_best": lambda rows: paths_on_half_of(rows["etype2_best"]),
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
    parser.add_argument("--choose", action="store_true")
    arguments = parser.parse_args()
    file, searches, seeds = "ns3", SEARCHES, SEEDS
    if arguments.choose:
        file, searches, seeds = "ns3_choice", TRIALS, CHOOSING_SEEDS
    rows = load(file)["rows"] if arguments.only else {}
    with services(None) as (ue, gnb):
        variables = {"SEMCSI_UE_URL": ue, "SEMCSI_GNB_URL": gnb, "NS_LOG": "NrPmSearchSemcsi=info"}
        for name in arguments.only or searches:
            options = searches[name](rows)
            demo, environment = arguments.demo.resolve(), os.environ | variables
            runs = [run_demo(demo, options, seed, environment) for seed in seeds]
            rows[name] = {"options": options, "runs": runs}
            save(file, {"setup": SETUP, "rows": rows})


if __name__ == "__main__":
    main()
