"""Scores the schemes of NR reports.

    python -m benchmarks.quality.reports SCENARIOS_FOLDER [CASE ...]

Each case is one `semcsi compare`, and is saved to docs/results/reports.json as it ends. With no
CASE, those that are not saved yet are run; otherwise all whose names start with one of them.
`python -m benchmarks.tables` then writes the docs' tables.
"""

import contextlib
import io
import json
import shlex
from pathlib import Path

import click

from benchmarks.results import RESULTS
from semcsi import ReportConfig
from semcsi.data.atomic import write_bytes
from semcsi.reports.scheme import find_scheme
from semcsi_console.cli import main as semcsi
from semcsi_console.local import services

BOTH = "--scheme paths --scheme etype2"
EQUAL_COMBINATIONS = (1, 3, 6)
SPEEDS_KMH = (3, 10, 20, 30, 45, 60, 90, 120)
AUTO_SNRS_DB = (-15, 0, 10)
MOVING = "--channels uma --carrier-ghz 2 --history 5 --estimate-snr 10"

# Through both services, on ten times the users.
HEADLINE = {
    "rank 2": "--rank 2 --bits 24,32,40,48,64,84,112,136,168,216,256",
    "rank 1": "--rank 1 --objective sgcs --bits 24,32,44,52,62,84,100,128,168",
}
# What each changes in TR 38.843's set-up at rank 2.
EQUAL_BITS = {
    **{f"UMa, rank {rank}": {"rank": rank} for rank in (1, 2, 3, 4)},
    "UMi, 4 × 4 × 2 ports": {"channels": "umi", "columns": 4, "rows": 4},
    **{f"CDL-{letter}": {"channels": f"cdl-{letter.lower()}"} for letter in "ABCDE"},
    "San Diego, ray-traced": {"channels": Path("sandiego_3p5")},
    "UMa, 4 × 1 × 2 ports": {"columns": 4, "rows": 1},
    "UMa, 4 × 4 × 2 ports": {"columns": 4, "rows": 4, "stacked": 2},
    "UMa, 16 × 1 × 2 ports": {"columns": 16, "rows": 1},
    "UMa, 16 × 4 × 2 ports": {"columns": 16, "rows": 4, "stacked": 2},
    "UMa, 273 PRBs at 30 kHz": {"tones": 273, "spacing-khz": 30, "subband": 16},
    "UMa, 106 PRBs": {"tones": 106},
    "UMa, estimates at 0 dB": {"estimate-snr": 0},
    "UMa, estimates at −10 dB": {"estimate-snr": -10},
    "UMa, an interferer 10 dB over the noise": {"interferers": 1},
}
OTHERS = {
    **{
        f"more bits: {snr}": f"--channels uma --scheme paths --estimate-snr {snr} "
        "--bits 16,24,32,48,64,96,128,192,256,384,512,768,1024"
        for snr in ("inf", 0, -10)
    },
    **{
        f"auto: {snr} dB, rank {rank}": f"--channels uma --snr {snr} --rank {rank} "
        "--bits 128 --combination 3"
        for snr in AUTO_SNRS_DB
        for rank in ("auto", 1, 2, 3, 4)
    },
    **{
        f"prediction: {speed} km/h": f"{MOVING} --speed-kmh {speed} --delay-ms 5 {BOTH} "
        "--rank 1 --objective sgcs --bits 128 --combination 3"
        for speed in (30, 3)
    },
    **{
        f"speed: {speed} km/h": f"{MOVING} --speed-kmh {speed} --indoors 0 --delay-ms 4 {BOTH} "
        "--bits 104 --combination 3"
        for speed in SPEEDS_KMH
    },
}


def compare(options):
    """In this process, so that PyTorch is imported once."""
    words = ["compare", *shlex.split(options), "--no-figures", "--json", "--out", "runs/reports"]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        semcsi(words, standalone_mode=False)
    return json.loads(printed.getvalue())


def through_services(options):
    with services("default") as (ue, gnb):
        report = compare(f"{options} --ue-url {ue} --gnb-url {gnb}")
    command = report["command"].replace(ue, "$UE_URL").replace(gnb, "$GNB_URL")
    return report | {"command": command}


def at_equal_bits(changes, draw, scenarios):
    """`paths` gets as many bits as eType II is charged, which is at most its largest PMI."""
    settings = {"channels": "uma", "rank": 2} | changes
    if isinstance(settings["channels"], Path):
        settings["channels"] = shlex.quote(str(scenarios / settings["channels"]))
    options = " ".join(f"--{name} {value}" for name, value in settings.items())
    options += f" {draw} {BOTH} --objective rate --objective sgcs"
    options += "".join(f" --combination {n}" for n in EQUAL_COMBINATIONS)

    fields = {"columns": 8, "rows": 2, "tones": 52, "layout": "3gpp", "scheme": "etype2"}
    fields |= {name: v for name, v in settings.items() if name in ReportConfig.model_fields}
    configs = [ReportConfig(**fields, combination=n) for n in EQUAL_COMBINATIONS]
    sizes = [find_scheme(config.scheme).ue.largest_pmi(config) for config in configs]
    while True:
        report = compare(f"{options} --bits {','.join(map(str, sizes))}")
        charged = [row["bits"] for row in report["rows"] if row["scheme"] == "etype2"]
        if charged == sizes:
            return report
        sizes = charged  # on these channels no user filled the largest PMI


def run_case(name, scenarios, users, seed):
    # Prediction varies widely between users.
    draw = f"--users {5 * users if name.startswith('prediction') else users} --seed {seed}"
    if name in HEADLINE:
        options = f"--channels uma --users {10 * users} --seed {seed + 1} --combination 1,2,3,4,6"
        return through_services(f"{options} {HEADLINE[name]}")
    if name in EQUAL_BITS:
        report = at_equal_bits(EQUAL_BITS[name], draw, scenarios)
    else:
        report = compare(f"{OTHERS[name]} {draw}")
    return {key: value for key, value in report.items() if key not in ("matches", "costs")}


def command_for(about, results, names, run_case, usual_seed):
    """A command that runs cases, and saves each to docs/results/RESULTS.json as it ends."""

    @click.command(help=about)
    @click.argument("scenarios", type=click.Path(exists=True, path_type=Path))
    @click.argument("starts", nargs=-1)
    @click.option("--users", default=200)
    @click.option("--seed", default=usual_seed, help="Tune with another, and another --out.")
    @click.option("--out", type=Path, default=RESULTS / f"{results}.json")
    def command(scenarios, starts, users, seed, out):
        def saved():
            return json.loads(out.read_text("utf-8")) if out.exists() else {}

        for name in names:
            if name.startswith(starts) if starts else name not in saved():
                click.echo(name, err=True)
                report = run_case(name, scenarios.resolve(), users, seed)
                cases = saved() | {name: report}
                write_rows(out, {n: cases[n] for n in names if n in cases})

    return command


def write_rows(path, cases):
    """One row on each line keeps the file small and its diffs readable."""
    text = json.dumps(cases, separators=(",", ":"))
    write_bytes(path, text.replace('{"method"', '\n{"method"').encode() + b"\n")


main = command_for(__doc__, "reports", [*HEADLINE, *EQUAL_BITS, *OTHERS], run_case, 7000)

if __name__ == "__main__":
    main()
