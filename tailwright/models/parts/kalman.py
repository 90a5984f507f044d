"""A Kalman filter for decaying Gaussian states read one value at a time, with its gradient.

Reading i is loadings[channel[i]] · state + an error of the given variance. Before it, state j is multiplied by
decay[block[j], i] and gets enough new noise to keep the states' covariance equal to `correlation`.

A censored reading adds the probability of lying beyond its limit. Its value is then placed beyond the limit, at the
quantile of its own prediction that a standard normal `depth` gives (the Geweke–Hajivassiliou–Keane construction).
Depths are therefore nearly independent of the parameters, which the values themselves would not be.
"""

from math import erfc, exp, log, sqrt
from typing import NamedTuple

import numba
import numpy as np

from tailwright.inference.internals.compiling import cached_njit

Array = np.ndarray
Blocks = tuple[int, ...]

LOG_ROOT_2PI = 0.9189385332046728
FAR = -25.0  # below this the normal CDF is taken from its asymptote
# The tape is what the forward pass keeps for the gradient.
# A row of it holds these, and then the gain, and the mean and covariance before the decay.
PREDICTION, VARIANCE, ERROR, MARGIN, BY_MARGIN, BY_DEPTH, HAZARD, STATES = range(8)

# No fast maths: copies of a kernel would then round differently, and a first run differ from later ones.
kernel = cached_njit(nogil=True, error_model="numpy", fastmath=False)
step = numba.njit(inline="always", error_model="numpy")


class StateSpace(NamedTuple):
    """A model and its readings: arrays for the functions here, or tensors for `kalman_op.log_likelihood`."""

    value: Array  # of each reading or, if it is censored, of its limit
    noise: Array  # each reading's error variance
    decay: Array  # block, reading
    loadings: Array  # channel, state
    correlation: Array  # state, state
    depth: Array  # of each censored reading
    channel: Array  # of each reading
    censor: Array  # −1 below a limit, 1 above one, else 0
    block: Blocks  # of each state


@step
def cdf(x: float) -> float:
    return 0.5 * erfc(-0.7071067811865476 * x)


@step
def pdf(x: float) -> float:
    return exp(-0.5 * x * x - LOG_ROOT_2PI)


@step
def _tails(x: float) -> tuple[float, float]:
    small = cdf(-abs(x))
    return (small, 1 - small) if x < 0 else (1 - small, small)


