"""Public images, scans and cells, from the folders that docs/benchmarks.md lists under $JTEMPORAL_DATA."""

import functools
import gzip
import tarfile

import numpy as np

from jtemporal.data.locations import corpus_file


@functools.cache
def _members(folder: str) -> dict[str, list[str]]:
    with tarfile.open(corpus_file(folder, f"{folder}.tar.xz")) as archive:
        files = ((member.name, archive.extractfile(member)) for member in archive)
        return {name: file.read().decode().splitlines() for name, file in files if file}


def dotmark(side: int) -> dict[str, list[np.ndarray]]:
    """For each class of DOTmark (Schrieber, Schuhmacher and Gottschlich 2017), its images of mass 1."""
    classes: dict[str, list[np.ndarray]] = {}
    for name, lines in sorted(_members("dotmark").items()):
        _, kind, file = name.split("/")
        if file.startswith(f"data{side}_"):
            image = np.loadtxt(lines, delimiter=",")
            classes.setdefault(kind, []).append(image / image.sum())
    return classes


def scans() -> list[np.ndarray]:
    """The vertices of the Stanford bunny and of Nefertiti's bust, each centred and of radius 1."""
    clouds = []
    for _, lines in sorted(_members("meshes").items(), reverse=True):
        points = np.loadtxt([line[2:] for line in lines if line.startswith("v ")])
        points -= points.mean(0)
        clouds.append(points / np.sqrt((points**2).sum(-1).mean()))
    return clouds


def donors() -> list[np.ndarray]:
    """Each donor's blood cells, the most first, in 30 principal components (Korsunsky et al. 2019)."""
    with gzip.open(corpus_file("cells", "pbmc_3500_meta.tsv.gz"), "rt") as file:
        names = np.loadtxt(file, str, delimiter="\t", skiprows=1, usecols=0)
    cells = np.loadtxt(corpus_file("cells", "pbmc_3500_pcs.tsv.gz"), skiprows=1)
    return sorted((cells[names == name] for name in np.unique(names)), key=len, reverse=True)


def snare_seq() -> list[np.ndarray]:
    """The same cells, row for row, measured in two ways (Chen et al. 2019; Demetci et al. 2022)."""
    return [np.load(corpus_file("cells", f"SNAREseq_{kind}_feat.npy")) for kind in ("rna", "atac")]
