import tomllib

from hatesift_stream.events.posts import Post
from hatesift_stream.policy.matching import Matcher
from hatesift_stream.policy.rules import Rules
from tests.scores import rich_score

EXAMPLE = """
[[rule]]
name = "staff"
authors = ["77"]
then = "pass"

[[rule]]
name = "banned"
words = ["cheap followers"]
then = "alert"

[[rule]]
name = "kids"
communities = ["kids"]
at_least = { toxicity = 0.5 }
then = "review"
"""


def matcher(text):
    return Matcher(Rules.model_validate(tomllib.loads(text)))


def deciding(rules, text="hello", score=None, **fields):
    """The name of the rule that decides."""
    rule = rules.first(Post(id="1", text=text, **fields), score or rich_score())
    return rule and rule.name
