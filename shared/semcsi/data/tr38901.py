"""3GPP TR 38.901 downlink channels without path loss, made by Sionna."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sionna.phy
from sionna.phy.channel import gen_single_sector_topology, tr38901

from semcsi.data.channels import Taps, fingerprint
from semcsi.data.mimo import Band, MimoChannels
from semcsi.data.names import CDL_MODELS, TR38901_MODELS
from semcsi.errors import InputError
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex, Real

# A port of stacked elements, as in TR 38.843's evaluations.
STACK_PITCH_WAVELENGTHS = 0.8
STACK_ZENITH_DEG = 96.0
WALKING_KMH = 3.0
INDOORS = {"uma": 0.8, "umi": 0.8, "rma": 0.5}  # the share of users, as in Sionna
DROPS_AT_ONCE = 100
# Sionna holds every ray of every antenna pair and time, at about 20 kB for each of these.
COEFFICIENTS_AT_ONCE = 4096


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What to draw. The defaults are the UMa set-up of TR 38.843's CSI compression study.

    The gNB has TR 38.901 elements, slanted ±45° or else vertical. The UE has omnidirectional
    ones, in vertical and horizontal pairs half a wavelength apart.
    """

    model: str = "uma"
    """`uma`, `umi`, `rma`, or `cdl-a` to `cdl-e`."""
    panel: Panel = field(default_factory=lambda: Panel(8, 2, 2))
    stacked: int | None = None
    """Elements in each port, 0.8 wavelengths above one another and tilted 6° down. With 1, ports
    are plain elements half a wavelength apart. By default 4 for `uma`, and else 1."""
    receivers: int = 4
    band: Band = field(default_factory=Band)
    carrier_hz: float = 4e9
    speed_kmh: float = 0.0
    indoors: float | None = None
    """The share of users indoors: by default 0.8, 0.5 for `rma`, and none above walking pace."""
    delay_spread_s: float = 300e-9
    """Of the CDL models."""
    times_s: Sequence[float] = (0.0,)
    """When each user's channel is sampled, from 0 upwards."""

    def __post_init__(self) -> None:
        if self.model not in TR38901_MODELS:
            raise InputError(f"{self.model!r} is none of {', '.join(TR38901_MODELS)}")
        if self.receivers < 1 or (self.receivers > 1 and self.receivers % 2):
            raise InputError(f"a UE has 1 antenna or an even number, not {self.receivers}")
        if self.times_s[0] != 0 or (np.diff(self.times_s) <= 0).any():
            raise InputError("the sample times must start at 0 and increase")

    @property
    def name(self) -> str:
        return TR38901_MODELS[self.model]

    @property
    def elements(self) -> int:
        """`stacked`, or its default."""
        return self.stacked or (4 if self.model == "uma" else 1)

    @property
    def share_indoors(self) -> float:
        """`indoors`, or its default."""
        if self.indoors is not None:
            return self.indoors
        return 0.0 if self.speed_kmh > WALKING_KMH else INDOORS[self.model]


def draw_mimo(setup: Setup, users: int, seed: int, device: str = "cpu") -> MimoChannels:
    """Independent users, drawn anew at each pass. More users with one seed extend fewer.

    Args:
        device: such as `cuda:0`. Each kind of device draws other users from one seed.
    """

    def blocks() -> Iterator[Complex]:
        for taps, delays_s in draw_taps(setup, seed, device):
            yield from setup.band.responses(
                taps if len(setup.times_s) > 1 else taps[:, 0], delays_s
            )

    return MimoChannels(
        name=setup.name,
        panel=setup.panel,
        users=users,
        receivers=setup.receivers,
        tones=setup.band.tones,
        samples=len(setup.times_s),
        times_s=setup.times_s,
        blocks=blocks,
    )


