from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.errors import HatesiftError
from hatesift_models.files.rows import InputFile
from hatesift_offline.data.examples import Example, divide
from hatesift_offline.data.labelled import LabelOptions, read_examples
from hatesift_offline.data.variation import vary
from tests import tiny


def labels(tmp_path, table, column=None, mapping=None):
    (tmp_path / "a.csv").write_text(table)
    return [row.label for row in read_examples(InputFile(tmp_path / "a.csv"), LabelOptions.parse(column, mapping))]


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
    ],
)
def test_unclear_labels_name_the_option(tmp_path, table, mapping, message):
    with pytest.raises(HatesiftError, match=message):
        labels(tmp_path, table, mapping=mapping)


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
