import csv
import io
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hatesift_files.rows import InputFile
from hatesift_files.spreadsheet import TableWriter

TEXTS = st.text(st.sampled_from("=+-@＝＠'\";,| \t\r\n\xa0\ufeff\0a1") | st.characters(codec="utf-8"), max_size=12)


def written(columns, rows):
    stream = io.BytesIO()
    TableWriter(stream, columns).write(rows)
    return stream.getvalue()


def test_a_table_is_utf_8_with_a_mark_and_keeps_numbers():
    table = written(["id", "text", "score", "reason"], [("007", "=1+1 é", -0.5, None)])
    assert table == 'id,text,score,"reason"\r\n"007","\'=1+1 é",-0.5,""\r\n'.encode("utf-8-sig")


@given(st.lists(st.tuples(TEXTS, TEXTS), max_size=4), st.sampled_from(",;\t"))
@example([("1", 'fine;"=1\n @2')], ";")
def test_no_text_becomes_a_formula_whatever_the_separator(rows, separator):
    table = io.StringIO(written(["id", "text"], rows).decode("utf-8-sig"), newline="")
    for row in csv.reader(table, delimiter=separator):
        for cell in row:
            assert not unicodedata.normalize("NFKC", cell).lstrip(" ").startswith(tuple("=+-@"))
            assert separator != "," or not cell.lstrip().startswith(tuple("=+-@"))
            assert separator != "," or not cell.startswith(("\t", "\r"))


@given(st.lists(st.tuples(TEXTS.filter(str.strip), TEXTS), max_size=4))
@example([("id", "text"), ("1.23E+18", "'=1"), ("-5", "\n" * 100_000)])
def test_a_written_table_reads_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "own.csv"
    path.write_bytes(written(["id", "text"], rows))
    assert [(row.fields["id"], row.fields["text"]) for row in InputFile(path)] == rows


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_the_apostrophes_of_other_tables_stay(tmp_path, quoting):
    texts = ["'tis so", "'@ana hello' she wrote", "'=1"]
    with (tmp_path / "a.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=quoting).writerows([("id", "text"), *enumerate(texts)])
    assert [row.fields["text"] for row in InputFile(tmp_path / "a.csv")] == texts
