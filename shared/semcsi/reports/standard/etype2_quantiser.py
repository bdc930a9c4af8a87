"""Compiled loops that round beam and delay coefficients to what an eType II PMI can hold.

Every array's first axis is the candidate, and i runs over the beams of each polarisation in turn.
Each layer's strongest coefficient is taken from those at delay 0, where the standard puts it.
"""

import numpy as np

from semcsi.radio.compiled import entry, inlined, kernel
from semcsi.radio.scalars import TINY, ZERO, power
from semcsi.radio.types import Complex, Index, Real
from semcsi.reports.standard.etype2_codebook import AMPLITUDES, PHASES, REFERENCE_AMPLITUDES
from semcsi.reports.standard.ties import TOLERANCE

NEGLIGIBLE = 1e-9
"""The share of the power at delay 0 by which two delays must differ not to tie."""
CHOSEN, EXCLUDED = -1, -2
"""Marks in a power delay profile."""
INFINITY_BITS = int(np.float32(np.inf).view(np.int32))


@entry
def select_delays(
    coefficients: Complex, reach: int, windows: Index, delays: Index, profile: Real
) -> None:
    """Each layer's M strongest delays, within one window for all layers.

    Args:
        coefficients: [candidate, layer, i, delay].
        reach: the length of the window.
        windows: the result M_initial, [candidate].
        delays: the result n3, [candidate, layer, f].
        profile: float32 [layer, delay] to work in.
    """
    candidates, layers, size, subbands = coefficients.shape
    for candidate in range(candidates):
        for layer in range(layers):
            for delay in range(subbands):
                total = ZERO
                for i in range(size):
                    total += power(coefficients[candidate, layer, i, delay])
                profile[layer, delay] = total
        window = _best_window(profile, reach) if reach < subbands else 0
        windows[candidate] = window
        for layer in range(layers):
            for delay in range(window + reach, window + subbands):
                profile[layer, delay] = EXCLUDED
            _strongest_delays(profile[layer], delays[candidate, layer])


@inlined
def _best_window(profile: Real, reach: int) -> int:
    """The first delay of the window that holds delay 0 and has the most power."""
    best, most = 0, -1.0
    for window in range(0, -reach, -1):
        total = 0.0
        for layer in range(len(profile)):
            for delay in range(window, window + reach):
                total += profile[layer, delay]
        if total * (1 - TOLERANCE) > most:
            best, most = window, total
    return best


@inlined
def _strongest_delays(profile: Real, delays: Index) -> None:
    """Delay 0 and the strongest others, rising."""
    rounding = NEGLIGIBLE * profile[0]
    profile[0] = CHOSEN
    for _ in range(len(delays) - 1):
        best, most = 0, profile[0]
        for delay in range(len(profile)):
            if profile[delay] > most + rounding:
                best, most = delay, profile[delay]
        profile[best] = CHOSEN
    found = 0
    for delay in range(len(profile)):
        if profile[delay] == CHOSEN:
            delays[found] = delay
            found += 1


@entry
def select_coefficients(
    coefficients: Complex,
    delays: Index,
    layer_limit: int,
    total_limit: int,
    strongest: Index,
    kept: Complex,
    powers: Real,
) -> None:
    """On each layer's delays, as many of the strongest coefficients as the limits allow.

    Args:
        strongest: the result i*, [candidate, layer].
        kept: the result [candidate, layer, f, i], with zeros for the others.
        powers: float32 [layer · f · i] to work in.
    """
    candidates, layers, count, size = kept.shape
    each = count * size
    for candidate in range(candidates):
        for layer in range(layers):
            own = powers[layer * each : (layer + 1) * each]
            for f in range(count):
                for i in range(size):
                    value = coefficients[candidate, layer, i, delays[candidate, layer, f]]
                    kept[candidate, layer, f, i] = value
                    own[f * size + i] = power(value)
            best = 0
            for i in range(size):
                if own[i] > own[best]:
                    best = i
            strongest[candidate, layer] = best
            own[best] = np.inf
            _keep_largest(own, layer_limit)
        if layers * layer_limit > total_limit:
            _keep_largest(powers, total_limit)
        for layer in range(layers):
            for f in range(count):
                for i in range(size):
                    if powers[layer * each + f * size + i] == 0:
                        kept[candidate, layer, f, i] = 0


@kernel
def _keep_largest(powers: Real, count: int) -> None:
    """Zero all but the `count` largest. Those that tie for the last place all lose it."""
    if count >= len(powers):
        return
    # Floats that are not negative sort as their bits do, so this bisects on a scale of dB.
    bits = powers.view(np.int32)
    low, high = 0, INFINITY_BITS
    while high - low > 1:
        middle = (low + high) // 2
        above = 0
        for place in range(len(bits)):
            above += bits[place] >= np.int32(middle)
        if above <= count:
            high = middle
        if above >= count:
            low = middle
    for place in range(len(bits)):
        bits[place] *= bits[place] >= high


@entry
def quantise(
    kept: Complex,
    strongest: Index,
    bitmap: bool,
    references: Index,
    amplitudes: Index,
    phases: Index,
) -> None:
    """Divide each layer by its strongest coefficient, then round amplitudes in dB, and phases.

    Args:
        kept: [candidate, layer, f, i]. It becomes what the gNB reads; an empty layer stays empty.
        bitmap: whether a coefficient may be zero.
        references: the result k⁽¹⁾, [candidate, layer, polarisation].
        amplitudes, phases: the results k⁽²⁾ and c, shaped as `kept`.
    """
    candidates, layers, count, size = kept.shape
    polarisations = references.shape[2]
    beams = size // polarisations
    for candidate in range(candidates):
        for layer in range(layers):
            values = kept[candidate, layer]
            divisor = values[0, strongest[candidate, layer]]
            inverse = divisor.conjugate() * (1 / (power(divisor) + TINY))
            for polarisation in range(polarisations):
                own = range(polarisation * beams, (polarisation + 1) * beams)
                peak = 0.0
                for f in range(count):
                    for i in own:
                        values[f, i] *= inverse
                        peak = max(peak, power(values[f, i]))
                level = max(1, _nearest(peak, REFERENCE_AMPLITUDES))
                references[candidate, layer, polarisation] = level
                for f in range(count):
                    for i in own:
                        value, amplitude, phase = _round(values[f, i], level, bitmap)
                        values[f, i] = value
                        amplitudes[candidate, layer, f, i] = amplitude
                        phases[candidate, layer, f, i] = phase


@inlined
def _round(value: complex, level: int, bitmap: bool) -> tuple[complex, int, int]:
    """What the gNB reads, with its k⁽²⁾ and c, for a coefficient whose k⁽¹⁾ is `level`."""
    reference = REFERENCE_AMPLITUDES[level]
    relative = power(value) / (reference * reference)
    if bitmap and 4 * relative <= AMPLITUDES[0] * AMPLITUDES[0]:  # nearer to zero than to that
        return 0j, 0, 0
    amplitude = _nearest(relative, AMPLITUDES)
    turns = np.arctan2(value.imag, value.real) / (2 * np.pi)
    phase = round(turns * len(PHASES)) % len(PHASES)
    return reference * AMPLITUDES[amplitude] * PHASES[phase], amplitude, phase


@kernel
def _nearest(squared: float, levels: Real) -> int:
    """The index of the nearest in dB of `levels`, which rise to 1 in equal steps."""
    top = len(levels) - 1
    below: int = round(np.log(squared + TINY) / (2 * np.log(levels[top - 1])))
    return min(max(top - below, 0), top)
