"""What `score --out` writes, read back."""

import gzip
import json
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

from hatesift_files import writers
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_models.labels import ATTRIBUTES
from hatesift_stream.events.outputs import labeled_event
from hatesift_stream.events.posts import Post
from hatesift_stream.scoring.files import check_name, writing
from tests.scores import rich_score, unscored

TEXTS = ["=1+1", "#N/A", " a\tb\r\nc 🌷 ", "bell \x07 \uffff", "_x0041_", "_x0041\x07", 'say "hi", twice; -1']


def write(path, texts, score=None, extra=None):
    posts = [Post(f"00{n}", text, extra=extra) for n, text in enumerate(texts)]
    with writing(path, ATTRIBUTES, list(extra or ())) as write_batch:
        for post in posts:
            write_batch([(post, labeled_event(post, score or rich_score(threat=0.93), ""))])
    return path


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "xlsx", "XLSX", "parquet"])
def test_a_table_reads_back_with_its_texts_ids_and_attributes(tmp_path, ending):
    rows = [row.fields for row in InputFile(write(tmp_path / f"out.{ending}", TEXTS))]
    assert [(row["id"], row["text"]) for row in rows] == [(f"00{n}", text) for n, text in enumerate(TEXTS)]
    assert {(row["label"], float(row["threat"]), float(row["insult"])) for row in rows} == {("offensive", 0.93, 0.01)}


def test_a_table_says_which_stage_scored_a_post_and_in_which_community(tmp_path):
    post = Post("1", "a", community="kids")
    with writing(tmp_path / "out.csv", ATTRIBUTES, []) as write_batch:
        write_batch([(post, labeled_event(post, rich_score()._replace(members=None), ""))])
    (row,) = InputFile(tmp_path / "out.csv")
    assert (row.fields["stage"], row.fields["community"]) == ("screen", "kids")


def test_a_workbook_has_numbers_and_texts_and_no_formula(tmp_path):
    header, *rows = openpyxl.load_workbook(write(tmp_path / "out.xlsx", TEXTS)).active
    kinds = {(title.value, cell.data_type) for row in rows for title, cell in zip(header, row, strict=True)}
    assert {kind for kind in kinds if kind[0] in ("text", "threat")} == {("text", "s"), ("threat", "n")}


def test_a_workbook_says_what_it_cannot_hold(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writers, "_SHEET_ROWS", 2)
    with pytest.raises(HatesiftError, match="the rest are left out"):
        write(tmp_path / "out.xlsx", ["🌷" * 20_000, "b"])
    assert [row.fields["text"] for row in InputFile(tmp_path / "out.xlsx")] == ["🌷" * 16_383]
    assert "Row 2" in caplog.text


@pytest.mark.parametrize("count", [0, 300])
def test_parquet_has_typed_columns_even_with_no_scores(tmp_path, count):
    table = pq.read_table(write(tmp_path / "out.parquet", [""] * count, unscored("empty")))
    assert (str(table["threat"].type), table["threat"].to_pylist()) == ("double", [None] * count)


def test_a_passed_column_does_not_take_the_place_of_a_score(tmp_path):
    (row,) = pq.read_table(write(tmp_path / "out.parquet", ["a"], extra={"threat": 1, "forum": "f"})).to_pylist()
    assert (row["threat"], row["extra.threat"], row["forum"]) == (0.93, "1", "f")


def test_json_lines_are_packed_when_the_name_says_so(tmp_path):
    event = json.loads(gzip.decompress(write(tmp_path / "out.jsonl.gz", ["a"]).read_bytes()))
    assert event["attributes"]["threat"] == 0.93


@pytest.mark.parametrize("name", ["a.xls", "a.ods", "a.jsonl.zst", "a.parquet.gz"])
def test_a_format_that_is_not_written_is_refused(name):
    with pytest.raises(HatesiftError, match="End the name in"):
        check_name(Path(name))
