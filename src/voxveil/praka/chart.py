"""A picture of the words that most users hold sensitive."""

import io
import textwrap
import warnings
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from voxveil.schemas.praka_tables import Estimate

_WORDS_SHOWN = 30


def render_chart(estimates: Sequence[Estimate]) -> bytes:
    """As SVG, whose viewer draws the text, so that any script shows. The highest come first."""
    shown, picture = estimates[:_WORDS_SHOWN], io.BytesIO()
    style = matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((8, 1.2 + 0.24 * len(shown)), layout="constrained")
        axes = figure.subplots()
        margins = [row.upper - row.estimate for row in shown]
        axes.barh(range(len(shown)), [row.estimate for row in shown], xerr=margins, color="#56b4e9")
        axes.set_yticks(range(len(shown)), [textwrap.fill(r.word, 40, max_lines=1) for r in shown])
        axes.set_ylim(len(shown) - 0.4, -0.6)
        axes.set_xlabel(f"Users who hold it sensitive, of {shown[0].reports:,}, with 95% intervals")
        axes.set_title(f"The highest {len(shown)} of {len(estimates):,} words")
        figure.savefig(picture, format="svg")
    return picture.getvalue()
