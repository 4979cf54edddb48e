"""The names of what a model can say about a post."""

LABELS = ("hate", "offensive", "normal")
HATE = LABELS.index("hate")
OFFENSIVE = LABELS.index("offensive")
NORMAL = LABELS.index("normal")
TARGETS = ("race", "religion", "gender", "sexuality", "disability", "origin")
# Independent probabilities, named as in the Perspective API. A bundle declares which of them it has.
ATTRIBUTES = ("toxicity", "severe_toxicity", "insult", "profanity", "threat", "sexual_explicit")
ABUSE = ("insult", "threat")  # the attributes that no normal post has
