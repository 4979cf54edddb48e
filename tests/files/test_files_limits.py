import bz2
import gzip
import io
import lzma
import struct
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hatesift_files.compression import zstd
from hatesift_files.records import BadRow
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError

MIB = 1 << 20
SHEET = "xl/worksheets/sheet1.xml"
# Beyond what the imports take, the reader gets 200 MiB and too little processor time to go through any of the bombs.
CAPPED_READER = """
import importlib, pathlib, resource, sys, psutil
from hatesift_models.errors import HatesiftError
from hatesift_files.rows import InputFile

path = pathlib.Path(sys.argv[1])
if module := {".xlsx": "workbooks", ".parquet": "parquet"}.get(path.suffix):
    importlib.import_module(f"hatesift_files.{module}")
process = psutil.Process()
resource.setrlimit(resource.RLIMIT_AS, (process.memory_info().vms + (200 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(process.cpu_times())) + 10,) * 2)
try:
    print(sum(1 for row in InputFile(path)), "rows")
except HatesiftError as error:
    print(error, type(error.__cause__.__cause__).__name__)
"""


def gzipped(start, filler, mebibytes=4096):
    return gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * mebibytes


def workbook(part, change):
    book, plain, stream = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["text"])
    book.active.append(["hello"])
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as new:
        for name in sorted(old.namelist(), key=part.__eq__):
            new.writestr(name, change(old.read(name)) if name == part else old.read(name))
    return stream.getvalue()


def understated_workbook():
    """The last part's entry claims a tiny size."""
    data = bytearray(workbook("[Content_Types].xml", lambda xml: xml + b" " * 256 * MIB))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 1000)
    return data


def parquet(texts):
    stream = io.BytesIO()
    pq.write_table(pa.table({"text": texts}), stream, compression="zstd")
    return stream.getvalue()


ENTITIES = b'<!DOCTYPE a [<!ENTITY a "aaaa">]>'
WIDE = b'<c r="XFD1"><v>1</v></c></row>' + b"<row/>" * 500_000
FILES = {
    "endless.jsonl.gz": (lambda: gzipped(b'{"text": "', b"a"), "oversize lines"),
    "endless.csv.gz": (lambda: gzipped(b"id,text\n1,", b"a"), "oversize lines"),
    "endless.json.gz": (lambda: gzipped(b'[{"text": "', b"a"), "too large"),
    "oversize.txt.gz": (lambda: gzip.compress(b"a" * 8 * MIB + b"\n") * 512, "oversize lines"),
    "blank.jsonl.gz": (lambda: gzipped(b'{"text": "a"}', b"\n"), "blank space"),
    "blank.csv.gz": (lambda: gzipped(b"id,text\n", b",\r\n"), "blank space"),
    "sparse.txt.gz": (lambda: gzipped(b"a\n", b"a" + b"\n" * 1023), "blank space"),
    "blank.jsonl.zst": (lambda: zstd.compress(b"\n" * MIB) * 4096, "blank space"),
    "blank.jsonl.bz2": (lambda: bz2.compress(b"\n" * MIB) * 4096, "blank space"),
    "endless.txt.xz": (lambda: lzma.compress(b"a" * MIB, preset=0) * 4096, "oversize lines"),
    "deep.json": (lambda: b"[" * 20 * MIB, "too deep"),
    "quotes.csv": (lambda: b"id,text\n" + b'a","\n' * 200_000, "never closed"),
    "bomb.xlsx": (lambda: workbook(SHEET, lambda xml: xml + b" " * 32 * MIB), "as a bomb does"),
    "understated.xlsx": (understated_workbook, "BadZipFile"),
    "entities.xlsx": (lambda: workbook(SHEET, lambda xml: ENTITIES + xml), "BadZipFile"),
    "far.xlsx": (lambda: workbook(SHEET, lambda xml: xml.replace(b'r="2"', b'r="99999999999"')), "1,048,576 rows"),
    "wide.xlsx": (lambda: workbook(SHEET, lambda xml: xml.replace(b"</row>", WIDE, 1)), "as a bomb does"),
    "deep.xlsx": (lambda: workbook("xl/styles.xml", lambda xml: b"<a>" * 500_000), "ParseError"),
    "bomb.parquet": (lambda: parquet(["a" * 32 * MIB]), "as a bomb does"),
    "honest.jsonl.gz": (lambda: gzipped(b"", b'{"text": "' + b"a" * 4083 + b'"}\n', 300), "76800 rows"),
    "wrapped.json.gz": (
        lambda: gzipped(b'{"posts": [', b'{"text": "' + b"a" * 4083 + b'"},', 260) + gzip.compress(b"{}]}"),
        "66561 rows",
    ),
    "honest.json.gz": (
        lambda: gzipped(b"[", b'{"text": "' + b"a" * 4083 + b'"},', 260) + gzip.compress(b"{}]"),
        "66561 rows",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("name", FILES)
def test_a_bomb_is_refused_and_an_honest_file_streams_under_a_memory_cap(tmp_path, name):
    content, outcome = FILES[name]
    (tmp_path / name).write_bytes(content())
    result = subprocess.run([sys.executable, "-c", CAPPED_READER, tmp_path / name], capture_output=True, text=True)
    assert outcome in result.stdout, result.stderr


PIECES = [
    *(piece.encode() for piece in ["text", "id", '"text":', '"a"', "1e999", "\\ud83c", "\ufeff", "é", "sep=;"]),
    *(bytes([byte]) for byte in b'{}[]",;\t|\r\n \0\xff'),
    b"id,text\n",
    b'{"text": "a"}',
    b'{"posts": [',
    b"\x1f\x8b\x08",
]


@settings(max_examples=1000)
@given(
    st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=20).map(b"".join),
    st.sampled_from(["csv", "tsv", "jsonl", "json", "txt"]),
    st.sampled_from([None, None, "cp1252", "utf-16", "shift_jis"]),
    st.sampled_from([None, "id"]),
    st.booleans(),
)
def test_any_bytes_give_rows_or_one_line(tmp_path_factory, data, ending, encoding, text_column, zipped):
    path = tmp_path_factory.getbasetemp() / f"fuzzed.{ending}"
    path.write_bytes(gzip.compress(data) if zipped else data)
    try:
        rows = list(InputFile(path, None, text_column, encoding))
    except HatesiftError as error:
        rows = str(error).splitlines()
        assert len(rows) == 1
    else:
        assert all(isinstance(row, BadRow) or isinstance(row.fields, dict) for row in rows)
        assert [row.line for row in rows] == sorted({row.line for row in rows})
