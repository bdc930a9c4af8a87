"""Batches of noisy observations with their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from semcsi.data.channels import Channels
from semcsi.evaluation.truth import ground_truth
from semcsi.radio.grid import Grid
from semcsi.radio.noise import add_noise
from semcsi.radio.power import normalize
from semcsi.radio.types import Index, as_pairs
from semcsi_training.algebra import Pairs

BATCH_SIZE = 128
SNR_RANGE_DB = (-5.0, 30.0)


@dataclass(frozen=True)
class Batch:
    noisy: Pairs
    clean: Pairs
    """The same without noise, at a mean power of 1."""
    feed: Feed
    users: Index
    """Their places in `feed`."""

    def __len__(self) -> int:
        return len(self.users)

    @property
    def beam(self) -> Tensor:
        """The best beam on all clean subcarriers. It is slow to find, so that waits for a use."""
        return torch.tensor(self.feed.labels[0][self.users], device=self.noisy.device)

    def to(self, device: str) -> Batch:
        return replace(self, noisy=self.noisy.to(device), clean=self.clean.to(device))


@dataclass(frozen=True)
class Feed:
    """Users from one or more sets of channels, observed on `subcarriers`."""

    sources: Sequence[Channels]
    grid: Grid
    subcarriers: Index

    def __len__(self) -> int:
        return sum(map(len, self.sources))

    @cached_property
    def labels(self) -> tuple[Index, Index]:
        """Each user's best beam and rank."""
        truths = [ground_truth(source, self.grid) for source in self.sources]
        return (
            np.concatenate([gains.argmax(axis=1) for gains, _ in truths]),
            np.concatenate([ranks for _, ranks in truths]),
        )

    def batches(self, rng: np.random.Generator, snr_db: float | None = None) -> Iterator[Batch]:
        """Every user once, shuffled, at `snr_db` or else at a random SNR for each."""
        ends = np.cumsum([len(source) for source in self.sources])
        # Near-equal batches, because batch norm cannot train on a last batch of one.
        for users in np.array_split(rng.permutation(len(self)), -(-len(self) // BATCH_SIZE)):
            users.sort()
            groups = np.split(users, np.searchsorted(users, ends[:-1]))
            responses = [
                source.take(group - end + len(source)).response(self.grid, self.subcarriers)
                for source, group, end in zip(self.sources, groups, ends, strict=True)
                if len(group)
            ]
            clean = normalize(responses[0] if len(responses) == 1 else np.concatenate(responses))
            snr = rng.uniform(*SNR_RANGE_DB, len(users)) if snr_db is None else snr_db
            noisy = add_noise(clean, snr, rng)
            yield Batch(
                torch.from_numpy(as_pairs(noisy)), torch.from_numpy(as_pairs(clean)), self, users
            )
