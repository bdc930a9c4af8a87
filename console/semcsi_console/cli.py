"""The command line. A command's code is imported only when it runs, which keeps `--help` quick."""

import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from semcsi_console import options
from semcsi_console.options import COUNT, FOLDER, PATH, PORT, SNR, Number, option

EXTRAS = {
    **dict.fromkeys(["torch", "onnx", "onnxscript", "deepmimo"], "train"),
    **dict.fromkeys(["scipy", "h5py"], "matlab"),
    "sionna": "sionna",
    "matplotlib": "plot",
}


def run(target: str, settings: dict[str, Any]) -> None:
    """Call `module:function`, and turn what a user can mend into one line."""
    # The matrices are small, so BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from semcsi.errors import SemcsiError

    module, function = target.split(":")
    try:
        getattr(import_module(f"semcsi_console.{module}"), function)(**settings)
    except (SemcsiError, OSError) as error:
        raise click.ClickException(str(error)) from error
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get((error.name or "").split(".")[0])) is None:
            raise
        message = f'this needs {error.name}; in the semcsi checkout, run: pip install ".[{extra}]"'
        raise click.ClickException(message) from error


@click.group(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(package_name="semcsi")
def main() -> None:
    """Semantic CSI feedback for 5G/6G simulation. Any option can be set as SEMCSI_ITS_NAME."""
    # Unwind on SIGTERM too, so that child services stop and scratch files go.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))


@main.command()
@click.argument("role", type=click.Choice(["ue", "gnb"]))
@options.model
@options.listen
@option("--port", type=PORT, help="0 takes any free one.  [default: 8001 for ue, 8002 for gnb]")
@option("--workers", type=COUNT, default=1, help="Processes; give each a core.")
@options.api_key
@option("--access-log", is_flag=True, help="Log every request.")
def serve(**settings: Any) -> None:
    """Run the UE's or the gNB's service."""
    run("serve:serve", settings)


@main.command()
@option("--users", type=COUNT, default=2000, help="Of the built-in sample.")
@options.as_json
def demo(**settings: Any) -> None:
    """Send ray-traced users through both services."""
    run("demo:demo", settings)


@main.command()
@options.source
@option("--out", type=FOLDER, required=True, help="The new bundle's folder.")
@option("--recipe", type=click.Choice(["paths", "paper"]), help="[default: paths]")
@option(
    "--epochs", type=click.IntRange(min=0), help="At most.  [default: 12 for paths, 50 for paper]"
)
@options.split("[default: blocks, where the users' positions allow]")
@option("--from", "parent", help="Fine-tune this bundle on the given site.")
@option(
    "--freeze-encoder",
    is_flag=True,
    help="With --from: keep model_id, retrain the gNB's half, add rank.",
)
@option("--columns", type=COUNT, help="Of the array.  [default: 8]")
@option("--rows", type=COUNT, help="[default: 8]")
@option("--subcarriers", type=COUNT, help="[default: 512]")
@option("--pilot-spacing", type=COUNT, help="In subcarriers.  [default: 12]")
@option("--embedding-size", type=click.IntRange(1, 256), help="For the paper recipe.  [default: 8]")
@options.device
@options.as_json
def train(**settings: Any) -> None:
    """Train a bundle. Repeat the command to resume."""
    run("train:train", settings)


@main.command()
@options.source
@option("--model", "models", multiple=True, help="A bundle; may be repeated.  [default: default]")
@options.urls
@options.snrs("-5,5,10,15,30,inf")
@options.split("Score only this split's test users. A model's training users are always left out.")
@option("--payloads/--no-payloads", default=True, help="Score the bit payloads and the codebooks.")
@option("--out", type=FOLDER, default="runs/evaluation", help="For the JSON, CSV and plots.")
@options.as_json
def evaluate(**settings: Any) -> None:
    """Score bundles beside the baselines."""
    run("evaluate:evaluate", settings)


@main.command()
@options.source
@option("--cell", "cells", multiple=True, help="Only this one, such as pilots-ad-semantic.")
@option("--epochs", type=COUNT, default=50, help="At most, for each stage.")
@option("--seeds", type=COUNT, default=3, help="For the three cells of claim 5.")
@option("--out", type=FOLDER, default="runs/paper", help="For paper.json and its figure.")
@option("--work", type=FOLDER, help="For finished cells and checkpoints.  [default: OUT/cells]")
@options.device
@options.as_json
def reproduce(**settings: Any) -> None:
    """Train and score the paper's table. Repeat to resume."""
    run("reproduce:reproduce", settings)


@main.command()
@click.argument("file", type=PATH)
@option("-o", "--output", type=PATH, help="The feedback file.  [default: stdout]")
@options.model
@options.bits
@options.file_reading
def encode(**settings: Any) -> None:
    """Encode a .npy, .npz, .mat or raw file of pilots."""
    run("convert:encode", settings)


@main.command()
@click.argument("file", type=PATH)
@option(
    "-o",
    "--output",
    type=PATH,
    help=".csv or .json for beams and ranks; .npy or .mat for the rest.  [default: stdout]",
)
@option(
    "--task",
    type=click.Choice(["beam", "rank", "precoder", "csi"]),
    help="[default: csi for .npy and .mat, otherwise beam]",
)
@option("--model", help="[default: the shipped bundle that made the feedback]")
@option("--subcarriers", type=click.Choice(["pilots", "all"]), default="pilots", help="Of the CSI.")
@options.as_json
def decode(**settings: Any) -> None:
    """Decode a feedback file."""
    run("convert:decode", settings)


@main.command()
@options.urls
@option("--model", default="default", help="For the services that it starts when given no URLs.")
@options.api_key
@option("--hop", type=click.Choice(["both", "ue", "gnb"]), default="both")
@option("--rate", type=Number(0.01, 1e6), help="Reports a second.  [default: 200]")
@option(
    "--ues",
    type=click.IntRange(1, 10**6),
    help="In place of --rate: UEs that each report once a period.",
)
@option("--period-ms", type=Number(0.1, 1e6), default=20.0)
@option("--duration", type=Number(0.01, 86400), default=10.0, help="Seconds.")
@option(
    "--deadline-ms", type=Number(0.001, 1e6), default=2.46, help="Z2′ of TS 38.214 §5.4 at 30 kHz."
)
@option("--sweep", is_flag=True, help="Find the highest rate at which 99% meet the deadline.")
@option("--connections", type=click.IntRange(1, 10000), default=64, help="To each service.")
@option("--wire", type=click.Choice(["binary", "json"]), default="binary", help="Of the pilots.")
@options.bits
@option("--snr", type=SNR, default=10.0, help="dB.")
@option("--plot", type=PATH, help="Write a figure here.")
@options.as_json
def loadtest(**settings: Any) -> None:
    """Measure feedback latency under open-loop load."""
    run("loadtest.command:loadtest", settings)


@main.command()
@options.urls
@option("--model", default="default", help="For the services that it starts when given no URLs.")
@options.api_key
@options.listen
@option("--port", type=PORT, default=8000)
def dashboard(**settings: Any) -> None:
    """Show the feedback link in a browser."""
    run("dashboard.app:dashboard", settings)
