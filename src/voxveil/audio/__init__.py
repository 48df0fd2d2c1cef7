"""Audio as every stage sees it: mono, float32, 16 kHz, full scale at 1."""

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
MIN_SECONDS = 0.25
MAX_SECONDS = 4 * 3600

Waveform = NDArray[np.float32]
