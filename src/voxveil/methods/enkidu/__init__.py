"""Enkidu (Feng et al., 2025): one trained spectral patch per speaker, tiled over their speech."""

from voxveil.methods.base import Method
from voxveil.methods.enkidu.pattern import Pattern
from voxveil.methods.enkidu.settings import EnkiduSettings

METHOD = Method(
    version=1,
    settings=EnkiduSettings,
    trainer="voxveil.methods.enkidu.training:train",
    load=Pattern,
    cost=0.001,
    preset_surrogates=1,  # as in the paper
    limits=(
        "Enkidu adds an audible pattern that repeats. Anyone who holds about a minute of one "
        "speaker's released audio can estimate the pattern and subtract it, restoring the voice."
    ),
)