def draw_taps(setup: Setup, seed: int, device: str = "cpu") -> Iterator[tuple[Complex, Real]]:
    """Endless blocks of taps [user, time, rx, port, tap] and their delays [user, tap] in s."""
    generator = _Generator(setup, device)
    each = setup.receivers * setup.panel.ports * len(setup.times_s)
    drops = min(DROPS_AT_ONCE, max(1, COEFFICIENTS_AT_ONCE // each))
    for block in itertools.count():
        # Sionna's seed is global, so each block sets it: two sets may be read in turns.
        sionna.phy.config.seed = int(np.random.SeedSequence([seed, block]).generate_state(1)[0])
        yield generator.draw(drops)


def draw_channels(setup: Setup, users: int, seed: int) -> Taps:
    """Independent snapshots for a bundle: those of the first UE antenna, all held in memory."""
    sionna.phy.config.seed = seed
    generator = _Generator(setup, "cpu")
    drawn = [generator.draw(DROPS_AT_ONCE) for _ in range(0, users, DROPS_AT_ONCE)]
    responses = np.concatenate([taps[:, 0, 0] for taps, _ in drawn])
    return Taps(
        name=setup.name,
        # Bundles record this, as it is in Sionna's order, to know their training users.
        site=fingerprint(setup.panel.to_layout(responses[:1], "sionna", 1)),
        ids=np.arange(users),
        responses=responses[:users],
        delays=np.concatenate([delays_s for _, delays_s in drawn])[:users] * setup.band.spacing_hz,
    )


class _Generator:
    """Sionna's link-level (CDL) and system-level (UMa, UMi, RMa) models behind one call."""

    def __init__(self, setup: Setup, device: str) -> None:
        if device not in (known := sionna.phy.config.available_devices):
            raise InputError(f"device is {device!r}; Sionna has {', '.join(known)} here")
        self._setup, self._device, self._speed = setup, device, setup.speed_kmh / 3.6
        self._gnb = gnb_array(setup.panel, setup.carrier_hz, setup.elements, device)
        common: dict[str, Any] = {
            "carrier_frequency": setup.carrier_hz,
            "bs_array": self._gnb,
            "ut_array": ue_array(setup.receivers, setup.carrier_hz, device),
            "direction": "downlink",
            "device": device,
        }
        if setup.model in CDL_MODELS:
            common |= {"min_speed": self._speed, "max_speed": self._speed}
            self._model = tr38901.CDL(setup.name[-1], setup.delay_spread_s, **common)
        else:
            common |= {"enable_pathloss": False, "enable_shadow_fading": False}
            walls = {} if setup.model == "rma" else {"o2i_model": "low"}
            self._model = getattr(tr38901, setup.name)(**common, **walls)

    def draw(self, drops: int) -> tuple[Complex, Real]:
        """Taps [user, time, rx, port, tap] in `3gpp` order, and delays [user, tap] in s."""
        setup, times_s = self._setup, self._setup.times_s
        # Sionna takes sample k at k / rate, so a rate for each sample gives any times.
        rates = self._gnb.ant_pos.new_tensor([k / t if k else 1.0 for k, t in enumerate(times_s)])
        if setup.model in CDL_MODELS:
            gains, delays = self._model(drops, len(times_s), rates)
        else:
            topology = gen_single_sector_topology(
                drops,
                1,
                setup.model,
                indoor_probability=setup.share_indoors,
                min_ut_velocity=self._speed,
                max_ut_velocity=self._speed,
                device=self._device,
            )
            self._model.set_topology(*topology)
            gains, delays = self._model(len(times_s), rates)
        # Its axes are [user, receiver, rx, transmitter, port, tap, time].
        taps = np.moveaxis(gains[:, 0, :, 0].cpu().numpy(), -1, 1)
        return setup.panel.from_layout(taps, "sionna", -2), delays[:, 0, 0].cpu().numpy()


def ue_array(receivers: int, carrier_hz: float, device: str) -> Any:
    """Sionna's array for a UE, as `Setup` describes it."""
    kind = ("single", "V") if receivers == 1 else ("dual", "VH")
    return tr38901.PanelArray(1, max(1, receivers // 2), *kind, "omni", carrier_hz, device=device)


def gnb_array(panel: Panel, carrier_hz: float, stacked: int, device: str) -> Any:
    """Sionna's array for `panel`, with `stacked` elements in each port."""
    kind = ("single", "V") if panel.polarisations == 1 else ("dual", "cross")
    array = tr38901.PanelArray(
        panel.rows,
        panel.columns,
        *kind,
        "38.901",
        carrier_hz,
        element_vertical_spacing=stacked * STACK_PITCH_WAVELENGTHS if stacked > 1 else 0.5,
        device=device,
    )
    if stacked > 1:
        _stack(array.ant_pol1, stacked)
        if panel.polarisations == 2:
            _stack(array.ant_pol2, stacked)
    return array


def _stack(element: Any, count: int) -> None:
    """Give `element` the pattern of a stack (TR 38.901 §7.3.1), which is faster than drawing each.

    The array factor is Σₙ exp(j2π · zₙ · (cos θ − cos θ_tilt)) / √count. It is real, since the
    heights zₙ, in wavelengths, lie evenly about the middle.
    """
    alone = element.field
    heights = (np.arange(count) - (count - 1) / 2) * STACK_PITCH_WAVELENGTHS

    def stacked_field(zenith: Any, azimuth: Any) -> tuple[Any, ...]:
        phase = 2 * np.pi * (zenith.cos() - np.cos(np.radians(STACK_ZENITH_DEG)))
        factor = sum((height * phase).cos() for height in heights.tolist()) / count**0.5
        return tuple(part * factor for part in alone(zenith, azimuth))

    element.field = stacked_field
