LABELS = ("hate", "offensive", "normal")
HATE, OFFENSIVE, NORMAL = range(3)
