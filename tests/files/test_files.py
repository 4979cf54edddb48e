import bz2
import csv
import gzip
import io
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_files.compression import zstd
from hatesift_files.records import MAX_RECORD_BYTES, BadRow, Row, read_count
from hatesift_files.rows import Format, InputFile
from hatesift_models.errors import HatesiftError

EXPECTED = [("007", "NA"), ("8", 'one, "two"; é')]
LINES = "".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in EXPECTED).encode()
TABLE = 'id,text\n007,NA\n8,"one, ""two""; é"\n'.encode()


def read(folder, name, data, **options):
    (folder / name).write_bytes(data)
    return list(InputFile(folder / name, **options))


def with_long_window(data):
    """As `zstd --long=31` packs a pipe. The frame's sixth byte states the window, here 2 GiB."""
    packer = zstd.ZstdCompressor()
    frame = packer.compress(data) + packer.flush()
    return frame[:5] + bytes([(31 - 10) << 3]) + frame[6:]


def outline(rows):
    return [(row.line, row.fields["text"] if isinstance(row, Row) else None) for row in rows]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", LINES),
        ("a.json", LINES),
        ("a.NDJSON", b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n")),
        ("a.jsonl.gz", gzip.compress(LINES)),
        (
            "a.json",
            json.dumps([{"id": id, "text": text} for id, text in EXPECTED], indent=2, ensure_ascii=False).encode(),
        ),
        ("a.jsonl.bz2", bz2.compress(LINES)),
        ("a.jsonl.xz", lzma.compress(LINES)),
        ("a.csv.zst", zstd.compress(TABLE[:9]) + zstd.compress(TABLE[9:])),
        ("RC_2026-12.zst", with_long_window(LINES)),
        ("a.csv", TABLE),
        ("a.csv", TABLE.replace(b"\n", b"\r")),
        ("a.csv.gz", gzip.compress(TABLE)),
        ("a.csv", b"\xef\xbb\xbf" + TABLE.replace(b"\n", b"\r\n")),
        ("a.csv", 'Export of posts;\n;\n Tweet ID ;TWEET\n007;NA\n;\n\n8;"one, ""two""; é"'.encode()),
        ("a.csv", b"sep=,\n" + TABLE.replace(b"\n", b",,\n")),
        ("a.csv", 'sep=;\nid;text\n007;NA\n8;"one, ""two""; é"'.encode()),
        ("a.csv", 'Comment\n\nid;text\n007;NA\n8;"one, ""two""; é"'.encode()),
        ("a.csv", 'id,"Seen\non",text\n007,,NA\n8,,"one, ""two""; é"'.encode()),
        ("a.csv", 'id,text\n007,NA\n\ufeffid,text\n8,"one, ""two""; é"'.encode()),
        ("a.csv", gzip.compress(TABLE)),
        ("a.csv.gz", TABLE),
        ("a.jsonl", gzip.compress(LINES[:9]) + gzip.compress(LINES[9:])),
        ("a.jsonl", LINES.replace(b'"text"', b'"Text"').replace(b'"id"', b'"ID"')),
        ("a.jsonl", LINES.replace(b'"text"', b'"tweet"').replace(b'"id"', b'"Tweet ID"')),
        ("a.jsonl", json.dumps([{"id": id, "text": text} for id, text in EXPECTED], indent=2).encode()),
        ("a.json", "\n".join(json.dumps({"id": id, "text": text}, indent=2) for id, text in EXPECTED).encode()),
        ("a.tsv", 'id\tcomment\n007\tNA\n8\tone, "two"; é\n'.encode()),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name, data):
    assert [(row.fields["id"], row.fields["text"]) for row in read(tmp_path, name, data)] == EXPECTED


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"text":', "broken JSON"),
        (b'{"text": "\xff"}', "not UTF-8"),
        (b"[1]", "not a JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"text": "' + b"a" * 3 * MAX_RECORD_BYTES + b'"}', "larger than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_costs_one_record(tmp_path, bad, reason):
    rows = read(tmp_path, "a.jsonl", b'{"text": "a"}\n' + bad + b'\n{"text": "b"}')
    assert outline(rows) == [(1, "a"), (2, None), (3, "b")]
    assert reason in rows[1].reason


@pytest.mark.parametrize("bad", [b'2,"never closed', b"2,too,many", b"2,cut, short,", b"2"])
def test_a_bad_table_row_costs_one_record(tmp_path, bad):
    rows = read(tmp_path, "a.csv", b'id,text\n1,"a\nb"\n' + bad + b'\n3,c\n4,"d"\n')
    assert outline(rows) == [(2, "a\nb"), (4, None), (5, "c"), (6, "d")]


def test_a_bad_array_item_costs_one_record(tmp_path):
    rows = read(tmp_path, "a.json", b'[{"text": "a"}, {"text": "\xff"}, 3, {"text": "b"}]')
    assert outline(rows) == [(1, "a"), (2, None), (3, None), (4, "b")]


def test_quotes_in_an_unquoted_tsv_do_not_swallow_rows(tmp_path):
    rows = read(tmp_path, "a.tsv", b'id\ttext\n1\t"open\n2\tplain\n\n3\tclose"\n4\t"so" he said\n')
    assert [row.fields["text"] for row in rows] == ['"open', "plain", 'close"', '"so" he said']


def test_commas_stay_in_a_table_with_one_column(tmp_path):
    assert outline(read(tmp_path, "a.csv", b'text\nwell, hello\n"a, b"\n')) == [(2, "well, hello"), (3, "a, b")]


def test_only_real_line_ends_divide_a_text_file(tmp_path):
    assert outline(read(tmp_path, "a.txt", "a\u2028b\x0cc\r\n\r{d\n".encode())) == [(1, "a\u2028b\x0cc"), (3, "{d")]


def test_a_lone_surrogate_is_repaired_and_a_pair_kept(tmp_path):
    (row,) = read(tmp_path, "a.jsonl", rb'{"text": "\ud83c\udf37 see you soon \ud83c"}')
    assert row.fields["text"] == "🌷 see you soon \ufffd"


def test_the_text_column_can_be_named(tmp_path):
    assert outline(read(tmp_path, "a.csv", b"text,Said Aloud\nx,y\n", text_column="said aloud")) == [(2, "y")]
    assert outline(read(tmp_path, "a.jsonl", b'{"said": "y"}', text_column="said")) == [(1, "y")]
    assert outline(read(tmp_path, "a.jsonl", b'{"text": "x"}\n{"Said": "y"}', text_column="said")) == [
        (1, None),
        (2, "y"),
    ]


def test_a_comment_keeps_its_own_id_not_its_parents(tmp_path):
    assert read(tmp_path, "a.csv", b"post_id,comment_id,body\n1,2,x\n")[0].fields["id"] == "2"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"a,b\n1,2\n", "--text-column"),
        ("a.csv", b"id,type,caption\n1,post,hello\n", "--text-column"),
        ("a.csv", b"post,comment\n1,2\n", "post and comment could each"),
        ("a.csv", b"id,text,Text\n1,a,b\n", "text_1 and text_2 could each"),
        ("a.csv", b"id,text,ID\n1,a,2\n", "several columns are called id"),
        ("a.txt", b"id\ttext\n1\thello\n", "--format"),
        ("a.txt", LINES, "--format"),
        ("a.json", b'[{"text": "a"}', "array is broken"),
        ("a.json", b'[{"text": "a"}, {"text"', "array is broken"),
        ("a.jsonl.gz", gzip.compress(LINES)[:-12], "Cannot read"),
        ("a.jsonl.zst", zstd.compress(LINES)[:-9], "Cannot read"),
        ("a.jsonl.zst", zstd.compress(LINES)[:4] + b"\xff" * 40, "Cannot read"),
        ("a.jsonl.xz", lzma.compress(LINES)[:20] + b"damage" * 9, "Cannot read"),
        ("a.jsonl.bz2", bz2.compress(LINES)[:20] + b"damage" * 9, "Cannot read"),
        ("a.csv", b"Report\nid;said\n1;a, b, c\n2;d\n", "The columns are id, said"),
        ("a.dat", LINES, "--format"),
    ],
)
def test_an_unreadable_file_names_the_cause(tmp_path, name, data, message):
    with pytest.raises(HatesiftError, match=message):
        read(tmp_path, name, data)


