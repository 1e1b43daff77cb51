"""Taxa are called by their taxonomy."""

import json

import pandas as pd
import pytest

import proxmap as pm

TAXA = {
    "4f2a9c1e" + "0" * 24: "k__Bacteria; p__Bacteroidetes; g__Bacteroides; s__fragilis",
    "77b0d3aa" + "0" * 24: "d__Bacteria; f__Lachnospiraceae; g__uncultured; s__",
    "OTU_3": "Bacteria(100);Firmicutes(97);Firmicutes_unclassified(97);",
    "e" * 32: "",
}
NAMES = ["Bacteroides fragilis (4f2a9c1e)", "Lachnospiraceae (77b0d3aa)", "Firmicutes (OTU_3)"]
NAMES += ["Unassigned (eeeeeeee)"]
COUNTS = [[5, 0, 2], [1, 9, 4], [0, 3, 17], [8, 1, 0]]
TABLE = pd.DataFrame(COUNTS, index=pd.Index(TAXA, name="#OTU ID"), columns=["a", "b", "c"])


def test_an_otu_table(tmp_path):
    TABLE.assign(taxonomy=TAXA.values()).to_csv(tmp_path / "otus.tsv", sep="\t")
    table = pm.read(tmp_path / "otus.tsv", transpose=True)
    assert (table.columns, table.values.T.tolist()) == (NAMES, COUNTS)
    assert pm.read(tmp_path / "otus.tsv", transpose=True, exclude="taxonomy").columns == list(TAXA)


def test_a_column_for_each_rank(tmp_path):
    ranks = {"Genus": ["Bacteroides", "NA", "Blautia", ""], "Phylum": ["Bacteroidota", *"FFF"]}
    TABLE.assign(**ranks).to_csv(tmp_path / "otus.csv")
    expected = ["Bacteroides (4f2a9c1e)", "F (77b0d3aa)", "Blautia (OTU_3)", "F (eeeeeeee)"]
    assert pm.read(tmp_path / "otus.csv", transpose=True).columns == expected


def test_biom_metadata(tmp_path):
    pytest.importorskip("biom")
    record = {
        "rows": [{"id": code, "metadata": {"taxonomy": x.split(";")}} for code, x in TAXA.items()],
        "columns": [{"id": name, "metadata": None} for name in "abc"],
        "format": "Biological Observation Matrix 1.0.0",
        "matrix_type": "dense",
        "matrix_element_type": "int",
        "shape": [4, 3],
        "data": COUNTS,
    }
    (tmp_path / "otus.biom").write_text(json.dumps(record))
    assert pm.read(tmp_path / "otus.biom").columns == NAMES
