"""The desk's words for what the events and the tables call by short names."""

from hatesift_models import labels
from hatesift_stream.review.items import HANDED_OVER

KINDS = {
    "threat": "Likely threat",
    "confident": "Likely hate",
    "uncertain": "Uncertain",
    "disagreement": "Models disagree",
    "report": "Reported",
    "rule": "By a rule",
    "repeated": "Repeat author",
    "sample": "Random sample",
    "language": "Other language",
    "drift": "Drift",
    HANDED_OVER: "Handed to a lead",
}
WHY_HERE = {
    "threat": "The model thinks that it is a threat.",
    "confident": "The model is confident that it is hate.",
    "uncertain": "The model thinks that it may be hate, but is not sure.",
    "disagreement": "The model's parts disagree about whether it is hate.",
    "report": "The model did not flag it.",
    "rule": "",
    "repeated": "",
    "sample": "It was drawn at random, to measure what the model misses.",
    "language": "The model does not know its language.",
    "drift": "It is typical of what has changed in the feed.",
}
ATTRIBUTES = {
    "threat": "Threatening",
    "insult": "Insulting",
    "sexual_explicit": "Sexually explicit",
    "profanity": "Profane",
    "toxicity": "Toxic",
    "severe_toxicity": "Severely toxic",
}
# An attribute that has no title above goes by its own name.
ATTRIBUTES |= {name: name.replace("_", " ").capitalize() for name in labels.ATTRIBUTES if name not in ATTRIBUTES}
# Each with the key that ticks it.
ABUSES = {"threat": ("Threat", "t"), "insult": ("Insult", "i"), "sexual_harassment": ("Sexual harassment", "x")}
CHANGES = {
    "deleted": "This post was deleted while you had it open, so its text is gone.",
    "edited": "This post was edited while you had it open. Reload to read the new version.",
    "judged": "This post has been judged since you opened it.",
    "edited unseen": "This post has been edited since. The new version raised no alert, so it is not stored.",
}
