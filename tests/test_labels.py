"""The labels as people save them, and the films that they mean."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from cxr_screen.errors import InvalidRequest
from cxr_screen.validation.labels import read_labels
from cxr_screen.validation.matching import match
from cxr_screen.validation.outcomes import Outcome

CLEAN = "file,cardiomegaly,ctr\nMüller.png,1,0.56\nb.png,0,0.485\nc.png,0,\n"
MEANT = [
    ("Müller.png", {"cardiomegaly": 1, "ctr": 0.56}),
    ("b.png", {"cardiomegaly": 0, "ctr": 0.485}),
    ("c.png", {"cardiomegaly": 0}),
]


@pytest.fixture
def labels(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "labels.csv").rows

    return read


def meant(rows):
    return [(row.keys["file"], pytest.approx(row.truths)) for row in rows]


@given(
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    words=st.sampled_from(["1 0", "Yes NO", "TRUE false", "1.0 0.0", "WAHR FALSCH"]),
    header=st.sampled_from(["file/cardiomegaly/ctr", "File Name/CARDIOMEGALY (0-1)/Measured CTR"]),
    title=st.sampled_from(["", "Audit of 2026, second reading\n\n", "Site: North\nReader: 2\n"]),
    percent=st.booleans(),
)
def test_any_way_of_saving_gives_the_same_labels(
    tmp_path_factory, separator, encoding, ending, words, header, title, percent
):
    yes, no = words.split()
    ratios = "56% 48.5%" if percent else "0.56 0.485"
    high, low = (ratios.replace(".", ",") if separator == ";" else ratios).split()
    table = f"{title}{header}\nMüller.png/{yes}/{high}\n//\n\nb.png/{no}/{low}\nc.png/{no}/\n"
    path = tmp_path_factory.mktemp("labels") / "labels.csv"
    path.write_bytes(table.replace("/", separator).replace("\n", ending).encode(encoding))
    assert meant(read_labels(path).rows) == MEANT


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(labels, encoding):
    with pytest.raises(InvalidRequest, match="not UTF-8"):
        labels(CLEAN, encoding)


def test_a_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Read this first"])
    sheet = book.create_sheet("Reads")
    rows = [("Müller.png", True, 0.56), (), ("b.png", 0, 0.485), ("c.png", "no")]
    for row in [(), ("Audit",), ("File", "Cardiomegaly", "CTR"), *rows]:
        sheet.append([None, *row])
    book.save(tmp_path / "labels.xlsx")
    found = read_labels(tmp_path / "labels.xlsx").rows
    assert (meant(found), found[1].place) == (MEANT, "sheet Reads, row 6")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"Title\n\n{CLEAN}d.png,maybe,", "row 7, column `cardiomegaly`: `maybe`"),
        (f"{CLEAN}d.png,-1,", "row 5, column `cardiomegaly`"),
        (f"{CLEAN}d.png,cardiomegaly?,", "row 5, column `cardiomegaly`"),
        (f"{CLEAN}d.png,no cardiomegaly seen,", "row 5, column `cardiomegaly`"),
        (f"{CLEAN}d.png,1,5.2", "row 5, column `ctr`"),
        (f"{CLEAN}d.png,1,0,52", "row 5 has more cells"),
        (f"{CLEAN},1,", "row 5 has a label, but names no film"),
        ("file,covid,COVID-19\na,1,0", "covid has 2 columns"),
        ("id,covid\na,1", "no header with a key"),
        ("file,covid\n", "no labels"),
        ("file,covid\na\0,1\n", "cannot be read"),
    ],
)
def test_what_is_not_understood_is_named(text, message, labels):
    with pytest.raises(InvalidRequest, match=message):
        labels(text)


def test_a_batchs_own_ctr_is_not_taken_for_a_label(labels):
    (row,) = labels("file,ctr,model_version,cardiomegaly\na,0.5,abc,1")
    assert row.truths == {"cardiomegaly": 1}


FILMS = [
    Outcome(file="in/p1/IM1", accession="0012", instance="1.2.1", patient="p1"),
    Outcome(file="in/p1/IM2", accession="0012", patient="p1", error="not_frontal_chest"),
    Outcome(file="in/p2/IM1", accession="A7", instance="1.2.10", patient="p2"),
    Outcome(file="in/p2/a.png"),
    Outcome(file="in/a.png"),
    Outcome(file="in/Zoe\u0308.JPG"),
    Outcome(file="in/007.dcm", accession="same", patient="p3"),
    Outcome(file="in/008.dcm", accession="same", patient="p4"),
]


@pytest.mark.parametrize(
    ("keys", "values", "number"),
    [
        ("file", r"p2\IM1", 2),
        ("file", "a.png", 4),
        ("file", r"D:\export\in\p2\a.png", 3),
        ("file", "zoë", 5),
        ("file", "7", 6),
        ("Accession Number", "12", 0),
        ("SOPInstanceUID", "1.2.10", 2),
        ("file,accession", "IM1,a7", 2),
    ],
)
def test_a_label_finds_its_film(keys, values, number, labels):
    found = match(labels(f"{keys},covid\n{values},1"), FILMS)
    assert [case.film.file for case in found.cases] == [FILMS[number].file]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,covid\nIM1,1", "row 2 fits 2 files"),
        ("accession,covid\nsame,1", "row 2 fits 2 files"),
        ("file,accession,covid\n007.dcm,A7,1", "row 2: its file and accession name different"),
        ("file,covid\na.png,1\nin/a.png,0", "row 2 and row 3 give in/a.png different labels"),
    ],
)
def test_a_doubtful_join_is_refused(text, message, labels):
    with pytest.raises(InvalidRequest, match=message):
        match(labels(text), FILMS)


def test_what_does_not_join_is_listed(labels):
    found = match(labels("accession,covid\n0012,1\n0012,yes\ngone,0"), FILMS[:3])
    assert [label.place for label in found.labels_with_no_film] == ["row 4"]
    assert (len(found.cases), found.films_with_no_label) == (1, [FILMS[2]])
