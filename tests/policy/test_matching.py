import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_stream.events.posts import Post
from hatesift_stream.policy.matching import Matcher
from hatesift_stream.policy.rules import Rule, Rules
from tests.policy.making import EXAMPLE, deciding, matcher
from tests.scores import rich_score, score, unscored


def listing(*words):
    return Matcher(Rules(rule=[Rule(name="listed", words=list(words), then="alert")]))


@pytest.mark.parametrize(
    "text",
    [
        "cheap followers",
        "Get CHEAP  Followers, now!",
        "cheap\nfollowers",
        "«cheap—followers»",
        "cheap_followers",
        "#CheapFollowers",
        "ch3ap f0llowers",
        "cheap fo11owers",
        "cheeeeap followers",
        "cheap followerssss",
        "c.h.e.a.p followers",
        "ch\u200beap fol\xadlowers",
        "сhеар followers",
        "ｃｈｅａｐ 𝐟𝐨𝐥𝐥𝐨𝐰𝐞𝐫𝐬",
        "<b>cheap</b> fol||low||ers",
        "买cheap followers吧",
    ],
)
def test_a_disguise_does_not_hide_a_phrase(text):
    assert deciding(matcher(EXAMPLE), text) == "banned"


@pytest.mark.parametrize(
    ("word", "text", "matches"),
    [
        ("ass", "a classic assessment", False),
        ("ass", "as I said about route 455", False),
        ("god", "a good day", False),
        ("hell", "he'll come", False),
        ("cheap followers", "cheap and cheerful followers", False),
        ("spam", "see https://example.org/spam", False),
        ("spam", "the spam's back", True),
        ("spam", "spammers", False),
        ("spam*", "spammers", True),
        ("spam*", "antispam", False),
        ("Straße", "STRASSE", True),
        ("спам", "Это СПАМ!", True),
        ("спам", "спамер", False),
        ("刷粉", "我们可以刷粉，很便宜", True),
        ("刷粉", "刷 粉", True),
        ("कम", "कमी", False),
        ("🔪", "see you 🔪", True),
        ("1337", "so 1337!", True),
    ],
)
def test_only_whole_words_match(word, text, matches):
    assert bool(deciding(listing(word), text)) == matches


ALLOWING = """
[[rule]]
name = "pills"
words = ["pill", "blue sky deals"]
then = "review"

[[allow]]
communities = ["garden"]
words = ["pill bug"]

[[allow]]
words = ["bitter pill", "blue"]
"""


@pytest.mark.parametrize(
    ("text", "community", "rule"),
    [
        ("a pill bug", "garden", None),
        ("a pill bug", "cars", "pills"),
        ("a pill bug", None, "pills"),
        ("a pill bug and a pill", "garden", "pills"),
        ("a bitter pill", "garden", None),
        ("a bitter pill", None, None),
        ("blue sky deals", None, "pills"),
    ],
)
def test_an_allowed_phrase_excuses_only_what_lies_within_it(text, community, rule):
    assert deciding(matcher(ALLOWING), text, community=community) == rule


def test_the_posts_own_tag_names_its_language_and_else_the_model_does():
    rules = matcher('[[rule]]\nname = "pt"\nlanguages = ["PT"]\nthen = "review"')
    assert deciding(rules, lang="pt-BR") == "pt"
    assert deciding(rules, score=score(0, language="pt")) == "pt"
    assert deciding(rules, score=score(0, language="pt"), lang="es") is None


def test_an_id_may_be_written_as_a_number():
    assert deciding(matcher('[[rule]]\nname = "staff"\nauthors = [77]\nthen = "pass"'), author="77") == "staff"


@pytest.mark.parametrize("condition", ["at_least = { threat = 0 }", "below = { threat = 1 }"])
@pytest.mark.parametrize("lacking", [unscored("language"), score(0.1)])
def test_a_condition_on_a_missing_score_does_not_hold(condition, lacking):
    assert deciding(matcher(f'[[rule]]\nname = "a"\n{condition}\nthen = "pass"'), score=lacking) is None


def some_of(*values):
    return st.none() | st.lists(st.sampled_from(values), max_size=2)


LEVELS = st.sampled_from([0, 0.2, 0.5, 0.9, 1])
CONDITIONS = st.fixed_dictionaries(
    {
        "communities": some_of("a", "b"),
        "authors": some_of("1", "2"),
        "languages": some_of("en", "de"),
        "sources": some_of("plain", "x"),
        "words": some_of("red", "red fox", "fox"),
        "at_least": st.dictionaries(st.sampled_from(["hate", "insult"]), LEVELS),
        "below": st.dictionaries(st.sampled_from(["hate", "insult"]), LEVELS),
    }
)
POSTS = st.builds(
    Post,
    id=st.just("1"),
    text=st.lists(st.sampled_from(["red", "fox", "foxes"]), max_size=3).map(" ".join),
    community=st.sampled_from([None, "a", "b"]),
    author=st.sampled_from([None, "1", "2"]),
    lang=st.sampled_from(["en", "de"]),
    source=st.sampled_from(["plain", "x"]),
)


def holds(rule, post, values):
    listed = [
        (rule.communities, post.community),
        (rule.authors, post.author),
        (rule.languages, post.lang),
        (rule.sources, post.source),
    ]
    return (
        all(allowed is None or value in allowed for allowed, value in listed)
        and (rule.words is None or any(f" {word} " in f" {post.text} " for word in rule.words))
        and all(values[name] >= limit for name, limit in rule.at_least.items())
        and all(values[name] < limit for name, limit in rule.below.items())
    )


@given(st.lists(CONDITIONS, max_size=12), POSTS, LEVELS, LEVELS, st.data())
def test_it_agrees_with_trying_each_rule_in_turn(conditions, post, hate, insult, data):
    # With all seven conditions, hardly any rule would hold.
    kept = [data.draw(st.sets(st.sampled_from(sorted(each)), max_size=3)) for each in conditions]
    rules = [
        Rule.model_construct(name=str(number), then="review", **{key: each[key] for key in keys})
        for number, (each, keys) in enumerate(zip(conditions, kept, strict=True))
    ]
    compiled = Matcher(Rules.model_construct(rule=rules))
    expected = [rule for rule in rules if holds(rule, post, {"hate": hate, "insult": insult})]
    assert compiled.all(post, rich_score(hate, insult=insult)) == expected
    assert compiled.first(post, rich_score(hate, insult=insult)) == next(iter(expected), None)


def test_the_longest_post_full_of_matches_is_quick():
    rules = matcher(ALLOWING)
    started = time.process_time()
    assert deciding(rules, "bitter pill " * 8300) is None
    assert time.process_time() - started < 2
