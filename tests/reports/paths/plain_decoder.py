"""A decoder of both `paths` formats, written from docs/paths.md. It imports nothing of semcsi."""

import cmath
import math
from bisect import bisect_right
from functools import cache
from itertools import accumulate, pairwise
from types import SimpleNamespace

import numpy as np  # only for the last step, from paths to the result

T = 2**24
CLASSES = [0, 1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 40, 64, 128, 256, 512, 1024, 2048, 4096]
PRECODER_KNOTS = [1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128, 256]
CHANNEL_KNOTS = [1, 2, 4, 6, 9, 12, 16, 24, 32, 48, 64, 96, *(2**n for n in range(7, 15))]
length = int.bit_length


def class_of(n):
    return bisect_right(CLASSES, n) - 1


def distance(a, b, axis):
    return min((a.centre[axis] - b.centre[axis]) % T, (b.centre[axis] - a.centre[axis]) % T)


class Symbols:
    def __init__(self, payload, factors):
        self.unread, self.factors, self.range, self.offset = list(payload), factors, 1, 0
        self.keep(0, 1)

    def keep(self, a, z):
        self.offset, self.range = self.offset - a, z - a
        while self.range <= 2**30 and self.unread:
            self.range, self.offset = 2 * self.range, 2 * self.offset + int(self.unread.pop(0))

    @property
    def left(self):
        return len(self.unread) + length(self.range) - 1

    def read(self, below, n):
        whole = below(n)
        s = bisect_right(range(n), self.offset, key=lambda s: self.range * below(s) // whole) - 1
        self.keep(self.range * below(s) // whole, self.range * below(s + 1) // whole)
        return s

    def uniform(self, n):
        return self.read(lambda s: s, n)

    def more(self):
        if self.offset == 0:
            return False
        self.keep(1, self.range)
        return True

    def choice(self, rows, first, last):
        products = (math.prod(self.factors[row][s] for row in rows) for s in range(first, last + 1))
        sums = [0, *accumulate(products)]
        h = max(length(sums[-1]) - 30, 0)
        return first + self.read(lambda s: (sums[s] >> h) + s, last - first + 1)

    def number(self, rows, first, last):
        c = self.choice(rows, class_of(first), class_of(last))
        return CLASSES[c] + self.uniform(min(CLASSES[c + 1], last + 1) - CLASSES[c])


@cache
def kernel(masses, size, channel):
    """K(x)."""
    positive, per_beam = (CHANNEL_KNOTS, 32) if channel else (PRECODER_KNOTS, 8)
    e = length((per_beam * size - 1) // 2**15)
    n = per_beam * size >> e
    bins, knots = [0] * n, [-knot for knot in positive[::-1]] + [0] + positive
    for mass, (start, end) in zip(masses, pairwise(knots), strict=True):
        for offset in range(start, end):
            bins[(offset >> e) % n] += mass
    even = sum(bins) // 128 + 1
    g = [0, *accumulate(mass * n + even for mass in bins)]
    c = [below * 2**24 // g[n] for below in g]

    def cumulative(x):
        i, part = divmod(x % T * n, T)
        return c[i] + (c[i + 1] - c[i]) * part // T + x // T * 2**24

    return cumulative


class Decoder:
    def __init__(self, payload, tables, sizes, polarisations, layers, objective):
        self.tables, self.sizes, self.sides, self.layers = tables, sizes, polarisations, layers
        self.channel, self.mixed = objective == "channel", objective == "rate" and layers > 1
        self.branches, self.dual = layers * polarisations, polarisations - 1
        self.kind, self.width = layers - 1 + 3 * self.mixed, length(self.branches) - 1
        self.symbols, self.paths, self.used = Symbols(payload, tables["factors"]), [], set()
        self.pairing = self.polarised = self.spare_bits = 0
        if self.channel:
            self.pairing = self.symbols.uniform(1 if layers == 3 else layers)
            self.polarised = self.symbols.uniform(polarisations)
        self.read_list(min(384, len(payload) // 4) if self.channel else 128)
        self.spare = self.symbols.uniform(2**self.spare_bits)

    # The list of paths

    def read_list(self, most):
        symbols, run, peak = self.symbols, 0, 4095 if self.channel else 255
        least = min(7, length(math.prod(self.sizes)) + 2) + 2 * (self.branches - 1) * self.channel
        for k in range(most):
            inside = run > 0
            if not inside:
                limit = peak - (self.channel and k > 1)
                if k and (limit == 0 or symbols.left < least):
                    self.spare_bits = min(symbols.left, 24)
                    return
                if k and not symbols.more():
                    return
                peak, run = symbols.number(self.peak_rows(k), 1, limit), 1
                if self.channel and k:
                    run = symbols.number(self.run_rows(k, peak), 1, most - k)
            path = SimpleNamespace(peak=peak, strength=min(peak, 3) - 1, shift=0)
            self.read_rings(path, k)
            self.read_cells(path, k, run, inside)
            if self.pairing:
                self.read_shift(path, k)
            self.read_phases(path)
            self.paths.append(path)
            run -= 1

    def read_rings(self, path, k):
        path.lead = self.symbols.choice(self.lead_rows(path, k), 0, self.branches - 1)
        path.rings = []
        for b in range(self.branches):
            if b == path.lead:
                path.rings.append(path.peak)
            else:
                rows = self.ring_rows(path, k, b)
                path.rings.append(self.symbols.number(rows, 0, path.peak - (b < path.lead)))

    def read_cells(self, path, k, run, inside):
        a = math.isqrt(4096 * sum(ring**2 for ring in path.rings))
        counts = (a * math.isqrt(6434**2 * (n * n - 1) // 12) + 2**15 >> 16 for n in self.sizes)
        path.cells = [min(max(count, 1), 2**22 if self.channel else 2**15) for count in counts]
        path.cell = self.later_cells(path, k, run, inside) if k else self.first_cells(path)
        path.centre = [cell * T // cells for cell, cells in zip(path.cell, path.cells, strict=True)]
        if not k:
            path.centre[2] = 0

    def read_shift(self, path, k):
        if not k:
            path.shift = self.symbols.uniform(12)
            return
        nearest = min(self.paths, key=lambda other: distance(path, other, 2))
        octave = length(8 * self.sizes[2] * distance(path, nearest, 2) >> 24)
        rows = 953 + min(octave, 7), 961 + path.strength, 964 + self.pairing
        path.shift = (self.symbols.choice(rows, 0, 11) + nearest.shift) % 12

    def read_phases(self, path):
        path.phases = [0] * self.branches
        for b, ring in enumerate(path.rings):
            if ring and (self.channel or b // self.sides in self.used):
                path.phases[b] = self.symbols.uniform(6 * ring)
            elif ring:
                self.used.add(b // self.sides)

    # Coordinates

    def first_cells(self, path):
        direction = [self.symbols.uniform(cells) for cells in path.cells[:2]]
        if not self.channel:
            return [*direction, 0]
        cells = path.cells[2]
        u = max(cells // (2 * self.sizes[2]), 1)
        rows = 967 + length(self.sizes[2]), 981 + path.strength, 984 + self.width
        o = self.symbols.choice(rows, 0, length((cells - 1) // u))
        a, z = 2**o // 2 * u, min(2**o * u, cells)
        return [*direction, (u - a - self.symbols.uniform(z - a)) % cells]

    def later_cells(self, path, k, run, inside):
        terms, weights, cell = [], [], [0, 0, 0]
        for j, other in enumerate(self.paths):
            first, second = (self.tables["weights"][row] for row in self.weight_rows(path, k, j))
            for c in range(len(first)):
                origin = list(other.centre)
                if not self.channel and c >= 3:
                    origin[2] = self.paths[-1].centre[2] if c == 5 else 0
                terms.append((c, origin))
                weights.append(first[c] * second[c])
        for axis in (2, 0, 1) if self.channel else (0, 1, 2):
            if (cells := path.cells[axis]) > 1:
                lowest = 0
                if axis == 2 and inside:
                    lowest = min(-(-self.paths[-1].centre[2] * cells // T), cells - 1)
                draws = run if axis == 2 else 1
                cell[axis], weights = self.read_axis(axis, cells, terms, weights, lowest, draws)
        return cell

    def read_axis(self, axis, cells, terms, weights, lowest, draws):
        excess = max(length(sum(weights)) - 29, 0)
        weights = [(weight >> excess) + 1 for weight in weights]
        size, n = self.sizes[axis], cells - lowest
        kernels = [kernel(tuple(row), size, self.channel) for row in self.tables["kernels"][axis]]

        @cache
        def values(i):
            return [kernels[c]((2 * i - 1) * 2**23 // cells - origin[axis]) for c, origin in terms]

        def masses(start, end):
            triples = zip(weights, values(start), values(end), strict=True)
            return [weight * (high - low) for weight, low, high in triples]

        span = sum(masses(lowest, cells))
        h = max(length(span) - 31, 0)

        def below(s):
            u, whole, z = sum(masses(lowest, lowest + s)) >> h, span >> h, 2**30
            if not self.channel:
                return u
            for _ in range(draws if whole else 0):
                z = z * ((whole - u) * 2**30 // whole) >> 30
            return 2**30 - z + s

        cell = lowest + self.symbols.read(below, n)
        return cell, masses(cell, cell + 1)

    # Rows of the tables

    def budget(self):
        directions = (2 * self.sizes[0] - 1) * (2 * self.sizes[1] - 1)
        r = max(self.symbols.left - length(directions) + 2, 1)
        return min(length(r * r), 24) - 1

    def relation(self, a, b):
        return (a % self.sides != b % self.sides) + 2 * (a // self.sides != b // self.sides)

    def habit(self, k, b):
        h = 4 + sum(8 * other.rings[b] // other.peak for other in self.paths)
        return (2 * h + k + 1) // (2 * k + 2)

    def spread(self, k, axis, f):
        total = sum(distance(other, self.paths[0], axis) for other in self.paths)
        return length(f * self.sizes[axis] * total // k >> 24)

    def peak_rows(self, k):
        stage, before = min(k, 2), class_of(self.paths[-1].peak) if k else 0
        if self.channel:
            first = 24 * stage + self.budget()
            return first, 72 + 18 * (k > 1) + before, 108 + 10 * self.width + length(k)
        third = 88 + 6 * self.kind + 2 * stage + (len(self.used) == self.layers)
        return 20 * stage + min(self.budget(), 19), 60 + 14 * (k > 1) + before, third

    def run_rows(self, k, peak):
        strength = min(peak, 3) - 1
        first = 148 + 24 * strength + self.budget()
        return first, 220 + 10 * class_of(peak) + length(k), 400 + 3 * self.width + strength

    def lead_rows(self, path, k):
        dual, previous = self.dual, self.paths[-1].lead if k else 8
        if self.channel:
            favourite = max(range(self.branches), key=lambda b: self.habit(k, b))
            return (
                412 + 12 * dual + 3 * self.pairing + path.strength,
                436 + 9 * dual + previous,
                454 + 24 * dual + 3 * favourite + (k > 0) + (k > 3),
            )
        path.tied = k > 0 and path.peak == self.paths[-1].peak
        return (
            130 + 18 * dual + 9 * path.tied + previous,
            166 + 35 * dual + 5 * self.kind + len(self.used),
            236 + 16 * dual + 8 * (path.peak == 1) + (self.paths[0].lead if k else 0),
        )

    def ring_rows(self, path, k, b):
        siblings = [ring for other, ring in enumerate(path.rings) if other != path.lead]
        top, related, n = class_of(path.peak), self.relation(b, path.lead), len(siblings)
        if self.channel:
            if paired := b // self.sides & self.pairing:
                known = 18 + class_of(path.rings[b - paired * self.sides])
            else:
                known = class_of((sum(siblings) + n // 2) // n) + 36 * (n > 1) if n else 54
            habit = 1 + self.habit(k, b) if k else 0
            first = 502 + 12 * top + 4 * paired.bit_count() + related
            return first, 718 + 10 * top + habit, 898 + known
        last, sounding = siblings[-1] if n else 0, sum(ring > 0 for ring in siblings)
        return (
            268 + 56 * (k > 0) + 14 * related + top,
            380 + 12 * self.kind + 4 * (k > 0) + 4 * (b // self.sides in self.used) + related,
            464 + 32 * related + 16 * (b < path.lead) + 4 * min(last, 3) + min(sounding, 3),
        )

    def weight_rows(self, path, k, j):
        other = self.paths[j]
        if self.channel:
            spreads = 24 * min(self.spread(k, 2, 2), 9) + 4 * min(self.spread(k, 0, 4), 5)
            likeness = 0 if j == 0 else 1 if other.lead == path.lead else 2
            own = 54 * min(length(path.peak - 1), 5) + 18 * likeness
            return spreads + (k > 1) + (k > 3) + (k > 11), 240 + own + class_of(other.peak)
        old = any(ring and b // self.sides in self.used for b, ring in enumerate(path.rings))
        role, which = path.tied if old else 2, 0 if j == 0 else 1 if j == k - 1 else 2
        first = 12 * role + 3 * self.relation(path.lead, other.lead) + which
        return first, 36 + 14 * path.strength + class_of(other.peak)

    # From paths to the result

    def waves(self):
        """[path, axis] and [path, branch]."""
        cell, cells = (
            np.array([getattr(p, name) for p in self.paths]) for name in ("cell", "cells")
        )
        coordinates = cell / cells - (cell / cells >= 0.5)
        coordinates[1:, 2] += coordinates[0, 2]
        moves = iter([(self.spare >> bit & 1) / 2 - 0.25 for bit in range(self.spare_bits)])
        gains = np.zeros((len(self.paths), self.branches), complex)
        for k, path in reversed(list(enumerate(self.paths))):
            for b, (r, phase) in enumerate(zip(path.rings, path.phases, strict=True)):
                if r:
                    radius = complex(r + next(moves, 0), next(moves, 0))
                    gains[k, b] = radius * cmath.exp(2j * math.pi * phase / (6 * r))
        b = np.arange(self.branches)
        for bit in (1, 2, 4):
            if bit & self.pairing * self.sides + self.polarised:
                gains = (gains[:, b & ~bit] + np.where(b & bit, -1, 1) * gains[:, b | bit]) / 2**0.5
        layer = b // self.sides
        n = [0 * layer, layer % 2, layer // 2, layer][self.pairing]
        shifts = np.outer([path.shift for path in self.paths], n)
        return coordinates, gains * np.exp(2j * np.pi * shifts / 12)

    def result(self):
        """[tone, port, layer]."""
        coordinates, gains = self.waves()
        gains = gains.reshape(-1, self.layers, self.sides)
        columns, rows, tones = self.sizes
        s = abs(gains[0]).max(0).round(6).argmax()
        for layer in range(0 if self.channel else self.layers):
            i, trace = layer // self.sides, np.zeros((1, self.layers, self.sides))
            trace[0, layer, (layer + s) % self.sides] = 0.001
            beside = coordinates[0] + [i % columns / columns, i // columns / rows, 0]
            coordinates, gains = np.vstack([coordinates, beside]), np.vstack([gains, trace])
        x, y, t = (
            np.exp(2j * np.pi * np.outer(cycles, np.arange(n) - (n - 1) / 2))
            for cycles, n in zip(coordinates.T, self.sizes, strict=True)
        )
        w = np.einsum("klp,kx,ky,kt->tpxyl", gains, x, y, t).reshape(tones, -1, self.layers)
        if self.channel:
            return w
        if not self.mixed:
            q, r = np.linalg.qr(w)
            return q * np.sign(r.diagonal(0, 1, 2).real)[:, None]
        layers = np.arange(self.layers)
        u, _, vh = np.linalg.svd(w * (1 - layers / 61), full_matrices=False)
        return u * np.exp(1j * np.angle(vh @ np.exp(1j * layers)))[:, None]
