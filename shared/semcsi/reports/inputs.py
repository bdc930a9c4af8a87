"""The arguments of `report`, checked against the configuration and each other."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from semcsi.errors import InputError, ShapeError
from semcsi.radio.axes import AxisNames, ChannelAxes, as_array, find_channel_axes
from semcsi.radio.types import Array, Index, Real
from semcsi.reports.config import ReportConfig

TOLERANCE = 1e-4
"""How far rounding may take a covariance from Hermitian or positive, as a share of its size."""


@dataclass(frozen=True)
class Inputs:
    """All but `array` have one first axis, for the samples of the flattened batch."""

    array: Array
    axes: ChannelAxes
    noise_power: Real | None
    estimate_noise: Real | None
    interference: Array | None
    """[sample, n, rx, rx]. Its values are checked a part at a time, by `check_covariance`."""
    eigenvectors: bool


def read_inputs(
    channel: Any,
    config: ReportConfig,
    *,
    noise_power: Any = None,
    estimate_noise: Any = None,
    interference: Any = None,
    eigenvectors: bool = False,
    axes: AxisNames = None,
) -> Inputs:
    """Check the arguments of `report`, and copy none of the large ones."""
    check_config(config)
    if eigenvectors:
        _refuse_for_eigenvectors(config, noise_power, estimate_noise, interference)
    elif noise_power is None and config.rank == "auto":
        raise InputError("rank auto needs noise_power, since the best rank depends on the SNR")
    elif noise_power is None and interference is not None:
        raise InputError(
            "interference adds to noise_power, so give that too; it is 0 if the covariance "
            "already holds the noise"
        )
    array = as_array(channel, "channel")
    found = find_channel_axes(array.shape, array.dtype, config, axes, eigenvectors=eigenvectors)
    if eigenvectors and found.sample_shape[1] < config.layers:
        raise ShapeError(
            f"rank is {config.rank}, but the eigenvectors' layer axis has length "
            f"{found.sample_shape[1]}"
        )
    return Inputs(
        array,
        found,
        read_variance(noise_power, "noise_power", found.batch_shape),
        read_variance(estimate_noise, "estimate_noise", found.batch_shape),
        read_interference(interference, config, found.batch_shape, found.sample_shape[1]),
        bool(eigenvectors),
    )


def check_config(config: object) -> None:
    if not isinstance(config, ReportConfig):
        raise InputError(f"config must be a ReportConfig, not {type(config).__name__}")


def _refuse_for_eigenvectors(
    config: ReportConfig, noise_power: Any, estimate_noise: Any, interference: Any
) -> None:
    asked = {
        "rank auto": config.rank == "auto",
        "objective channel": config.objective == "channel",
        "a history": config.history > 1,
        "denoise": bool(config.denoise),
        "noise_power": noise_power is not None,
        "estimate_noise": estimate_noise is not None,
        "interference": interference is not None,
    }
    for name, given in asked.items():
        if given:
            raise InputError(f"{name} needs the channel itself, and eigenvectors are not enough")


def read_variance(variance: Any, name: str, batch_shape: tuple[int, ...]) -> Real | None:
    """One value for each sample of the flattened batch, if any was given."""
    if variance is None:
        return None
    values = as_array(variance, name)
    if values.dtype.kind not in "fiu" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{name} must be a finite number, not negative and not in dB")
    if not _fits_batch(values.shape, batch_shape):
        raise ShapeError(
            f"{name} has shape {list(values.shape)}; it must be one number, or one for each "
            f"sample of the batch {list(batch_shape)}"
        )
    return np.broadcast_to(values.astype(float).ravel(), math.prod(batch_shape))


def read_interference(
    interference: Any, config: ReportConfig, batch_shape: tuple[int, ...], receivers: int
) -> Array | None:
    """Covariances [sample, n, rx, rx] for the flattened batch, if any were given."""
    if interference is None:
        return None
    values, samples = as_array(interference, "interference"), math.prod(batch_shape)
    if values.dtype.kind not in "cfiu":
        raise InputError(f"interference must be numbers, not {values.dtype}")
    got = f"interference has shape {list(values.shape)}"
    counts = sorted({1, config.cqi_subbands, config.subbands, config.tones})
    if (
        values.ndim < 3
        or values.shape[-2:] != (receivers, receivers)
        or values.shape[-3] not in counts
        or not _fits_batch(values.shape[:-3], batch_shape)
    ):
        expected = ", ".join(map(str, [*batch_shape, "n", receivers, receivers]))
        raise ShapeError(
            f"{got}; it must be [{expected}], with a covariance for the band, each subband or "
            f"each tone: n is {' or '.join(map(str, counts))}"
        )
    if values.ndim == 3 and len(values) > 1 and len(values) in (samples, *batch_shape):
        raise ShapeError(
            f"{got}, whose first axis may be the samples or the band; give it the batch's axes "
            "and one for the band, each of length 1 where the covariance is shared"
        )
    sample_shape = values.shape[-3:]
    return np.broadcast_to(values.reshape(-1, *sample_shape), (samples, *sample_shape))


def _fits_batch(shape: tuple[int, ...], batch_shape: tuple[int, ...]) -> bool:
    """Broadcasting would silently match a list to the last batch axis, whichever was meant."""
    return [n for n in shape if n != 1] in ([], [n for n in batch_shape if n != 1])


def check_covariance(covariance: Array, first: int) -> None:
    """Refuse a sample of [batch, n, rx, rx] that is no covariance, naming it by `first` + index."""

    def refuse(faulty: Array, fault: str) -> None:
        if faulty.any():
            sample = first + faulty.any(axis=1).argmax()
            raise InputError(f"the interference of sample {sample} {fault}")

    sizes = abs(covariance).max(axis=(2, 3))
    refuse(~np.isfinite(sizes), "has NaN or Inf")
    relative = covariance / np.where(sizes > 0, sizes, 1)[..., None, None]
    skew = abs(relative - relative.conj().swapaxes(2, 3)).max(axis=(2, 3))
    refuse(skew > TOLERANCE, "is not Hermitian")
    try:  # several times as fast as the eigenvalues
        np.linalg.cholesky(relative + TOLERANCE * np.eye(covariance.shape[-1]))
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(relative)[..., 0]
        refuse(least < -TOLERANCE, "is not positive semi-definite")


def covariance_places(count: int, config: ReportConfig) -> Index | None:
    """Which of `count` covariances each tone has, or None if there is one, or one for each."""
    if count in (1, config.tones):
        return None
    starts = config.starts if count == config.subbands else config.cqi_starts
    return starts.searchsorted(np.arange(config.tones), "right") - 1