@step
def _lower_quantile(p: float) -> tuple[float, float]:
    """For p ≤ 1/2, with the density there: Hastings's approximation, refined by a third-order step."""
    t = sqrt(-2 * log(p))
    q = (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t
    density = pdf(q)
    newton = (p - cdf(q)) / density
    change = newton * (1 + newton * (q / 2 + newton * (2 * q * q + 1) / 6))
    shift = -change * (q + change / 2)
    return q + change, density * (1 + shift * (1 + shift / 2))


@kernel
def truncate(margin: float, depth: float) -> tuple[float, float, float, float, float]:
    """log Φ(margin) and q = Φ⁻¹(Φ(depth) Φ(margin)); then q's two derivatives and the first one's."""
    share, rest = _tails(depth)
    if margin < FAR:
        hazard = -margin - 1 / margin
        gap = log(share) / hazard
        by_margin = 1 + gap * (1 - margin**-2) / hazard
        log_chance = -0.5 * margin**2 - log(hazard) - LOG_ROOT_2PI
        return log_chance, margin + gap, by_margin, pdf(depth) / share / hazard, hazard
    chance, miss = _tails(margin)
    below = share * chance
    q, density = _lower_quantile(min(below, rest + share * miss))
    edge = pdf(margin)
    return (
        log(chance),
        q if below < 0.5 else -q,
        share * edge / density,
        chance * pdf(depth) / density,
        edge / chance,
    )


@step
def observe(
    error: float, variance: float, censor: int, depth: float
) -> tuple[float, float, float, float, float, float]:
    """The log likelihood of a reading that is `error` from its normal prediction, and the error to update with.

    The rest, for a censored reading, are the tape's MARGIN, BY_MARGIN, BY_DEPTH and HAZARD.
    """
    if not censor:
        return -(0.5 * (log(variance) + error * error / variance) + LOG_ROOT_2PI), error, 0.0, 0.0, 0.0, 0.0
    scale = -censor * sqrt(variance)
    term, q, by_margin, by_depth, hazard = truncate(error / scale, depth)
    return term, q * scale, error / scale, by_margin, by_depth, hazard


@step
def predict(
    mean: Array,
    excess: Array,
    gain: Array,
    decay: Array,
    i: int,
    loadings: Array,
    c: int,
    correlation: Array,
    block: Blocks,
) -> tuple[float, float]:
    """Decay the states to reading i, and give its signal's mean and variance. `excess` is covariance − correlation."""
    prediction = variance = 0.0
    for j in range(len(block)):
        mean[j] *= decay[block[j], i]
        total = 0.0
        for k in range(len(block)):
            excess[j, k] *= decay[block[j], i] * decay[block[k], i]
            total += (excess[j, k] + correlation[j, k]) * loadings[c, k]
        gain[j] = total
        prediction += loadings[c, j] * mean[j]
        variance += loadings[c, j] * total
    return prediction, variance


@step
def update(mean: Array, excess: Array, gain: Array, error: float, variance: float, block: Blocks) -> None:
    precision = 1 / variance
    for j in range(len(block)):
        mean[j] += gain[j] * (error * precision)
        for k in range(len(block)):
            excess[j, k] -= gain[j] * gain[k] * precision


@step
def tape_width(states: int) -> int:
    return STATES + states * (states + 2)


@kernel
def forward(space: StateSpace) -> tuple[float, Array]:
    """The log likelihood, and the tape that `backward` reads."""
    value, noise, decay, loadings, correlation, depth, channel, censor, block = space
    size = len(block)  # a tuple's length is known to the compiler, which unrolls the loops
    tape = np.empty((len(value), tape_width(size)))
    mean, excess, gain = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    total, censored = 0.0, 0
    for i in range(len(value)):
        for j in range(size):
            tape[i, STATES + size + j] = mean[j]
            for k in range(size):
                tape[i, STATES + size * (j + 2) + k] = excess[j, k]
        prediction, variance = predict(mean, excess, gain, decay, i, loadings, channel[i], correlation, block)
        variance += noise[i]
        term, error, tape[i, MARGIN], tape[i, BY_MARGIN], tape[i, BY_DEPTH], tape[i, HAZARD] = observe(
            value[i] - prediction, variance, censor[i], depth[censored] if censor[i] else 0.0
        )
        total, censored = total + term, censored + (censor[i] != 0)
        tape[i, PREDICTION], tape[i, VARIANCE], tape[i, ERROR] = prediction, variance, error
        for j in range(size):
            tape[i, STATES + j] = gain[j]
        update(mean, excess, gain, error, variance, block)
    return total, tape


@kernel
def backward(space: StateSpace, tape: Array) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The log likelihood's derivatives by the first six fields of `space`."""
    _, _, decay, loadings, correlation, _, channel, censor, block = space
    size, count, censored = len(block), len(tape), np.count_nonzero(censor)
    d_value, d_noise, d_depth = np.empty(count), np.empty(count), np.empty(censored)
    d_decay, d_loadings = np.zeros(decay.shape), np.zeros(loadings.shape)
    d_correlation = np.zeros((size, size))
    d_mean, d_excess, d_gain = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    for i in range(count - 1, -1, -1):
        c, precision, error = channel[i], 1 / tape[i, VARIANCE], tape[i, ERROR]
        d_error = d_variance = 0.0
        for j in range(size):
            pulled = 0.0
            for k in range(size):
                pulled += d_excess[j, k] * tape[i, STATES + k]
            d_gain[j] = (d_mean[j] * error - 2 * pulled) * precision
            d_error += d_mean[j] * tape[i, STATES + j] * precision
            d_variance += (pulled - d_mean[j] * error) * tape[i, STATES + j] * precision**2
        if censor[i]:
            censored -= 1
            scale = -censor[i] * sqrt(tape[i, VARIANCE])
            d_margin = tape[i, HAZARD] + d_error * scale * tape[i, BY_MARGIN]
            d_depth[censored] = d_error * scale * tape[i, BY_DEPTH]
            d_variance += 0.5 * (d_error * error - d_margin * tape[i, MARGIN]) * precision
            d_error = d_margin / scale
        else:
            d_error -= error * precision
            d_variance += 0.5 * (error * error * precision - 1) * precision
        d_value[i], d_noise[i] = d_error, d_variance
        for j in range(size):
            d_gain[j] += d_variance * loadings[c, j]
        for j in range(size):
            own, before = decay[block[j], i], tape[i, STATES + size + j]
            d_loading = d_variance * tape[i, STATES + j] - d_error * own * before
            d_mean[j] -= d_error * loadings[c, j]
            d_own = d_mean[j] * before
            d_mean[j] *= own
            for k in range(size):
                other = decay[block[k], i]
                carried = tape[i, STATES + size * (j + 2) + k] * other
                d_loading += (carried * own + correlation[j, k]) * d_gain[k]
                direct = 0.5 * (d_gain[j] * loadings[c, k] + d_gain[k] * loadings[c, j])
                d_correlation[j, k] += direct
                d_own += 2 * (d_excess[j, k] + direct) * carried
                d_excess[j, k] = (d_excess[j, k] + direct) * own * other
            d_loadings[c, j] += d_loading
            d_decay[block[j], i] += d_own
    return d_value, d_noise, d_decay, d_loadings, d_correlation, d_depth


@kernel
def forward_many(spaces: StateSpace) -> Array:
    """The log likelihoods along a first axis, whose length is one in fields that do not vary."""
    value, noise, decay, loadings, correlation, depth, channel, censor, block = spaces
    totals = np.empty(max(len(value), len(noise), len(decay), len(loadings), len(correlation), len(depth)))
    for p in range(len(totals)):
        errors = value[p % len(value)], noise[p % len(noise)]
        states = decay[p % len(decay)], loadings[p % len(loadings)], correlation[p % len(correlation)]
        totals[p] = forward(
            StateSpace(*errors, *states, depth[p % len(depth)], channel[0], censor[0], block)
        )[0]
    return totals


def completed(space: StateSpace) -> StateSpace:
    """With each censored reading replaced by the value that its depth gives."""
    tape = forward(space)[1]
    value = tape[:, PREDICTION] + tape[:, ERROR]
    return space._replace(value=value, depth=np.zeros(0), censor=np.zeros_like(space.censor))


def given_the_others(space: StateSpace) -> tuple[Array, Array]:
    """The mean and variance of each reading's signal, if none is censored. The gradient holds both."""
    by_value, by_noise, *_ = backward(space, forward(space)[1])
    variance = 1 / (by_value**2 - 2 * by_noise)
    return space.value + by_value * variance, np.maximum(variance - space.noise, 0)
