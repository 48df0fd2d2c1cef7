"""The adaptive UFP: a small secret network per speaker sets a gain for every band and frame."""

from voxveil.methods.adaptive.filtering import AdaptiveFilter
from voxveil.methods.adaptive.settings import AdaptiveSettings
from voxveil.methods.base import Method

METHOD = Method(
    version=1,
    settings=AdaptiveSettings,
    trainer="voxveil.methods.adaptive.training:train",
    load=AdaptiveFilter,
    cost=0.003,
    training_cost=30,
    guided=True,
    limits=(
        "The timbre is changed; the pitch, accent and rhythm are not. A verifier or cloner that is "
        "stronger than those trained against may still find the voice."
    ),
)
