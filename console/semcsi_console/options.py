"""Option types, and the options that several commands share."""

import json
import math
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from semcsi.data.sources import Source

Decorator = Callable[[Any], Any]
COUNT = click.IntRange(min=1)
PATH = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)
PORT = click.IntRange(0, 65535)
LAYOUT = click.Choice(["3gpp", "deepmimo", "sionna", "quadriga"], case_sensitive=False)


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


class Listed(click.ParamType[tuple[Any, ...]]):
    """Values with commas between them."""

    name = "n,n,..."

    def __init__(self, kind: click.ParamType[Any]) -> None:
        self.kind = kind

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[Any, ...]:
        return tuple(self.kind.convert(part, param, ctx) for part in value.split(","))


class PortOrder(click.ParamType[str | tuple[int, ...]]):
    """A layout's name, or a list of ports."""

    name = "layout"

    def convert(self, value: Any, param: Any, ctx: Any) -> str | tuple[int, ...]:
        kind = Listed(click.IntRange(min=0)) if "," in value or value.isdigit() else LAYOUT
        return kind.convert(value, param, ctx)


class Power(click.ParamType[float | Path]):
    """One power, or a file that has one for each sample."""

    name = "number|file"

    def convert(self, value: Any, param: Any, ctx: Any) -> float | Path:
        try:
            float(value)
        except ValueError:
            if Path(value).exists():
                return Path(value)
            self.fail(f"{value!r:.60} is neither a number nor a file", param, ctx)
        return Number(0, 1e300).convert(value, param, ctx)


class Output(click.ParamType[Path]):
    """A file to write, or `-` for standard output. `Path` would lose `./` and a final slash."""

    name = "file"

    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        text, path = os.fspath(value), Path(value)
        if not text or text.endswith(("/", os.sep)) or path.is_dir():
            fault = "is a folder" if text else "is empty"
            self.fail(f"{text!r} {fault}; name a file, or - for standard output", param, ctx)
        return path.absolute() if str(path) == "-" != text else path


SNR = Number(-100, math.inf)
OUTPUT = Output()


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


def several(*names: str, kind: click.ParamType[Any], **settings: Any) -> Decorator:
    """An option that takes numbers with commas between them, and may be repeated."""

    def join(context: click.Context, parameter: click.Parameter, lists: Sequence[Any]) -> Any:
        return [value for values in lists for value in values]

    return option(*names, type=Listed(kind), multiple=True, callback=join, **settings)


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
own_scheme = option("--scheme", help="Your own FILE.py:Class, if it made the reports.")
workers = option("--workers", type=COUNT, help="Threads.  [default: one for each core]")


def results(folder: str) -> Decorator:
    return together(
        option("--out", type=FOLDER, default=folder, help="For the tables and figures."),
        option("--figures/--no-figures", "plot", default=True, help="They take a few seconds."),
        as_json,
    )


def array_reading(axes_help: str) -> Decorator:
    """The fields of `semcsi.data.arrays.Reading`."""
    return together(
        option("--variable", help="Which array of the file, such as data.H, or two as REAL,IMAG."),
        option("--shape", type=Listed(COUNT), help="Of a raw complex64 file, such as 1000,64,43."),
        option(
            "--order",
            type=click.Choice(["C", "F"], case_sensitive=False),
            metavar="[C|F]",
            help="Of a raw file: C from NumPy's tofile, F from MATLAB's fwrite.",
        ),
        option("--axes", help=axes_help),
    )


