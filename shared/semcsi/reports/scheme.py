"""What a scheme is, and the checks on what one returns."""

import re
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from semcsi.errors import InputError, PluginError, UnsupportedError
from semcsi.plugins import call
from semcsi.radio.subbands import Modes
from semcsi.radio.types import Complex
from semcsi.reports import registry
from semcsi.reports.config import MAX_BITS, ReportConfig

BIT_STRING = re.compile("[01]*")


class Scheme(Protocol):
    """A way to turn channels into bits, and those into precoders or back into channels.

    docs/extending.md lists what else a scheme may have, such as `Options` and `decode_channel`.
    """

    def encode(self, channel: Complex, config: ReportConfig) -> list[str]:
        """[batch, rx, port, tone], of unit power and in `3gpp` order, to strings of 0 and 1."""

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        """To [batch, subband, port, layer] in `3gpp` order, at any scale."""


class CheckedScheme:
    """A scheme whose results are checked, and whose errors are shown as its own.

    The UE and the gNB each have an instance, so what `encode` remembers does not reach `decode`.
    """

    def __init__(self, name: str, ue: Any, gnb: Any) -> None:
        self.name, self.ue, self.gnb = name, ue, gnb
        self.format = str(getattr(ue, "format", name))
        self.channel_format = str(getattr(ue, "channel_format", f"{self.format}-channel"))
        self.earlier_formats: dict[str, Any] = getattr(ue, "earlier_formats", {})
        self.reads_padding = bool(getattr(ue, "reads_padding", False))
        self.thread_safe = bool(getattr(ue, "thread_safe", False))
        self.takes_modes = hasattr(ue, "encode_modes")

    def __repr__(self) -> str:
        return self.name

    def check(self, config: ReportConfig) -> None:
        needed = "decode_channel" if config.objective == "channel" else "decode"
        if not hasattr(self.ue, needed):
            offered = "precoders" if needed == "decode_channel" else "the channel"
            raise UnsupportedError(
                f"objective is {config.objective}, but scheme {self} sends only {offered}, since "
                f"it has no `{needed}` method"
            )
        if hasattr(self.ue, "check"):
            call(f"{self}.check", self.ue.check, config)

    def encode(self, source: Complex | Modes, config: ReportConfig) -> list[str]:
        """The bits of each sample of a channel, or of its modes if the scheme takes those."""
        if isinstance(source, Modes):
            samples = len(source.vectors)
            payloads = call(f"{self}.encode_modes", self.ue.encode_modes, source, config)
        else:
            # The UE goes on to use the channel, and a scheme may well scale it in place.
            samples = len(source)
            payloads = call(f"{self}.encode", self.ue.encode, source.copy(), config)
        if not isinstance(payloads, list | tuple) or len(payloads) != samples:
            raise PluginError(
                f"{self}.encode must return a list of {samples} strings, one for each sample; "
                f"it returned {payloads!r:.60}"
            )
        budget = MAX_BITS if config.bits is None else config.bits
        for payload in payloads:
            if not isinstance(payload, str) or not BIT_STRING.fullmatch(payload):
                raise PluginError(
                    f"{self}.encode must return strings of 0 and 1, not {payload!r:.60}"
                )
            if len(payload) > budget:
                raise PluginError(f"{self}.encode made {len(payload)} bits, and may use {budget}")
        return list(payloads)

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        axes = {"subband": config.subbands, "port": config.ports, "layer": config.layers}
        precoders = self._decode("decode", payloads, config, axes)
        if not precoders.any(axis=2).all():
            raise PluginError(f"{self}.decode returned a layer that is all zero in a subband")
        return precoders

    def decode_channel(self, payloads: list[str], config: ReportConfig) -> Complex:
        axes = {"rx": config.receivers or 0, "port": config.ports, "tone": config.tones}
        channel = self._decode("decode_channel", payloads, config, axes)
        if not channel.any(axis=(1, 2, 3)).all():
            raise PluginError(f"{self}.decode_channel returned a channel that is all zero")
        return channel

    def _decode(
        self, method: str, payloads: list[str], config: ReportConfig, axes: dict[str, int]
    ) -> Complex:
        what = f"{self}.{method}"
        returned = call(what, getattr(self.gnb, method), list(payloads), config)
        values: Complex = call(what, np.asarray, returned, np.complex64)
        if values.shape != (shape := (len(payloads), *axes.values())):
            raise PluginError(
                f"{what} must return [batch, {', '.join(axes)}] = {list(shape)}; "
                f"it returned {list(values.shape)}"
            )
        if not np.isfinite(values).all():
            raise PluginError(f"{what} returned NaN or Inf")
        return values


def find_scheme(scheme: str | registry.Entry) -> CheckedScheme:
    """The scheme that a configuration's `scheme` stands for."""
    return _instantiate(registry.find(scheme))


@lru_cache(maxsize=64)
def _instantiate(entry: registry.Entry) -> CheckedScheme:
    for methods in (["encode", "encode_modes"], ["decode", "decode_channel"]):
        if not any(callable(getattr(entry.prototype, method, None)) for method in methods):
            raise InputError(f"{entry} is no scheme, since it has no `{methods[0]}` method")
    ue, gnb = (call(f"{entry}.__init__", entry.instance) for _ in range(2))
    return CheckedScheme(entry.name, ue, gnb)


def load_scheme(target: str) -> str:
    """Make FILE.py:Class known to this process, and return the name to use in a configuration.

    The name of a scheme that is already known comes back as it is.
    """
    return find_scheme(registry.register(target) if ":" in target else target).name
