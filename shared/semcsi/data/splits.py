"""Training, validation and test users.

A user's part depends on that user alone, so any subset of a site splits as the whole site does.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from semcsi.data.channels import Channels
from semcsi.errors import InputError
from semcsi.radio.types import Array

Part = Literal["train", "validation", "test"]
SplitKind = Literal["blocks", "random"]
BLOCK_METRES = 20


@dataclass(frozen=True)
class Split:
    """`random` is the paper's 70/15/15. `blocks` keeps neighbours, which are near copies, together.

    A 20 m block's number is (⌊x/20⌋ + 3⌊y/20⌋) mod 7; 0 is for testing and 3 for validation.
    """

    kind: SplitKind = "blocks"
    seed: int = 0

    def members(self, channels: Channels, part: Part) -> Array:
        """Whether each user belongs to `part`."""
        if self.kind == "random":
            rng = np.random.default_rng(self.seed)
            draws = rng.random(int(channels.ids.max()) + 1)[channels.ids]
            test, validation = draws >= 0.85, (draws >= 0.70) & (draws < 0.85)
        elif channels.positions is None:
            raise InputError(f"{channels.name} has no positions to make blocks of; split at random")
        else:
            x, y = np.floor(channels.positions[:, :2] / BLOCK_METRES).T
            block = (x + 3 * y) % 7
            test, validation = block == 0, block == 3
        parts: dict[Part, Array] = {
            "test": test,
            "validation": validation,
            "train": ~(test | validation),
        }
        return parts[part]

    def take[AnyChannels: Channels](self, channels: AnyChannels, part: Part) -> AnyChannels:
        members = self.members(channels, part)
        if not members.any():
            raise InputError(
                f"the {self.kind} split leaves no {part} users among the {len(channels)} of "
                f"{channels.name}; give more users or choose the other split"
            )
        return channels.take(members)


def natural_split(channels: Channels, seed: int) -> Split:
    """Blocks, where the users cover enough ground to fill every part; otherwise random."""
    blocks = Split("blocks", seed)
    parts: tuple[Part, ...] = ("train", "validation", "test")
    if channels.positions is not None and all(blocks.members(channels, p).any() for p in parts):
        return blocks
    return Split("random", seed)