file_reading = together(
    option("--layout", type=LAYOUT, help="The order of a file's antennas.  [default: 3gpp]"),
    array_reading("Where the batch is not first, such as antenna,pilot,batch."),
)
mimo_file_reading = array_reading(
    "A name for each axis, such as rx,port,tone,batch; or sionna.  [default: ...,rx,port,tone]"
)
# `ReportConfig` holds the defaults and the limits, so an option that is not given stays None.
CONFIG_FIELDS: dict[str, dict[str, Any]] = {
    "columns": {"type": COUNT, "help": "N1: ports across, in one polarisation."},
    "rows": {"type": COUNT, "help": "N2: ports upward, in one polarisation."},
    "polarisations": {"type": click.IntRange(1, 2), "help": "[default: 2]"},
    "layout": {
        "type": PortOrder(),
        "help": "The order of a file's ports: 3gpp, sionna, deepmimo, quadriga, or for each port "
        "in 3gpp order its index, with commas.",
    },
    "calibration": {
        "type": Listed(Number(-1e6, 1e6)),
        "help": "The phase of each of a file's ports, in degrees.",
    },
    "tones": {"type": COUNT, "help": "Estimates across the band. A file gives its own number."},
    "subband": {"type": COUNT, "help": "Tones of one precoder.  [default: 4]"},
    "first_subband": {"type": COUNT, "help": "Tones in the first subband, if it is short."},
    "precoders_per_cqi": {
        "type": click.IntRange(1, 2),
        "help": "The standard's R.  [default: 1; 2 for etype2 above 19 precoders]",
    },
    "scheme": {"help": "paths, etype2, type1, or your own FILE.py:Class.  [default: paths]"},
    "combination": {"type": COUNT, "help": "For etype2: paramCombination-r16, 1 to 8."},
    "bits": {"type": COUNT, "help": "The most that a report takes.  [default: 128 for paths]"},
    "rank": {"metavar": "[1|2|3|4|auto]", "help": "Layers.  [default: 1]"},
    "max_rank": {"type": COUNT, "help": "The highest rank that auto may choose."},
    "objective": {
        "type": click.Choice(["rate", "sgcs", "channel"]),
        "help": "Keep the subspace that carries the data, each eigenvector, or the channel "
        "itself.  [default: rate]",
    },
    "cqi_table": {"type": click.Choice(["256qam", "64qam"]), "help": "[default: 256qam]"},
    "history": {"type": COUNT, "help": "Estimates in time, oldest first.  [default: 1]"},
    "ahead": {"type": float, "help": "Sample periods to predict after the last.  [default: 0]"},
    "denoise": {
        "help": "Remove estimation noise before compressing, and measure it if it is not "
        "stated.  [default: only where it is stated]"
    },
}
# The fields that describe channels, which `mimo_source` has too.
SOURCE_FIELDS = ("columns", "rows", "polarisations", "layout", "calibration", "tones")


def config_fields(*names: str) -> Decorator:
    """An option for each of these fields of `ReportConfig`."""

    def one(name: str) -> Decorator:
        flag = "--denoise/--no-denoise" if name == "denoise" else "--" + name.replace("_", "-")
        return option(flag, default=None, **CONFIG_FIELDS[name])

    return together(*map(one, names))


config_file = option(
    "--config",
    type=click.Path(path_type=Path, exists=True, dir_okay=False),
    help="A configuration as JSON, such as `semcsi calibrate` writes. Options override it.",
)


def report_config(*, without: Collection[str] = ()) -> Decorator:
    """--config, --option, and the fields of `ReportConfig` but for those `without`."""
    return together(
        config_file,
        config_fields(*(name for name in CONFIG_FIELDS if name not in without)),
        option(
            "--option",
            "scheme_options",
            multiple=True,
            metavar="NAME=VALUE",
            help="A parameter of the scheme's own; may be repeated.",
        ),
    )


