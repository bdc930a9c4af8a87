"""The command line. A command's code is imported only when it runs, which keeps `--help` quick."""

import io
import os
import signal
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from semcsi.errors import SemcsiError
from semcsi_console import commands

ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # not every system has all of them
INSTALLS = {
    **dict.fromkeys(["torch", "onnx", "onnxscript", "requests", "tqdm"], '".[train]"'),
    **dict.fromkeys(["scipy", "h5py"], '".[matlab]"'),
    "sionna": '".[sionna]"',
    "matplotlib": '".[plot]"',
    "deepmimo": '".[train]" && pip install --no-deps deepmimo',  # pyproject.toml says why
}
"""What follows `pip install` for each optional package."""


class Commands(click.Group):
    def main(self, *arguments: Any, **settings: Any) -> Any:
        # Redirected output on Windows is cp1252, which lacks symbols such as ≤.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        # The matrices are small, so BLAS threads would only spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return super().main(*arguments, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, and turn what a user can mend into one line."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as after `| head`; click ends quietly
        except (SemcsiError, OSError) as error:
            file, cause = getattr(error, "filename", None), getattr(error, "strerror", None)
            message = f"{file}: {cause}" if file and cause else str(error)
            raise click.ClickException(message) from error
        except ModuleNotFoundError as error:
            if (install := INSTALLS.get((error.name or "").split(".")[0])) is None:
                raise
            remedy = f"in the semcsi checkout, run: pip install {install}"
            raise click.ClickException(f"this needs {error.name}; {remedy}") from error


def _unwind(number: int, frame: object) -> None:
    """Leave as on Ctrl-C, so that child services stop and scratch files go."""
    if number != signal.SIGTERM:  # a closing terminal hangs up twice
        signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


@click.group(
    cls=Commands, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="semcsi")
def main() -> None:
    """Semantic CSI feedback for 5G/6G simulation. Any option can be set as SEMCSI_ITS_NAME."""
    for number in signal.Signals:
        # One that the caller set to be ignored, as nohup does, stays so.
        if number.name in ENDING_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _unwind)


for module in iter_modules(commands.__path__, f"{commands.__name__}."):
    for member in vars(import_module(module.name)).values():
        if isinstance(member, click.Command):
            main.add_command(member)