@given(
    st.lists(st.text(st.sampled_from('ab ,;"\n|é'), min_size=1).map(lambda text: f"x{text}"), max_size=8),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, texts, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    rows = read(tmp_path_factory.getbasetemp(), "written.csv", table.getvalue().encode())
    assert [row.fields["text"] for row in rows] == texts


@given(st.lists(st.sampled_from([b'"', b",", b"\n", b"\r", b"a", b"\x00", b"\t"])).map(b"".join))
def test_no_text_of_a_damaged_table_vanishes(tmp_path_factory, body):
    rows = read(tmp_path_factory.getbasetemp(), "damaged.csv", b"id,text\n" + body)
    assert all(isinstance(row, Row | BadRow) for row in rows)
    assert sum(row.raw.count(b"a") for row in rows) == body.count(b"a")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,text\r\n1,café\r\n2,“naïve”\r\n"),
        ("a.txt", "café\r\n“naïve”"),
        ("a.jsonl", '{"text": "café"}\r\n{"text": "“naïve”"}\r\n'),
        ("a.json", '[{"text": "café"}, {"text": "“naïve”"}]'),
    ],
)
def test_another_encoding_is_read_only_when_named(tmp_path, name, content, encoding):
    data = content.encode(encoding)
    for packed in (data, gzip.compress(data)):
        assert [row.fields["text"] for row in read(tmp_path, name, packed, encoding=encoding)] == ["café", "“naïve”"]
    if encoding == "cp1252":
        assert ["--encoding" in row.reason for row in read(tmp_path, name, data)] == [True, True]
    else:
        with pytest.raises(HatesiftError, match="--encoding"):
            read(tmp_path, name, data)