def pop_config(
    settings: dict[str, Any], keep: Collection[str] = (), stored: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Take the options of `report_config` out of `settings`, and return the fields that they state.

    Args:
        keep: options that have a field's name, but that the command reads itself.
        stored: the fields that the options override, if there is no --config.
    """
    given = {name: settings.pop(name, None) for name in CONFIG_FIELDS if name not in keep}
    given = {name: value for name, value in given.items() if value is not None}
    given |= dict(map(_scheme_option, settings.pop("scheme_options", ())))
    path = settings.pop("config", None)
    stored = _stored_config(path) if path else stored or {}
    if "scheme" in given and given["scheme"] != stored.get("scheme", "paths"):
        # What the file's scheme owns or settled says nothing about another.
        shared = CONFIG_FIELDS.keys() - {"combination", "bits", "precoders_per_cqi"}
        stored = {name: value for name, value in stored.items() if name in shared}
    return stored | given


def _scheme_option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name):
        raise click.BadParameter(f"{text!r:.60} is not NAME=VALUE", param_hint="--option")
    if name in CONFIG_FIELDS and name != "combination":
        raise click.BadParameter(f"{name} has an option of its own", param_hint="--option")
    return name, value


def _stored_config(path: Path) -> dict[str, Any]:
    """A configuration, or that of a file which holds one, such as a report file."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"{path} is not JSON: {error}", param_hint="--config") from None
    stored = content.get("config", content) if isinstance(content, dict) else None
    if not isinstance(stored, dict):
        raise click.BadParameter(f"{path} must hold a JSON object", param_hint="--config")
    return {name: value for name, value in stored.items() if value is not None}


def _named_source(*names: str, users: str, spacing: str, carrier: str, spread: str) -> Decorator:
    """What every source of channels takes. The keywords are a command's defaults, for the help."""
    return together(
        option(
            *names,
            "name",
            default="sample",
            help="sample, campus, clusters, uma, umi, rma, cdl-a to cdl-e, a DeepMIMO name or "
            "folder, or a file.",
        ),
        option("--users", type=COUNT, help=f"At most this many.  [default: {users}]"),
        seed,
        option("--download", is_flag=True, help="Fetch a DeepMIMO scenario that is not on disk."),
        option(
            "--spacing-khz",
            type=Number(0.001, 1e4),
            help=f"Of the subcarriers.  [default: {spacing}]",
        ),
        option("--carrier-ghz", type=Number(0.5, 100), help=f"[default: {carrier}]"),
        option("--delay-spread-ns", type=Number(0.1, 1e4), help=f"Of CDL.  [default: {spread}]"),
        option(
            "--indoors",
            type=Number(0, 1),
            help="Share of users.  [default: 0.8; 0.5 for rma; 0 above 3 km/h]",
        ),
    )


source = together(
    _named_source(
        "--scenario",
        "--channels",
        users="a whole site or file, else 4000",
        spacing="10 MHz over a site's grid, else 30",
        carrier="3.5",
        spread="100",
    ),
    file_reading,
)
mimo_source = together(
    _named_source(
        "--channels",
        "--scenario",
        users="256 of the sample, a whole file, else 1000",
        spacing="15",
        carrier="4",
        spread="300",
    ),
    option("--columns", type=COUNT, help="N1: ports across, in one polarisation.  [default: 8]"),
    option("--rows", type=COUNT, help="N2: ports upward, in one polarisation.  [default: 2]"),
    config_fields("polarisations"),
    option("--receivers", type=click.IntRange(1, 16), help="UE antennas.  [default: 4]"),
    option("--tones", type=COUNT, help="Estimates across the band.  [default: 52, or a file's]"),
    option("--stride", type=COUNT, help="Subcarriers from tone to tone.  [default: 12, a PRB]"),
    option(
        "--stacked",
        type=click.IntRange(1, 32),
        help="Elements above one another in a port.  [default: 4 for uma, else 1]",
    ),
    option("--speed-kmh", type=Number(0, 500), help="[default: 0]"),
    option("--device", help="Where PyTorch draws the channels, such as cuda:0.  [default: cpu]"),
    config_fields("layout", "calibration"),
    option("--samples", type=COUNT, help="The length of the time axis, if there is one."),
    mimo_file_reading,
)
eigenvectors = option(
    "--eigenvectors", is_flag=True, help="The file is [..., subband, port, layer]."
)


def pop_source(settings: dict[str, Any], config: dict[str, Any] | None = None) -> Source:
    """Take the options of `source` or `mimo_source`, and `eigenvectors`, out of `settings`.

    Args:
        config: what `pop_config` returned. Its array and band are moved to the source.
    """
    from semcsi.data.sources import Source

    names = [field.name for field in fields(Source)]
    given = {name: settings.pop(name) for name in names if name in settings}
    for name in SOURCE_FIELDS:
        if config and name in config:
            given[name] = _as_option(name, config.pop(name))
    return Source(**given)


def _as_option(name: str, value: Any) -> Any:
    """A field from a --config file has passed no check yet, so it gets that of its option."""
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return CONFIG_FIELDS[name]["type"].convert(text, click.Option([f"--{name}"]), None)


def split(help_text: str) -> Decorator:
    return option("--split", type=click.Choice(["blocks", "random"]), help=help_text)
