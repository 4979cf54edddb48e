LABELS = ("hate", "offensive", "normal")
HATE = LABELS.index("hate")
TARGETS = ("race", "religion", "gender", "sexuality", "disability", "origin")
