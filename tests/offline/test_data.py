from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_offline.data.attribute_columns import read_ratings
from hatesift_offline.data.examples import Example, divide
from hatesift_offline.data.labelled import LabelOptions, read_examples
from hatesift_offline.data.variation import vary
from tests import tiny


def read(tmp_path, table, column=None, mapping=None):
    path = tmp_path / ("a.jsonl" if table.startswith("{") else "a.csv")
    path.write_text(table)
    return read_examples(InputFile(path), LabelOptions.parse(column, mapping))


def labels(tmp_path, table, column=None, mapping=None):
    return [row.label for row in read(tmp_path, table, column, mapping)]


@pytest.mark.parametrize(
    "table",
    [
        "text,label\na,hate\nb,not_hate\n",
        "test_case,label_gold\na,hateful\nb,non-hateful\n",
        "Text;Label\na; HATE \nb;Not Hate\n",
        "text,label\na,1.0\nb,0\n",
    ],
)
def test_common_spellings_of_labels(tmp_path, table):
    assert labels(tmp_path, table) == ["hate", "not_hate"]


def test_a_map_gives_numbers_their_meaning(tmp_path):
    table = "tweet,Kind\na,0\nb,1\nc,2\nd,-1\n"
    assert labels(tmp_path, table, "Kind", "0=hate, 1=offensive,2=normal,-1=skip") == ["hate", "offensive", "normal"]


@pytest.mark.parametrize(
    ("table", "mapping", "message"),
    [
        ("tweet,class\na,0\nb,1\nc,2\n", None, "'2'.*--label-map"),
        ("tweet,class\na,0\nb,1\nc,2\n", "2=normal", "'0', '1'"),
        ("tweet,class\na,0\nb,1\n", None, "--label-map"),
        ("text,verdict\na,hate\n", None, "'verdict'.*--label-column"),
        ("text,label\na,hate\nb,c,hate\n", None, "line 3"),
        ("text,label,split\na,hate,holdout\n", None, "not 'holdout'"),
        ("text,label\n", None, "no posts"),
        ("text,label\na,hate\n", "hate=bad", "--label-map takes"),
        ("text,label\na,hate\nb,\n", None, "line 3: ''"),
        ("text,threat\na,0\nb,high\n", None, "line 3: threat must be .* not 'high'"),
        ("text,toxic\na,-1\n", None, "line 2: toxic must be"),
        ("text,insult\na,3\n", None, "line 2: insult must be"),
        ("text,insult\na,inf\n", None, "line 2: insult must be"),
        ('{"text": "a", "threat": [1]}', None, "line 1: threat must be"),
        ("text,toxicity,toxic\na,0.8,1\n", None, "line 2: toxic and another column"),
        ("text,threat,threat,insult\na,0,1,1\n", None, "several columns called threat"),
        ("text,label,label,insult\na,hate,normal,1\n", None, "several columns called label.*--label-column"),
        ("text,threat\na,1\n", "1=hate", "no column label"),
        ("text,threat\na,\n", None, "no post a label or an attribute"),
    ],
)
def test_unclear_labels_name_the_option(tmp_path, table, mapping, message):
    with pytest.raises(HatesiftError, match=message):
        labels(tmp_path, table, mapping=mapping)


@pytest.mark.parametrize(
    "table",
    [
        "text,toxicity,profanity,sexual_explicit\na,1,0.25,0\n",
        "comment_text,toxic,obscene,sexual_explicit,threat\na,yes,.\uff12\uff15,No,\n",
        "Text;TOXICITY;PROFANITY;SEXUALLY_EXPLICIT;THREAT\na;TRUE;0,25;FALSE;NA\n",
        "text,Toxic,Obscene,Sexually explicit\na,100%,25 %,0.0\n",
        '{"text": "a", "TOXICITY": true, "PROFANITY": 0.25, "SEXUALLY_EXPLICIT": 0, "THREAT": null}',
        '{"text": "a", "attributes": {"toxicity": 1, "profanity": 0.25, "sexual_explicit": false, "label": "red"}}',
    ],
)
def test_attributes_need_no_label(tmp_path, table):
    [example] = read(tmp_path, table)
    assert (example.label, example.attributes) == ("unknown", {"toxicity": 1, "profanity": 0.25, "sexual_explicit": 0})


@given(st.floats(0, 1), st.sampled_from(["{!r}", " {:.17e} "]), st.sampled_from(".,"))
def test_a_rating_is_read_as_it_was_written(rating, form, point):
    assert read_ratings({"severe_toxic": form.format(rating).replace(".", point)}) == {"severe_toxicity": rating}


def test_an_attack_on_identity_is_hate_where_no_label_says_otherwise(tmp_path):
    assert labels(tmp_path, "text,toxic,identity_hate\na,1,1\nb,1,0\nc,1,\n") == ["hate", "not_hate", "unknown"]
    table = "text,label,IDENTITY_ATTACK\na,normal,0.9\nb,,0.5\nc,toxic,0.4\nd,toxic,\n"
    assert labels(tmp_path, table) == ["normal", "hate", "offensive", "toxic"]
    assert all(example.attributes == {} for example in read(tmp_path, table))


def test_a_column_that_is_named_as_the_label_is_no_attribute(tmp_path):
    [example] = read(tmp_path, "text,toxic\na,bad\n", "toxic", "bad=hate")
    assert (example.label, example.attributes) == ("hate", {})


def test_json_rows_need_not_have_the_same_keys(tmp_path, caplog):
    examples = read(tmp_path, '{"text": "a", "threat": 1}\n{"text": "b", "label": "hate"}\n{"text": "c"}')
    assert [(example.label, example.attributes) for example in examples] == [("unknown", {"threat": 1}), ("hate", {})]
    assert "no label or attribute: 1" in caplog.text


@pytest.mark.parametrize("column", ["lang", "Language"])
def test_a_language_is_read_without_its_region(tmp_path, column):
    examples = read(tmp_path, f"text,label,{column}\na,1,pt-BR\nb,1,\uff24\uff25.\nc,1,\nd,1,und\n")
    assert [example.language for example in examples] == ["pt", "de", None, None]


@given(
    st.lists(
        st.tuples(
            st.integers(0, 30),
            st.sampled_from(["post {}", "RT @a: Post {}!", "POST  {}"]),
            st.sampled_from([None, "train", "dev", "test"]),
        )
    )
)
def test_no_copy_of_a_text_crosses_a_split(rows):
    parts = divide(Example(form.format(n), "hate", split) for n, form, split in rows)
    training, development = ({int(row.text.strip("!").split()[-1]) for row in part} for part in parts)
    test = {n for n, _, split in rows if split == "test"}
    assert not training & development
    assert training | development == {n for n, _, _ in rows} - test


def test_variation_never_changes_whether_a_post_is_hate():
    examples = [Example(text, label) for text, label in tiny.posts(600)]
    varied = vary(examples, Random(0))
    assert [row.label == "hate" for row in varied] == [row.label == "hate" for row in examples]
    assert 60 < sum(a.text != b.text for a, b in zip(examples, varied, strict=True)) < 200
    assert varied == vary(examples, Random(0))
