"""Lets one image flow into another along the exact plan. Without files, a ring becomes three squares.

python examples/transport/image_flow.py [--source FILE] [--target FILE]
"""

from pathlib import Path

import numpy as np
import tyro
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import gaussian_filter

from jtemporal import ot


def drawn(side: int) -> tuple[np.ndarray, np.ndarray]:
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    centres = (-0.5, 0.0), (0.45, -0.5), (0.45, 0.5)
    squares = sum(np.maximum(abs(down - i), abs(across - j)) < 0.3 for i, j in centres)
    return abs(np.hypot(down, across) - 0.7) < 0.15, squares


def read(file: Path, side: int) -> np.ndarray:
    """Ink is mass."""
    return 255 - np.asarray(Image.open(file).convert("L").resize((side, side)))


def main(
    source: Path | None = None,
    target: Path | None = None,
    side: int = 160,
    out: Path = Path("image_flow.png"),
) -> None:
    images = (
        read(file, side) if file else own for file, own in zip((source, target), drawn(side), strict=True)
    )
    a, b = (image / image.sum() for image in images)

    solution = ot.exact(ot.Grid([np.arange(side)] * 2), a, b, progress=True)
    print(f"Wasserstein distance: {solution.cost**0.5 / side:.3f} of the image's width")

    # Each entry of the plan carries its mass along a straight line.
    plan, figure = solution.plan, Figure((7.5, 1.35), layout="constrained")
    start, end = (np.stack(np.divmod(np.asarray(bins), side), -1) for bins in (plan.sources, plan.targets))
    for axis, time in zip(figure.subplots(1, 6), np.linspace(0, 1, 6), strict=True):
        places = (1 - time) * start + time * end
        frame, _ = np.histogramdd(places, [np.arange(side + 1) - 0.5] * 2, weights=np.asarray(plan.masses))
        axis.imshow(gaussian_filter(frame, 1.6), cmap="Blues", vmin=0, vmax=1.3 * max(a.max(), b.max()))
        axis.set(xticks=[], yticks=[])
    figure.savefig(out, dpi=100)


if __name__ == "__main__":
    tyro.cli(main)
