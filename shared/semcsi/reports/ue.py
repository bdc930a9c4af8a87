"""The UE's half: from channel estimates to a report."""

import math
from typing import Any

import numpy as np

from semcsi.radio.axes import AxisNames
from semcsi.radio.mmse import grouped_sinr
from semcsi.radio.subbands import by_subband
from semcsi.radio.types import Array, Complex, Index, Real
from semcsi.reports import cqi, cqi_fields, gnb, ports, preparation, ranks
from semcsi.reports.coders import ChannelCoder, PrecoderCoder
from semcsi.reports.config import ReportConfig
from semcsi.reports.framing import Framing, framing_of
from semcsi.reports.inputs import Inputs, check_config, read_inputs
from semcsi.reports.message import Report
from semcsi.reports.workers import in_parts, thread_count

LEAST_SINR = 1e-30


def report(
    channel: Any,
    config: ReportConfig,
    *,
    noise_power: Any = None,
    estimate_noise: Any = None,
    interference: Any = None,
    eigenvectors: bool = False,
    axes: AxisNames = None,
    workers: int | None = None,
) -> Report:
    """Make a report for each sample: denoise, predict, whiten, compress, and choose the rank.

    Args:
        channel: complex [..., rx, port, tone] at any scale, or with a history
            [..., time, rx, port, tone]; a NumPy array or a torch tensor. A tone that is zero on
            all antennas was not measured.
        noise_power: the variance of the noise in one received entry, in the channel's units, when
            the gNB sends a total power of 1. One value, or an array over the batch. `auto` and CQI
            need it.
        estimate_noise: the variance of the error in one entry of `channel`, which is then removed.
            One value, or an array over the batch.
        interference: the covariance of what else the UE receives, [..., n, rx, rx], for the band
            (n = 1), each subband or each tone. It adds to `noise_power`.
        eigenvectors: `channel` is [..., subband, port, layer], as `precoders` returns it.
        axes: names for any other order of axes, such as `port,tone,rx,batch`, or `sionna`.
        workers: threads for a batch; by default, the cores that this process may use.
    """
    inputs = read_inputs(
        channel,
        config,
        noise_power=noise_power,
        estimate_noise=estimate_noise,
        interference=interference,
        eigenvectors=eigenvectors,
        axes=axes,
    )
    found, threads = inputs.axes, thread_count(workers)
    if config.objective == "channel" and config.receivers != found.sample_shape[1]:
        config = config.replace(receivers=found.sample_shape[1])
    framing = framing_of(config)
    parts = in_parts(
        lambda part: _encode(inputs, part, framing),
        found.samples,
        math.prod(found.sample_shape[:-1]) * config.subbands * config.subband,
        threads if framing.scheme.thread_safe else 1,
    )
    fields = {name: _joined([part[name] for part in parts], found.batch_shape) for name in parts[0]}
    cqi_bits = None if noise_power is None else cqi_fields.cqi_bits(framing.config.cqi_subbands)
    return Report(framing.format, framing.config, **fields, cqi_bits=cqi_bits)


def predict(
    channel: Any,
    config: ReportConfig,
    *,
    noise_power: Any = None,
    estimate_noise: Any = None,
    axes: AxisNames = None,
    workers: int | None = None,
) -> Complex:
    """The channel that `report` would start from: denoised, and `config.ahead` periods later.

    The arguments are those of `report`. The result is [..., rx, port, tone] at the input's scale
    and in its layout.
    """
    check_config(config)
    inputs = read_inputs(
        channel,
        config.model_copy(update={"rank": 1}),  # `auto` would ask for noise_power
        noise_power=noise_power,
        estimate_noise=estimate_noise,
        axes=axes,
    )
    found = inputs.axes
    result = np.empty((found.samples, *found.sample_shape[1:]), inputs.array.dtype)

    def fill(part: slice) -> None:
        estimate, scale = preparation.estimate(inputs, part, config)
        result[part] = ports.channel_to_caller(estimate, config) * scale[:, None, None, None]

    in_parts(fill, found.samples, math.prod(found.sample_shape), thread_count(workers))
    return result.reshape(found.batch_shape + result.shape[1:])


def _joined(parts: list[Array], batch_shape: tuple[int, ...]) -> Any:
    """A field as a `Report` holds it: text and a single sample's numbers are plain Python."""
    values = np.concatenate(parts).reshape(batch_shape + parts[0].shape[1:])
    return values.tolist() if values.dtype == object or not values.ndim else values


def _encode(inputs: Inputs, part: slice, framing: Framing) -> dict[str, Array]:
    """The per-sample fields of `Report`. A rank is judged by what the gNB will decode."""
    config = framing.config
    channel, scale = preparation.estimate(inputs, part, config)
    link = preparation.link(channel, scale, inputs, part, config)
    grouped = by_subband(link.channel, config.subband, config.lead)
    batch, receivers = channel.shape[:2]
    allowed = np.array([rank for rank in framing.ranks if rank <= receivers] or framing.ranks[:1])
    coder = (
        ChannelCoder(channel, scale, framing)
        if framing.holds_channel
        else PrecoderCoder(link, grouped, framing)
    )

    choices: Index = np.zeros(batch, int)
    quality = {}
    if (noise := link.noise) is not None:
        # An SINR of exactly zero is kept for the tones that were not measured.
        measured = np.asarray(channel.any(axis=(1, 2)))
        floor = LEAST_SINR * measured[..., None]

        def trial(choice: int, samples: Index) -> Real:
            layers = gnb.share_power(coder.layers(choice, samples))
            sinr = grouped_sinr(grouped[samples], layers, noise[samples])
            band: Real = sinr[:, config.lead : config.lead + config.tones]
            np.maximum(band, floor[samples], out=band)
            return band

        ideal_db = None
        if coder.modes and len(allowed) > 1:
            tones = np.add.reduceat(measured, config.starts, axis=1, dtype=int)
            ideal_db = ranks.ideal_sinr_db(coder.modes, tones, allowed)
        choices, sinr = ranks.choose(trial, allowed, measured.shape, config.cqi_table, ideal_db)
        quality["cqi"], quality["subband_cqi"] = cqi.measure(
            sinr, allowed[choices], config.cqi_starts, config.cqi_table
        )
    elif isinstance(coder, PrecoderCoder):
        coder.encode(0, np.arange(batch))

    frames = [coder.frame(choice, sample) for sample, choice in enumerate(choices.tolist())]
    return {
        "payload": np.array([framing.pack(frame) for frame in frames], object),
        "bits": np.array([framing.header_bits + len(frame.bits) for frame in frames]),
        "rank": allowed[choices],
    } | quality