@pytest.mark.parametrize("content", [b"Export of posts,2024-01-01\nid,tweet\n1,hi\n", b"id,text\n1,hi,\n"])
def test_a_wide_title_or_a_separator_at_the_end_of_each_row_changes_nothing(tmp_path, content):
    assert [row.fields for row in read(tmp_path, "a.csv", content)] == [{"id": "1", "text": "hi"}]


def test_a_bad_byte_deep_in_a_table_costs_only_its_row(tmp_path):
    *_, bad, last = read(tmp_path, "a.csv", b"id,text\n" + b"1,fine\n" * 9000 + b"2,caf\xe9\n3,fine\n")
    assert (bad.line, bad.raw, "--encoding" in bad.reason, last.fields["id"]) == (9002, b"2,caf\xe9", True, "3")


@pytest.mark.parametrize("encoding", ["klingon", "base64", "idna", "a\0"])
def test_an_unknown_encoding_is_refused_at_once(tmp_path, encoding):
    (tmp_path / "a.txt").touch()
    with pytest.raises(HatesiftError, match="no encoding"):
        InputFile(tmp_path / "a.txt", encoding=encoding)


def test_a_named_format_is_believed(tmp_path):
    assert outline(read(tmp_path, "a.txt", b"id,text\n", format=Format.TXT)) == [(1, "id,text")]


def test_columns_of_one_name_are_numbered(tmp_path):
    (row,) = read(tmp_path, "a.csv", b"text,text,label,label\na,b,hate,normal\n", text_column="text_2")
    assert row.fields == {"text_1": "a", "text": "b", "label_1": "hate", "label_2": "normal"}


