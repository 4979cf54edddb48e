LABELS = ("hate", "offensive", "normal")
HATE, OFFENSIVE, NORMAL = range(3)
TARGETS = ("race", "religion", "gender", "sexuality", "disability", "origin")
