"""A bundle's embedding as a PyTorch module, for use inside someone else's model."""

import torch
from torch import Tensor, nn

from semcsi.errors import ShapeError, UnsupportedError
from semcsi.feedback.bundle import Bundle, BundleSource
from semcsi.feedback.decoder import select_subcarriers
from semcsi.feedback.manifest import WEIGHTS_FILE
from semcsi_training.catalogue import build_recipe, recipe_of
from semcsi_training.checkpoint import load_weights
from semcsi_training.links import unit_csi


class TorchBundle(nn.Module):
    """Pilots to the embedding and back, as `Encoder` and `Decoder` do it, but with gradients.

    The default model's grid searches are piecewise constant, so its gradients come from the steps
    that follow them. The module starts in evaluation mode.

    Args:
        model: `default`, `paper`, or a bundle's folder.
        recipe: FILE.py:Class, for a bundle of your own recipe.
    """

    def __init__(self, model: BundleSource = "default", *, recipe: str | None = None) -> None:
        super().__init__()
        bundle = Bundle.open(model)
        self.manifest = manifest = bundle.manifest
        if manifest.recipe == "paths" and "early" not in dict(manifest.payload_fields[128]):
            raise UnsupportedError(
                "this bundle's encoder has the search of semcsi 0.1.0, which now runs only as "
                "ONNX; `semcsi train --from BUNDLE --epochs 0` gives its weights today's search"
            )
        size = len(manifest.embedding_range)
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
            built = build_recipe(recipe_of(manifest, recipe), manifest.grid, size)
        load_weights(built, bundle.read(WEIGHTS_FILE))
        self.surveyor, self.link = built.surveyor, built.links[None]
        self.eval()

    def encode(self, pilots: Tensor) -> Tensor:
        """Complex [batch, antenna, pilot], in `3gpp` order and at any scale, to [batch, value]."""
        grid = self.manifest.grid
        if not pilots.is_complex() or pilots.shape[1:] != (grid.antennas, grid.pilots):
            raise ShapeError(
                f"pilots is {pilots.dtype} {list(pilots.shape)}; "
                f"this model takes complex [batch, {grid.antennas}, {grid.pilots}]"
            )
        pairs = torch.view_as_real(pilots.to(torch.complex64).resolve_conj())
        return self.link.encode(self.surveyor(pairs))

    def decode(self, embedding: Tensor, *, subcarriers: str = "pilots") -> Tensor:
        """The channel [batch, antenna, subcarrier], of unit mean power and up to a common phase.

        Args:
            subcarriers: `pilots` or `all`.
        """
        size = len(self.manifest.embedding_range)
        if embedding.shape[1:] != (size,):
            raise ShapeError(f"embedding has shape {list(embedding.shape)}, not [batch, {size}]")
        embedding = embedding.float()
        tones = embedding.new_tensor(select_subcarriers(self.manifest.grid, subcarriers))
        return torch.view_as_complex(unit_csi(self.link, embedding, tones).contiguous())

    def forward(self, pilots: Tensor) -> Tensor:
        return self.decode(self.encode(pilots))