def test_a_post_that_looks_like_a_header_is_a_post(tmp_path):
    rows = read(tmp_path, "a.csv", b"text,lang\nfirst,en\nsee|id|text|here,en\n")
    assert outline(rows) == [(2, "first"), (3, "see|id|text|here")]


def test_ids_that_a_spreadsheet_rounded_are_left_out_with_one_warning(tmp_path, caplog):
    rows = read(tmp_path, "a.csv", b"id;text\n1.23E+18;a\n1,23E+18;1.5E+18\n1e5;c\n")
    assert [row.fields for row in rows] == [{"text": "a"}, {"text": "1.5E+18"}, {"id": "1e5", "text": "c"}]
    assert caplog.text.count("lost digits") == 1


@pytest.mark.parametrize("text_column", [None, "said"])
def test_a_record_that_the_caller_knows_passes_untouched(tmp_path, text_column):
    record = {"ID": "1", "content": "<p>hello</p>", "account": {"acct": "ana"}}
    data = json.dumps(record).encode()
    (row,) = read(tmp_path, "a.jsonl", data, text_column=text_column, is_known=lambda found: "account" in found)
    assert row.fields == record


def test_several_columns_or_a_path_into_one_make_the_text(tmp_path):
    data = b'id,Title,Body,meta\n1,a,b,"{""alt"": ""c""}"\n2,,d,\n'
    assert outline(read(tmp_path, "a.csv", data, text_column="title, body,meta.alt")) == [(2, "a\nb\nc"), (3, "d")]
    with pytest.raises(HatesiftError, match="The columns are id, Title, Body, meta"):
        read(tmp_path, "a.csv", data, text_column="title,bdoy")


def test_ids_that_pandas_wrote_as_floats_are_whole_again(tmp_path):
    (row,) = read(tmp_path, "a.csv", b"id,text,author,reply_to,user_id,rating\n101.0,1.0,7.0,1.05,8.0,2.0\n")
    assert list(row.fields.values()) == ["101", "1.0", "7", "1.05", "8", "2.0"]


@pytest.mark.parametrize(
    ("line", "end"),
    [(b"x\n", b'"\n'), (b"looks, like a row\r\n", b'","and\nmore"\n'), (b'they say ""hello"" to you\n', b'"\n')],
)
def test_an_oversize_cell_with_line_breaks_is_one_refusal(tmp_path, line, end):
    count = 2 * MAX_RECORD_BYTES // len(line)
    first, bad, last = read(tmp_path, "a.csv", b'id,text\n1,a\n2,"' + line * count + end + b"3,b\n")
    assert (first.line, bad.line, last.line, last.fields["text"]) == (2, 3, 3 + count + end.count(b"\n"), "b")
    assert "1 MiB" in bad.reason


@pytest.mark.parametrize("end", [b"", b'3,"quoted"\n'])
def test_a_stray_quote_before_a_long_stretch_without_any_costs_one_row(tmp_path, end):
    rows = read(tmp_path, "a.csv", b'id,text\n1,"stray\n' + (b"2," + b"a" * 1000 + b"\n") * 2500 + end)
    assert [row.line for row in rows if isinstance(row, BadRow)] == [2]
    assert [row.line for row in rows] == list(range(2, 2503 + bool(end)))


def test_an_array_longer_than_its_window_is_read_whole(tmp_path):
    texts = [f"{number} {'é' * 90_001}" for number in range(110)]
    rows = read(tmp_path, "a.json", json.dumps([{"text": text} for text in texts], ensure_ascii=False).encode())
    assert [row.fields["text"] for row in rows] == texts


@pytest.mark.parametrize("count", [1200, 1200.0, "1,200", "1\u202f200", "１２００", "1.20E+03", "1,2e+3"])
def test_a_count_is_read_however_it_is_spelled(count):
    assert read_count(count) == 1200


@pytest.mark.parametrize("count", [None, True, -1, "", "1.2K", "1E+99"])
def test_a_vague_count_is_missing(count):
    assert read_count(count) is None
