"""The gNB's half: from a report to precoders, or to the channel."""

import math
from collections.abc import Callable

import numpy as np

from semcsi.errors import InputError, PluginError, UnsupportedError
from semcsi.radio.modes import orthonormal, strongest_modes
from semcsi.radio.power import unit_power
from semcsi.radio.subbands import by_subband
from semcsi.radio.types import Complex
from semcsi.reports import ports
from semcsi.reports.config import ReportConfig
from semcsi.reports.framing import Frame, Framing, framing_for
from semcsi.reports.message import Report
from semcsi.reports.workers import in_parts, thread_count


def precoders(report: Report, *, as_specified: bool = False, workers: int | None = None) -> Complex:
    """The precoders W [..., subband, port, layer], with the ports in the configuration's layout.

    The UE receives `channel[..., tone] @ W[..., subband, :, :]`. The layers are orthogonal,
    strongest first, and share a total power of 1 equally. Under `auto`, unused layers are zero.

    Args:
        as_specified: leave the layers as the scheme decodes them. For the standard's schemes these
            are the matrices of TS 38.214, and eType II's are not quite orthogonal.
        workers: threads for a batch; by default, the cores that this process may use.
    """
    framing = _framing(report, "precoders")
    config = framing.config
    shape = config.subbands, config.ports, config.layers

    def decode(frames: list[Frame]) -> Complex:
        result = np.zeros((len(frames), *shape), np.complex64)
        for choice in {frame.choice for frame in frames}:
            samples = [sample for sample, frame in enumerate(frames) if frame.choice == choice]
            bits, of_rank = [frames[sample].bits for sample in samples], framing.configs[choice]
            if framing.holds_channel:
                layers = share_power(channel_modes(rebuild(bits, framing), of_rank, of_rank.layers))
            else:
                layers = framing.scheme.decode(bits, of_rank)
                layers = layers if as_specified else share_power(orthonormal(layers))
            result[samples, ..., : of_rank.layers] = layers
        return ports.precoders_to_caller(result, config)

    return _decode_all(report, framing, decode, shape, workers)


def csi(report: Report, *, workers: int | None = None) -> Complex:
    """The channel [..., rx, port, tone] at the caller's scale, phase and timing, and in its layout.

    The report must have been made with `objective="channel"`.
    """
    framing = _framing(report, "csi")
    config = framing.config
    if not framing.holds_channel or config.receivers is None:
        raise UnsupportedError(
            f"the report holds no channel, since its objective is {config.objective}; ask for its "
            'precoders, or make it with objective="channel"'
        )

    def decode(frames: list[Frame]) -> Complex:
        channel = rebuild([frame.bits for frame in frames], framing)
        scales = np.array([frame.scale for frame in frames], np.float32)
        return ports.channel_to_caller(channel * scales[:, None, None, None], config)

    shape = config.receivers, config.ports, config.tones
    return _decode_all(report, framing, decode, shape, workers)


def rebuild(bits: list[str], framing: Framing) -> Complex:
    """The channels that a scheme's bits stand for, at unit power and in `3gpp` order."""
    return unit_power(framing.scheme.decode_channel(bits, framing.configs[0]))[0]


def channel_modes(channel: Complex, config: ReportConfig, count: int) -> Complex:
    """A rebuilt channel's strongest eigenvectors, [batch, subband, port, mode]."""
    vectors = strongest_modes(by_subband(channel, config.subband, config.lead), count).vectors
    # A scheme may leave a subband empty, and the gNB must still send something there.
    empty = ~vectors.any(axis=(2, 3))
    vectors[empty] = np.eye(config.ports, count)
    return vectors


def share_power(layers: Complex) -> Complex:
    """Orthonormal layers [..., layer] at a total power of 1."""
    return layers * np.float32(layers.shape[-1] ** -0.5)


def _framing(report: Report, call: str) -> Framing:
    if not isinstance(report, Report):
        raise InputError(
            f"{call} takes a Report, not {type(report).__name__}; "
            "Report.from_json makes one from the UE's reply"
        )
    return framing_for(report.format, report.config)


def _decode_all(
    report: Report,
    framing: Framing,
    decode: Callable[[list[Frame]], Complex],
    shape: tuple[int, ...],
    workers: int | None,
) -> Complex:
    """`decode`'s result of this shape for each sample, with an error that names the sample."""
    payloads, threads = report.payloads(), thread_count(workers)
    result = np.empty((len(payloads), *shape), np.complex64)

    def fill(part: slice) -> None:
        try:
            result[part] = decode(list(map(framing.unpack, payloads[part])))
        except InputError, PluginError:
            # One at a time, so that no scheme has to know a sample's place in the batch.
            for sample, payload in enumerate(payloads[part], part.start):
                try:
                    decode([framing.unpack(payload)])
                except (InputError, PluginError) as error:
                    message = f"the payload of sample {sample}: {error}"
                    raise type(error)(message) from error.__cause__
            raise

    config = framing.config
    entries = max(math.prod(shape), (config.receivers or 0) * config.ports * config.tones)
    in_parts(fill, len(payloads), entries, threads if framing.scheme.thread_safe else 1)
    return result.reshape(report.shape + shape)
