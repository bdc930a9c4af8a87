"""Runs a command's work."""

from importlib import import_module
from typing import Any


def run(target: str, settings: dict[str, Any]) -> None:
    """Call `module:function`."""
    module, function = target.split(":")
    getattr(import_module(f"semcsi_console.{module}"), function)(**settings)
