"""Fitting the tables: encode a mix of channels, fit the tables to what was sent, and repeat."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from semcsi.data.mimo import MimoChannels
from semcsi.radio.types import Array
from semcsi.reports.paths.coding import Case, lay_out
from semcsi.reports.paths.encoder import encode
from semcsi.reports.paths.formats import CHANNEL, PRECODERS, Format
from semcsi.reports.paths.search import BEST
from semcsi.reports.paths.tables import Tables
from semcsi_training.reports.lessons import Lesson, channel_lessons, precoder_lessons
from semcsi_training.reports.likelihood import Observed, first_tables, fit_coordinates, fit_factors

BITS_SPREAD = 0.8  # budgets are log-normal
# Some have only so many bits beyond a direction's, as the largest arrays do in the least budgets.
SMALL_SHARE, SMALL_BITS, SMALL_CHANNEL_BITS = 0.12, (2, 16), (8, 80)


def prepare(
    sources: Iterable[tuple[MimoChannels, int]], format: Format = PRECODERS
) -> list[Lesson]:
    """From sets of channels, each with the tones in its subbands."""
    rng, lessons = np.random.default_rng(0), []
    for channels, subband in sources:
        if format == CHANNEL:
            lessons += channel_lessons(channels, rng)
        else:
            lessons += precoder_lessons(channels, subband)
    return lessons


def fit_tables(
    lessons: Sequence[Lesson],
    rounds: int,
    seed: int,
    done: Callable[[int], None] = lambda _: None,
    format: Format = PRECODERS,
) -> Tables:
    """Each round draws new budgets, and fits the tables to its own reports and the last round's."""
    tables, rng = first_tables(format), np.random.default_rng(seed)
    previous: list[Observed] = []
    for number in range(rounds):
        latest = [observe(tables, lesson, rng) for lesson in lessons]
        observed, previous = previous + latest, latest
        tables = fit_coordinates(fit_factors(tables, observed), observed)
        done(number + 1)
    return tables


def observe(tables: Tables, lesson: Lesson, rng: np.random.Generator) -> Observed:
    """Encode each user, in a budget drawn at random."""
    case = Case(tables, *lesson.shape)
    coding = lay_out(case)
    budgets = lesson.median_bits * rng.lognormal(0, BITS_SPREAD, len(lesson.users))
    budgets = budgets.clip(tables.format.budgets[0], tables.format.budgets[-1])
    small = rng.random(len(budgets)) < SMALL_SHARE
    beyond = SMALL_CHANNEL_BITS if coding.channel else SMALL_BITS
    budgets[small] = coding.direction_bits + rng.uniform(*beyond, small.sum())
    paths, choices = [], []
    for user, bits in zip(lesson.users, map(round, budgets.tolist()), strict=True):
        _, work = encode(user(bits), case, bits)
        sent = work.fits[BEST, : work.progress.count].copy()
        paths.append(_unsorted(sent, rng) if coding.channel else sent)
        choices.append(work.stream.choices[: work.stream.choice_count].copy())
    counts = np.array([len(some) for some in paths])
    return Observed(lesson.shape, np.concatenate(paths), counts, np.concatenate(choices))


def _unsorted(paths: Array, rng: np.random.Generator) -> Array:
    """Each run in random order. The kernels describe that, and the coder allows for the sorting."""
    keys = rng.random(len(paths)) - paths["ring"].max(axis=1)
    keys[0] = -np.inf
    return np.take(paths, np.argsort(keys), axis=0)
