"""Option types, and the options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]
COUNT = click.IntRange(min=1)
PATH = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)
PORT = click.IntRange(0, 65535)


class Number(click.ParamType[float]):
    """A float within bounds. click's own range lets NaN through."""

    name = "number"

    def __init__(self, lowest: float, highest: float) -> None:
        self.lowest, self.highest = lowest, highest

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        number: float = click.FLOAT.convert(value, param, ctx)
        if not self.lowest <= number <= self.highest:
            self.fail(f"{value} is not from {self.lowest:g} to {self.highest:g}", param, ctx)
        return number


SNR = Number(-100, math.inf)


def option(*names: str, **settings: Any) -> Decorator:
    """An option that can also be set as SEMCSI_ITS_NAME."""
    long = next(name for name in names if name.startswith("--")).split("/")[0]
    variable = "SEMCSI_" + long[2:].upper().replace("-", "_")
    return click.option(*names, envvar=variable, **settings)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def snrs(default: str) -> Decorator:
    def split(
        context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
    ) -> list[float]:
        return [SNR.convert(part, parameter, context) for text in texts for part in text.split(",")]

    help_text = "SNRs in dB, with commas; inf for no noise."
    return option("--snr", "snrs", multiple=True, default=[default], callback=split, help=help_text)


as_json = option("--json", "as_json", is_flag=True, help="Print only JSON to stdout.")
seed = option("--seed", type=click.IntRange(0, 2**31), default=0)
device = option("--device", default="cpu", help="A PyTorch device, such as cuda.")
bits = option("--bits", type=int, help="Send a payload of this size, not the embedding.")
model = option("--model", default="default", help="default, paper, or a bundle's folder.")
listen = option("--host", default="127.0.0.1")
api_key = option("--api-key", help="Better given as SEMCSI_API_KEY.")
urls = together(
    option("--ue-url", help="A running UE service."),
    option("--gnb-url", help="A running gNB service."),
)
file_reading = together(
    option(
        "--layout",
        type=click.Choice(["3gpp", "deepmimo", "sionna"], case_sensitive=False),
        help="The order of a file's antennas.  [default: 3gpp]",
    ),
    option("--variable", help="Which array of a .mat or .npz file."),
    option("--shape", help="Of a raw complex64 file, such as 1000,64,43."),
    option("--axes", help="Settles an ambiguous shape, such as antenna,pilot,batch."),
)
source = together(
    option(
        "--scenario",
        "--channels",
        default="sample",
        help="A DeepMIMO name or folder, a file of channels, cdl-a to cdl-e, uma, umi, "
        "clusters, or the built-in sample.",
    ),
    option("--download", is_flag=True, help="Fetch a DeepMIMO scenario that is not on disk."),
    option("--users", type=COUNT, help="At most this many; for a random model, how many to draw."),
    option(
        "--spacing-khz",
        type=Number(0.001, 1e4),
        help="Subcarrier spacing, if not the source's own.",
    ),
    file_reading,
    seed,
)


def split(help_text: str) -> Decorator:
    return option("--split", type=click.Choice(["blocks", "random"]), help=help_text)
