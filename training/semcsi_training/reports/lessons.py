"""The users, configurations and budgets that the tables are fitted to."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from semcsi.data.mimo import MimoChannels
from semcsi.data.sources import Source
from semcsi.radio.modes import strongest_modes
from semcsi.radio.subbands import by_subband
from semcsi.radio.types import Complex
from semcsi.reports.paths import targets
from semcsi.reports.paths.formats import MAX_LAYERS
from semcsi.reports.paths.targets import Targets
from semcsi_training.reports.likelihood import Shape


class Drawn(NamedTuple):
    """One kind of TR 38.901 channel in the mix."""

    share: float  # of the users
    model: str
    array: tuple[int, int, int]  # columns, rows and polarisations
    tones: int = 52
    spacing_khz: float = 15
    subband: int = 4
    receivers: int = 4


PRECODER_MIX = (
    Drawn(0.51, "uma", (8, 2, 2)),
    Drawn(0.06, "uma", (4, 1, 2)),
    Drawn(0.06, "uma", (16, 1, 2), tones=106, subband=8),
    Drawn(0.04, "uma", (8, 2, 2), tones=273, spacing_khz=30, subband=16),
    Drawn(0.03, "uma", (16, 4, 2)),
    Drawn(0.01, "umi", (16, 8, 2), tones=24),
    Drawn(0.10, "umi", (4, 4, 2)),
    Drawn(0.06, "umi", (8, 2, 2), tones=51, spacing_khz=30),
    Drawn(0.06, "umi", (8, 4, 1)),
    Drawn(0.02, "umi", (2, 1, 2), subband=8),
    *(Drawn(0.01, f"cdl-{letter}", (8, 2, 2)) for letter in "abcde"),
)
CHANNEL_MIX = (
    Drawn(0.24, "uma", (8, 2, 2), receivers=1),
    Drawn(0.27, "uma", (8, 2, 2)),
    Drawn(0.22, "umi", (32, 1, 1), receivers=1),
    Drawn(0.03, "uma", (4, 1, 2), tones=24),
    Drawn(0.03, "uma", (16, 1, 2), tones=106, receivers=2),
    Drawn(0.03, "uma", (8, 2, 2), tones=273, spacing_khz=30, receivers=1),
    Drawn(0.01, "uma", (16, 4, 2), receivers=1),
    Drawn(0.04, "umi", (4, 4, 2), receivers=2),
    Drawn(0.04, "umi", (8, 4, 1), tones=51, spacing_khz=30),
    Drawn(0.02, "umi", (16, 1, 1), tones=273, spacing_khz=30, receivers=1),
    Drawn(0.02, "umi", (2, 1, 2), receivers=2),
    *(Drawn(0.01, f"cdl-{letter}", (8, 2, 2), receivers=2) for letter in "abcde"),
)
# Rank, whether layers may be mixed, and the share of users whose precoders are encoded so.
KINDS = (
    (1, False, 1.0),
    (2, True, 0.8),
    (2, False, 0.3),
    (3, True, 0.15),
    (3, False, 0.08),
    (4, True, 0.15),
    (4, False, 0.08),
)
PRECODER_BITS, CHANNEL_BITS = 76, 340  # the median budget; for precoders times √rank
# Sionna's first path arrives at time 0, and its UE antennas come in one order. Others' need not.
MISTIMED_SHARE, REORDERED_SHARE = 0.15, 0.3


class Lesson(NamedTuple):
    """Users under one configuration."""

    shape: Shape
    median_bits: float
    users: list[Callable[[int], Targets]]
    """Each gives its targets for a budget."""


def draw(mix: Iterable[Drawn], users: int, seed: int) -> Iterator[tuple[MimoChannels, int]]:
    """Channels of each kind, with the tones in its subbands."""
    for index, kind in enumerate(mix):
        sizes: dict[str, Any] = dict(
            zip(("columns", "rows", "polarisations"), kind.array, strict=True)
        )
        sizes |= {"tones": kind.tones, "spacing_khz": kind.spacing_khz, "receivers": kind.receivers}
        count = max(round(kind.share * users), 1)
        yield (
            Source(name=kind.model, users=count, seed=seed + index, **sizes).load_mimo(),
            kind.subband,
        )


def precoder_lessons(channels: MimoChannels, subband: int) -> list[Lesson]:
    panel, lessons = channels.panel, []
    modes = [
        strongest_modes(by_subband(channel[None], subband), min(MAX_LAYERS, panel.ports))
        for batch in channels.batches()
        for channel in batch
    ]
    sizes = panel.columns, panel.rows, modes[0].powers.shape[1]
    for rank, subspace, share in KINDS:
        if rank <= panel.ports:
            some = modes[: max(round(share * len(modes)), 1)]
            fixed = [targets.of_modes(user, panel.polarisations, rank, subspace) for user in some]
            shape = Shape(sizes, panel.polarisations, rank, subspace)
            lessons.append(
                Lesson(shape, PRECODER_BITS * rank**0.5, [partial(_same, t) for t in fixed])
            )
    return lessons


def channel_lessons(channels: MimoChannels, rng: np.random.Generator) -> list[Lesson]:
    panel = channels.panel
    users: list[Callable[[int], Targets]] = [
        partial(targets.of_channel, _vary(channel, rng)[None], panel.polarisations)
        for channel in channels.array()
    ]
    sizes = panel.columns, panel.rows, channels.tones
    return [
        Lesson(Shape(sizes, panel.polarisations, channels.receivers, False), CHANNEL_BITS, users)
    ]


def _same(fixed: Targets, bits: int) -> Targets:
    return fixed


def _vary(channel: Complex, rng: np.random.Generator) -> Complex:
    """[rx, port, tone], now and then with other timing, or its UE antennas in another order."""
    receivers, _, tones = channel.shape
    if rng.random() < MISTIMED_SHARE:
        taps = rng.choice([-1, 1, 1]) * tones ** rng.random() / 2
        channel = channel * np.exp(-2j * np.pi * taps * np.arange(tones) / tones).astype(
            np.complex64
        )
    if rng.random() < REORDERED_SHARE:
        channel = channel[rng.permutation(receivers)]
    return channel
