"""Carries the clusters of one donor's blood cells over to another donor, by unbalanced transport.

python examples/transport/cell_labels.py FOLDER

The folder has pbmc_3500_pcs.tsv.gz and pbmc_3500_meta.tsv.gz (Korsunsky et al. 2019). They name no cell
types, so the first donor's labels are its k-means clusters.
"""

from pathlib import Path

import numpy as np
import tyro
from matplotlib.figure import Figure
from scipy.cluster.vq import kmeans2

from jtemporal import ot


def main(folder: tyro.conf.Positional[Path], out: Path = Path("cell_labels.png"), clusters: int = 6) -> None:
    cells = np.loadtxt(folder / "pbmc_3500_pcs.tsv.gz", skiprows=1)
    donors = np.loadtxt(folder / "pbmc_3500_meta.tsv.gz", str, skiprows=1, usecols=0)
    names, counts = np.unique(donors, return_counts=True)
    known, new = (cells[donors == name] for name in names[np.argsort(-counts)[:2]])
    known, new = known - known.mean(0), new - new.mean(0)
    centres, labels = kmeans2(known, clusters, minit="++", seed=0)

    # The donors have different shares of each kind of cell, so the marginals must be free to change.
    plan = ot.unbalanced(ot.Points(new, known)).plan
    votes = np.asarray(plan @ np.eye(clusters)[labels])
    carried, sent = votes.argmax(1), len(new) * votes.sum(1)
    nearest = ((new[:, None] - centres) ** 2).sum(-1).argmin(1)
    print(
        f"share of cells whose label is also that of the nearest cluster: {(carried == nearest).mean():.2f}"
    )

    figure = Figure((8.4, 2.7), layout="constrained")
    _, _, directions = np.linalg.svd(known, full_matrices=False)
    panels = {
        "first donor: clusters": (known, {"c": labels, "cmap": "tab10", "vmax": 9}),
        "second donor: carried over": (new, {"c": carried, "cmap": "tab10", "vmin": 0, "vmax": 9}),
        "second donor: weight sent": (new, {"c": sent, "vmin": 0}),
    }
    for axis, (title, (points, colours)) in zip(
        figure.subplots(1, 3, sharex=True, sharey=True), panels.items(), strict=True
    ):
        drawn = axis.scatter(*(points @ directions[:2].T).T, s=4, linewidths=0, **colours)
        axis.set(title=title, xticks=[], yticks=[])
    figure.colorbar(drawn)
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    tyro.cli(main)
