"""Goes when `compare` takes its channels from `options.pop_source`."""

from typing import Any

from semcsi.data.mimo import MimoChannels
from semcsi.data.sources import Source
from semcsi.errors import InputError
from semcsi.evaluation.timeline import Timeline


class MimoSource:
    def __init__(self, channels: str, **settings: Any) -> None:
        self.source = Source(name=channels, **settings)
        self.seed = self.source.seed

    def load(self, timeline: Timeline) -> MimoChannels:
        if self.source.is_file and timeline.history > 1 and not self.source.samples:
            raise InputError(
                "with --history, give --samples: the length of the file's time axis, or 1 for "
                "users who stand still"
            )
        return self.source.load_mimo((timeline.times_ms / 1e3).tolist())
