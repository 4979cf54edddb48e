"""xlsx and Parquet."""

import gzip
import io
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_files.records import BadRow, Row
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError

SHEET = "xl/worksheets/sheet1.xml"
POSTS = [["id", "text"], ["007", "NA"], [8, "hello"]]


def workbook(edit=lambda book: None, **sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(stream)
    return stream.getvalue()


def rewritten(data, change, part=SHEET):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == part else old.read(name))
    return stream.getvalue()


def parquet(columns, **options):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream, **options)
    return stream.getvalue()


WORKBOOK = workbook(posts=POSTS)
PARQUET = parquet({"id": ["007", "8"], "text": ["NA", "hello"]})


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")

    def read(name, data, **options):
        (folder / name).write_bytes(data)
        return list(InputFile(folder / name, **options))

    return read


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.xlsx", WORKBOOK),
        ("really_xlsx.csv", WORKBOOK),
        ("titled.xlsx", workbook(posts=[["Comment"], [], [" Tweet ID", "TWEET"], POSTS[1], [], POSTS[2]])),
        ("offset.xlsx", workbook(posts=[[], *([None, *row] for row in POSTS)])),
        ("notes_first.xlsx", workbook(notes=[["Exported on Monday"]], posts=POSTS, empty=[])),
        ("wrong_size.xlsx", rewritten(WORKBOOK, lambda xml: xml.replace(b"A1:B3", b"A1:A1"))),
        ("float.xlsx", rewritten(WORKBOOK, lambda xml: xml.replace(b"<v>8</v>", b"<v>8.0</v>"))),
        ("a.parquet", PARQUET),
        ("groups.parquet", parquet({"Tweet ID": ["007", "8"], "Tweet": [b"NA", b"hello"]}, row_group_size=1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_way_of_saving_gives_the_same_rows(read, name, data):
    assert [(row.fields["id"], row.fields["text"]) for row in read(name, data)] == [("007", "NA"), ("8", "hello")]


def test_a_sheets_cells_become_the_text_that_was_meant(read):
    def pad(book):
        book["posts"]["A2"].number_format = "000"

    rows = [
        ["id", "text", "created_at", "label"],
        [7, "a_x000D_\nb _xD83C__xDF37_", datetime(2027, 1, 31, 9, 30), True],
        [1.2345678901234568e18, 0.1 + 0.2, date(2027, 2, 1), 1],
    ]
    assert [row.fields for row in read("a.xlsx", workbook(pad, posts=rows))] == [
        {"id": "007", "text": "a\r\nb 🌷", "created_at": "2027-01-31T09:30:00", "label": "TRUE"},
        {"text": "0.3", "created_at": "2027-02-01T00:00:00", "label": "1"},
    ]


def test_a_formula_gives_its_result_or_else_what_was_typed(read):
    data = workbook(posts=[["text"], ["=) nice"], ["=1+1"], ["#N/A"]])
    rows = read("a.xlsx", rewritten(data, lambda xml: xml.replace(b"1+1</f><v />", b"1+1</f><v>2</v>")))
    assert [row.fields["text"] for row in rows[:2]] == ["=) nice", "2"]
    assert (rows[2].line, rows[2].reason) == (4, "the text's cell holds a spreadsheet error")


def test_a_sheet_that_is_not_read_is_named(read, caplog):
    def hide(book):
        book["old"].sheet_state = "hidden"

    assert len(read("a.xlsx", workbook(hide, posts=POSTS, old=POSTS, more=POSTS[1:]))) == 2
    assert "'posts' is read, not 'old', 'more'" in caplog.text


def test_parquet_values_are_as_json_would_give_them(read):
    nanoseconds = int(datetime(2027, 1, 31, 9, tzinfo=UTC).timestamp()) * 10**9 + 1
    columns = {
        "id": pa.array([2**64 - 1], pa.uint64()),
        "text": pa.array([None], pa.string()),
        "created_at": pa.array([nanoseconds], pa.timestamp("ns", "Europe/Rome")),
        "author": [Decimal(10**24)],
        "followers": [float("nan")],
        "user": [{"name": "ana", "tags": ["a"]}],
        "counts": pa.array([[("likes", 2)]], pa.map_(pa.string(), pa.int8())),
    }
    assert read("a.parquet", parquet(columns))[0].fields == {
        "id": 2**64 - 1,
        "text": "",
        "created_at": "2027-01-31T09:00:00+00:00",
        "author": str(10**24),
        "followers": None,
        "user": {"name": "ana", "tags": ["a"]},
        "counts": {"likes": 2},
    }


def test_a_nested_parquet_field_can_be_the_text(read):
    (row,) = read("a.parquet", parquet({"post": [{"body": "hello"}]}), text_column="post.body")
    assert row.fields == {"post": {"body": "hello"}, "text": "hello"}


def test_an_oversize_parquet_row_costs_one_record(read):
    rows = read("a.parquet", parquet({"text": ["a", "b" * 2**20, "c"]}))
    assert [(row.line, type(row)) for row in rows] == [(1, Row), (2, BadRow), (3, Row)]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("two.xlsx", workbook(june=POSTS, july=POSTS), "'june' and 'july' each hold posts"),
        ("headless.xlsx", workbook(posts=POSTS[1:]), "--text-column"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Save it as plain .xlsx"),
        ("really_csv.xlsx", b"id,text\n", "--format"),
        ("a.parquet.gz", gzip.compress(PARQUET), "cannot be compressed"),
        ("cut.parquet", PARQUET[:-9], "damaged"),
        ("headless.parquet", parquet({"said": ["a"]}), "--text-column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(read, name, data, message):
    with pytest.raises(HatesiftError, match=message):
        read(name, data)


@given(st.sampled_from(["parquet", "zip", SHEET, "xl/workbook.xml", "xl/styles.xml"]), st.integers(0), st.binary())
def test_damage_gives_rows_or_one_line(read, part, position, noise):
    def damage(data):
        start = position % len(data)
        return data[:start] + noise + data[start + len(noise) :]

    try:
        if part == "parquet":
            rows = read("a.parquet", damage(PARQUET))
        else:
            rows = read("a.xlsx", damage(WORKBOOK) if part == "zip" else rewritten(WORKBOOK, damage, part))
    except HatesiftError as error:
        rows = str(error).splitlines()
        assert len(rows) == 1
    else:
        assert all(isinstance(row, BadRow) or "text" in row.fields for row in rows)
