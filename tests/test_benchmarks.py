import sys
from concurrent.futures.process import BrokenProcessPool

import pytest

from benchmarks import __main__ as command
from benchmarks.gpu import together
from benchmarks.peers import sample_by_length
from benchmarks.posts import distinct_texts
from tests.children import meet
from tests.command import write_posts


@pytest.mark.parametrize("part", command.PARTS)
def test_a_part_finds_what_it_imports_and_explains_its_options(part, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmarks", part, "--help"])
    with pytest.raises(SystemExit, match="0"):
        command.main()
    assert f"benchmarks {part} [-h]" in capsys.readouterr().out


def test_peers_get_a_random_sample_of_clean_distinct_texts(tmp_path):
    clean = [f"bread & butter {n}" for n in range(50)]
    posts = [{"text": text.replace("&", "&amp;")} for text in clean * 2]
    texts = distinct_texts(write_posts(tmp_path / "posts.jsonl", posts))
    assert sorted(texts) == sorted(clean)
    assert texts[:10] != clean[:10]


def test_the_peers_sample_is_as_long_as_the_file_on_average_and_not_sorted():
    texts = ["a" * length for length in range(1, 100)]
    lengths = list(map(len, sample_by_length(texts, 9)))
    assert sorted(lengths) == [6, 17, 28, 39, 50, 61, 72, 83, 94] != lengths
    assert sorted(sample_by_length(texts, 640)) == texts


def test_processes_that_start_together_do_not_wait_for_one_that_failed():
    assert together(meet, ["a", "b"]) == ["a", "b"]
    with pytest.raises(ValueError, match="the cause"):
        together(meet, ["a", "raise"])
    with pytest.raises(BrokenProcessPool):
        together(meet, ["a", "die"])
