"""The UE's half, in process."""

from typing import Any

import numpy as np

from semcsi.errors import InputError
from semcsi.feedback.bundle import Bundle, BundleSource
from semcsi.feedback.manifest import graph_file
from semcsi.feedback.message import POWER_LIMIT_DB, Feedback
from semcsi.radio.axes import as_array, check_samples, find_axes
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex, as_pairs

# Samples that go through a graph at once. More no longer fit in the processor's cache.
SLICE = 16


class Encoder:
    """Turns pilots into feedback. Safe to share between threads.

    Args:
        model: `default`, `paper`, or a bundle's folder.
    """

    def __init__(self, model: BundleSource = "default") -> None:
        self.bundle = Bundle.open(model)
        self.manifest = self.bundle.manifest
        self._panel = Panel.of(self.manifest.grid)
        self.bundle.graph(graph_file("encoder", None))

    def encode(
        self,
        pilots: Any,
        *,
        layout: str | None = None,
        bits: int | None = None,
        axes: str | None = None,
    ) -> Feedback:
        """Encode one sample or a batch.

        Args:
            pilots: complex [batch, antenna, pilot] at any scale, or any shape that
                `semcsi.radio.axes` can read; a NumPy array or a torch tensor.
            layout: the order of the antennas: `3gpp` by default, but required for the shapes that
                Sionna and DeepMIMO make.
            bits: a payload size, in place of the embedding.
            axes: the order of the axes, such as `antenna,pilot,batch`, if the batch is not first.
        """
        manifest, grid = self.manifest, self.manifest.grid
        manifest.check_bits(bits)
        array = as_array(pilots)
        found = find_axes(array.shape, array.dtype, grid, axes)
        layout = found.layout(layout)
        samples = self._panel.from_layout(found.pilots(array, grid), layout, 1)
        graph, pairs = self.bundle.graph(graph_file("encoder", bits)), as_pairs(samples)
        if len(pairs) <= SLICE:
            message, power_db = graph({"pilots": pairs})
        else:
            parts = [graph({"pilots": pairs[i : i + SLICE]}) for i in range(0, len(pairs), SLICE)]
            message, power_db = map(np.concatenate, zip(*parts, strict=True))
        # The graph's power is NaN for every bad sample, which saves a pass over the good ones.
        for sample, level in enumerate(power_db.tolist()):
            if not abs(level) <= POWER_LIMIT_DB:
                raise _refusal(samples, sample, level)

        embedding = payload = None
        if bits is None:
            embedding = message[0] if found.single else message
        else:
            packed = self.bundle.formats[bits].pack(message)
            payload = packed[0] if found.single else packed
        power = float(power_db[0]) if found.single else power_db
        return Feedback(
            manifest.model_id, layout, power, embedding, payload, bits, manifest.site_specific
        )


def _refusal(samples: Complex, sample: int, level: float) -> InputError:
    check_samples(samples[sample : sample + 1], first=sample)
    return InputError(
        f"sample {sample} has a power of {level:.0f} dB; float32 is exact only within "
        f"±{POWER_LIMIT_DB} dB, so rescale it"
    )
