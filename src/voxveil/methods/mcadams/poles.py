"""Moving the poles of each frame's linear predictor. Numba compiles the loops."""

import numba
import numpy as np
from numpy.typing import NDArray

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import at_level_of
from voxveil.methods.base import Disguise, Equipment, Utterance
from voxveil.methods.mcadams import McAdamsSettings

Reals = NDArray[np.float64]
Roots = NDArray[np.complex128]

_ORDER = 20
_HOP = SAMPLE_RATE // 100
_FRAME = 2 * _HOP
_WINDOW = np.sqrt(np.hanning(_FRAME))
_MOST_ROUNDS = 60
_SETTLED = 1e-10  # a squared step; the error after it is far smaller still
_REAL = 1e-7

_compiled = numba.njit(cache=True, fastmath=True, error_model="numpy")


def load(settings: McAdamsSettings, equipment: Equipment) -> Disguise:
    def disguise(utterance: Utterance, generator: np.random.Generator) -> Waveform:
        coefficient = generator.uniform(settings.min_coefficient, settings.max_coefficient)
        return at_level_of(move_poles(utterance.samples, coefficient), utterance.samples)

    return disguise


def move_poles(samples: Waveform, coefficient: float) -> Waveform:
    padded = np.pad(samples, (_HOP, _FRAME))  # so that two frames cover every sample
    return _move_poles(padded, coefficient)[_HOP:-_FRAME]


@_compiled
def _move_poles(samples: Waveform, coefficient: float) -> Waveform:
    output = np.zeros_like(samples)
    poles = np.full(_ORDER, 0.9 + 0j)
    for start in range(0, len(samples) - _FRAME + 1, _HOP):
        frame = samples[start : start + _FRAME] * _WINDOW
        if frame.any():
            predictor = _burg(frame)
            _settle(poles, predictor)
            _add_filtered(frame, predictor, _with_moved(poles, coefficient), output[start:])
    return output


@_compiled
def _burg(frame: Reals) -> Reals:
    predictor = np.zeros(_ORDER + 1)
    predictor[0] = 1
    forward, backward = frame.copy(), frame.copy()
    for order in range(1, _ORDER + 1):
        ahead, shared, power = forward[order:], 0.0, 1e-30
        for i in range(len(ahead)):
            shared += ahead[i] * backward[i]
            power += ahead[i] ** 2 + backward[i] ** 2
        reflection = -2 * shared / power
        for i in range(len(ahead)):
            ahead[i], backward[i] = (
                ahead[i] + reflection * backward[i],
                backward[i] + reflection * ahead[i],
            )
        for i in range(order // 2 + 1):
            low, high = predictor[i], predictor[order - i]
            predictor[i], predictor[order - i] = low + reflection * high, high + reflection * low
    return predictor


@_compiled
def _settle(roots: Roots, polynomial: Reals) -> None:
    """Aberth's method from the last frame's roots: several times faster than eigenvalues."""
    for i in range(_ORDER):  # apart, and out of their symmetry, or a pair could never turn real
        roots[i] += 0.02 * complex(np.cos(i + 0.5), np.sin(i + 0.5))
    real, imaginary, moving = roots.real.copy(), roots.imag.copy(), np.ones(_ORDER, np.bool_)
    for _ in range(_MOST_ROUNDS):
        for i in range(_ORDER):
            if not moving[i]:
                continue
            root, value, slope, push, lift = roots[i], 1 + 0j, 0j, 0.0, 0.0
            for k in range(1, _ORDER + 1):
                value, slope = value * root + polynomial[k], slope * root + value
            for k in range(_ORDER):
                across, up = root.real - real[k], root.imag - imaginary[k]
                nearness = 1 / (across**2 + up**2 + 1e-300)
                push, lift = push + across * nearness, lift - up * nearness
            below = slope - value * complex(push, lift)
            step = value * below.conjugate() * (1 / (below.real**2 + below.imag**2 + 1e-300))
            roots[i] = root - step
            real[i], imaginary[i] = roots[i].real, roots[i].imag
            moving[i] = step.real**2 + step.imag**2 > _SETTLED
        if not moving.any():
            return


@_compiled
def _with_moved(poles: Roots, coefficient: float) -> Reals:
    """The predictor whose complex poles keep their radius and have their angle to that power."""
    predictor = np.zeros(_ORDER + 3)
    predictor[2] = 1
    for pole in poles:
        if pole.imag < -_REAL:
            continue
        first, second = -pole.real, 0.0
        if pole.imag > _REAL:
            angle = np.arctan2(pole.imag, pole.real) ** coefficient
            first, second = -2 * abs(pole) * np.cos(angle), abs(pole) ** 2
        for i in range(_ORDER + 2, 2, -1):
            predictor[i] += first * predictor[i - 1] + second * predictor[i - 2]
    return predictor[2:]


@_compiled
def _add_filtered(frame: Reals, old: Reals, new: Reals, output: Waveform) -> None:
    """Through the old predictor to the residual, and through the new one back to speech."""
    sound = np.zeros(_FRAME + _ORDER)
    for lag in range(_ORDER + 1):
        later = sound[lag:]
        for i in range(_FRAME):
            later[i] += old[lag] * frame[i]
    for i in range(_FRAME):
        sample, later = sound[i], sound[i:]
        for lag in range(1, _ORDER + 1):
            later[lag] -= new[lag] * sample
        output[i] += sample * _WINDOW[i]
