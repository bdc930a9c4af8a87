"""The `paths` recipe: one link for the embedding and one for each payload size."""

import math
from collections.abc import Iterator

import numpy as np
from torch import Tensor, nn

from semcsi.data.channels import Channels
from semcsi.data.clusters import random_clusters
from semcsi.errors import InputError
from semcsi.radio.grid import Grid
from semcsi_training.feed import Batch, Feed
from semcsi_training.loop import Schedule
from semcsi_training.model import Link, Model
from semcsi_training.paths.quantised import Allocation, QuantisedPaths
from semcsi_training.paths.shapes import Shapes
from semcsi_training.paths.two_paths import TwoPaths, embedding_range

# Chosen on validation users of the campus, random clusters, CDL-C and UMa together: the best for
# the campus alone spend too little on elevation.
ALLOCATIONS = {
    32: Allocation(1, (5, 4, 5, 5), (0.4, 0.2, 0.3), 64, "eigenvectors"),
    64: Allocation(2, (6, 5, 7, 7), (0.15, 0.15, 0.12), 64, "aligned", shun=0.5),
    128: Allocation(4, (7, 6, 7, 8), (0.08, 0.06, 0.1), 0, "channel"),
}
MAX_BEAM_BITS = 11  # leaves the 32-bit payload two bits for the first path's offset
SHAPE_USERS = 60_000  # at most; their eigenvectors are held in memory
GNB_PARTS = {"spreading", "rank_head", "rank_table", "sharpness"}


class PathModel(Model):
    recipe = "paths"
    schedule = Schedule(epochs=12, learning_rate=3e-3, anneal=True, max_gradient_norm=0.5)
    payload_timing = "first_path"
    portable = True

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        if grid.beam_bits > MAX_BEAM_BITS:
            raise InputError(f"the paths recipe takes {2**MAX_BEAM_BITS} beams at most")
        self.embedding_range = embedding_range(grid)
        self.floats, self.shapes = TwoPaths(grid), Shapes(grid, 16)
        self.sized = {
            bits: QuantisedPaths(grid, bits, spent) for bits, spent in ALLOCATIONS.items()
        }
        for bits, link in self.sized.items():
            self.add_module(f"bits_{bits}", link)

    def links(self) -> dict[int | None, Link]:
        return dict([(None, self.floats), (16, self.shapes), *self.sized.items()])

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        return (p for name, p in self.named_parameters() if not GNB_PARTS & set(name.split(".")))

    def finish(self, users: Channels) -> None:
        users = users.subset(SHAPE_USERS, seed=0)
        sources = [users, random_clusters(1 + len(users) // 25, seed=2**32)]
        feed = Feed(sources, self.grid, self.grid.pilot_subcarriers)
        self.shapes.redistribute(feed.batches(np.random.default_rng(0), snr_db=math.inf))

    def loss(self, batch: Batch) -> Tensor:
        # The costly links each learn from a share of the batch.
        count = len(batch)
        shares: list[tuple[TwoPaths | Shapes | QuantisedPaths, Batch]]
        shares = [(self.floats, batch), (self.shapes, batch)]
        for index, sized in enumerate(self.sized.values()):
            shares.append((sized, batch[index % count :: len(self.sized)]))
        total = batch.noisy.new_zeros(())
        for link, share in shares:
            error, message = link.loss(share)
            total = total + error + (link.rank_loss(message, share) if self.with_rank else 0)
        return total
