"""Three sentences in the files of the English Web Treebank."""

import io
import tarfile

# Each word with its cell in PropBank's column.
SENTENCES = [
    "The/(ARG0* baker/*) sold/(V*) bread/(ARG1*) today/(ARGM-TMP*) ./*",
    "She/(ARG0*) did/* n't/(ARGM-NEG*) open/(V*) the/(ARG1* old/* shop/*) ./*",
    "buy/(V*) a/(ARG1* ticket/*)",
]


def write_ewt(root):
    conllu, skeleton = [], []
    for number, sentence in enumerate(SENTENCES):
        words, cells = zip(*(word.split("/") for word in sentence.split()), strict=True)
        text = " ".join(words).replace(" n't", "n't").replace(" .", ".")
        lemmas = " ".join(words).replace("sold", "sell").split()
        rows = [
            f"{n}\t{word}\t{lemma}\t" + ("VERB\t_\t_\t0" if cell == "(V*)" else "X\t_\t_\t1")
            for n, (word, lemma, cell) in enumerate(zip(words, lemmas, cells, strict=True), 1)
        ]
        conllu.append("\n".join([f"# text = {text}", "1-2\tjoined", *rows]))
        skeleton += [f"a.xml {number} {n} [WORD] X * - - {cell}" for n, cell in enumerate(cells)] + [""]
    conllu.append("# text = Unaligned\n1\tUnaligned\t_\tX\t_\t_\t0")
    archives = {
        "ud": {"sources/a.xml.conllu": "\n\n".join(conllu), "file-lists/files.dev": "web/a.xml.conllu"},
        "propbank": {"web/a.xml.gold_skel": "\n".join(skeleton)}
        | {f"evaluation/ewt.{split}.txt": "web/a.xml" for split in ("train", "dev", "test")},
    }
    (root / "ewt").mkdir()
    for name, files in archives.items():
        write_archive(root / "ewt" / f"{name}_ewt.tar.xz", files)


def write_archive(file, members):
    with tarfile.open(file, "w:xz") as archive:
        for path, content in members.items():
            member = tarfile.TarInfo(path)
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
