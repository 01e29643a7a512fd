"""How every figure looks: one set of fonts, and colours that the colour-blind can tell apart."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, MUTED, RULE = "#1f2a24", "#66716a", "#dfe3de"
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31", "#555555")
"""After Okabe and Ito, with brown for their yellow, which is too pale on white."""
YIELD_SCALE, SIGNED_SCALE = "viridis", "RdBu"

_STYLE = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A dollar sign in a user's name is a dollar sign.
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "grid.color": RULE,
    "legend.frameon": False,
    "svg.hashsalt": "yieldcast",
}


@contextmanager
def figure(width: float, height: float) -> Iterator["Figure"]:
    """A figure of that many inches. Draw on it, and render it, inside the block."""
    import matplotlib as mpl  # Pages need only the colours, and start sooner without it.
    from matplotlib.figure import Figure

    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        yield Figure((width, height), layout="constrained")


def render(drawn: "Figure", kind: str = "png", dpi: int = 150) -> bytes:
    buffer = io.BytesIO()
    drawn.savefig(buffer, format=kind, dpi=dpi)
    return buffer.getvalue()
