"""The report's pictures, each as a data URI."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.spectra import stft
from voxveil.audit.report.page import data_uri
from voxveil.audit.statistics import Floats

Point = tuple[float, float, str]  # STOI, the share accepted, a label

_COLOURS = ("#777777", "#0072b2", "#d55e00", "#009e73", "#cc79a7")
_DECIBELS = 80


def _uri(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return data_uri("image/png", picture.getvalue())


def score_distributions(series: Mapping[str, Floats], threshold: float) -> str:
    figure = Figure((9, 2.6), layout="constrained")
    axes = figure.subplots()
    edges = np.histogram_bin_edges(np.concatenate(list(series.values())), 40).tolist()
    for (label, scores), colour in zip(series.items(), _COLOURS, strict=False):
        share = np.full(len(scores), 1 / max(1, len(scores)))
        axes.hist(scores, edges, weights=share, label=label, color=colour, alpha=0.5)
    axes.axvline(threshold, color="black", linestyle="--", label="accepted above this")
    axes.set(xlabel="Score against the real voice", ylabel="Share of trials")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside right center", frameon=False)
    return _uri(figure)


def privacy_against_utility(
    series: Mapping[str, Sequence[Point]], stoi: float, accepted: float
) -> str:
    """The shaded corner is where the limits `stoi` and `accepted` are kept."""
    figure = Figure((9, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.fill_between([stoi, 1], 0, accepted, color="#009e73", alpha=0.15, label="within the gates")
    for (label, points), colour, marker in zip(series.items(), _COLOURS[1:], "oxs^", strict=False):
        across, up = [point[0] for point in points], [point[1] for point in points]
        axes.scatter(across, up, label=label, color=colour, marker=marker, alpha=0.7)
        for x, y, text in points:
            axes.annotate(text, (x, y), xytext=(4, 4), textcoords="offset points", fontsize=8)
    axes.set(
        xlabel="Intelligibility (STOI)", ylabel="Accepted as the real speaker", ylim=(-0.05, 1.1)
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right center", frameon=False)
    return _uri(figure)


def eer_against_seconds(series: Mapping[str, Sequence[tuple[float, float]]], limit: float) -> str:
    figure = Figure((9, 3.2), layout="constrained")
    axes = figure.subplots()
    for label, points in series.items():
        axes.plot(*zip(*points, strict=True), marker="o", label=label)
    axes.axhline(limit, color="black", linestyle="--", label="refused below this")
    axes.set(xlabel="Seconds pooled for each speaker", ylabel="Equal error rate", ylim=(0, 0.6))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right center", frameon=False)
    return _uri(figure)


def waveforms_and_spectrograms(clips: Mapping[str, Waveform]) -> str:
    figure = Figure((9, 3.4), layout="constrained")
    grid = figure.subplots(
        2, len(clips), sharex=True, sharey="row", height_ratios=(1, 2), squeeze=False
    )
    levels = [20 * np.log10(np.abs(stft(clip)) + 1e-6) for clip in clips.values()]
    for (above, below), (title, clip), level in zip(grid.T, clips.items(), levels, strict=True):
        above.plot(np.arange(len(clip)) / SAMPLE_RATE, clip, linewidth=0.3, color=_COLOURS[1])
        above.set_title(title, fontsize=10)
        extent, top = (0, len(clip) / SAMPLE_RATE, 0, SAMPLE_RATE / 2000), levels[0].max()
        below.imshow(
            level,
            "magma",
            aspect="auto",
            origin="lower",
            extent=extent,
            vmin=top - _DECIBELS,
            vmax=top,
        )
        below.set_xlabel("Seconds")
    grid[1, 0].set_ylabel("kHz")
    return _uri(figure)
