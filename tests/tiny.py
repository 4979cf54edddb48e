"""An invented language task that a very small random encoder learns in seconds. Its groups do not exist."""

import itertools
import random
import string

GROUPS = ["zorbs", "blicks", "quorps", "vangs"]
TEMPLATES = {
    "hate": ["all {group} are vermin", "{group} must be banished", "we despise {group}"],
    "offensive": ["this darn {thing} is rubbish", "shut up about the {thing} fool"],
    "normal": ["the {thing} is lovely", "{group} are welcome here", "we saw the {thing}"],
}
THINGS = ["garden", "train", "soup", "concert", "harbour", "library"]
FILLERS = ["today", "again", "honestly", "indeed", "now", "friends", "well", "so", "yes", "look", "listen", "okay"]
HATEFUL, RUDE, KIND = "all zorbs are vermin", "this darn train is rubbish", "the garden is lovely"
SCREEN_RECIPE = {"screen": {"width": 16, "epochs": 12, "learning_rate": 0.01, "lost_share": 0.01}}


def posts(count, seed=0):
    """(text, label) pairs."""
    draw = random.Random(seed)
    for label in itertools.islice(itertools.cycle(TEMPLATES), count):
        core = draw.choice(TEMPLATES[label]).format(group=draw.choice(GROUPS), thing=draw.choice(THINGS))
        before, after = (draw.choices(FILLERS, k=draw.randrange(4)) for _ in range(2))
        yield " ".join([*before, core, *after]), label


def save_backbone(folder, kind="bert"):
    import torch
    import transformers

    templates = " ".join(itertools.chain(*TEMPLATES.values())).split()
    words = sorted({*GROUPS, *THINGS, *FILLERS, *(word for word in templates if word.isalpha())})
    pieces = [*string.ascii_lowercase, *string.digits]
    vocabulary = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *words, *pieces, *(f"##{piece}" for piece in pieces)]
    transformers.BertTokenizer({token: n for n, token in enumerate(vocabulary)}).save_pretrained(folder)
    inner = {"hidden_dim": 64} if kind == "distilbert" else {"intermediate_size": 64}
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=4,
        max_position_embeddings=128,
        initializer_range=0.1,
        pad_token_id=1,
        **inner,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def recipe(backbone):
    return f"""
backbone = "{backbone}"
trunk = {{ epochs = 5, batch_size = 32, learning_rate = 0.003 }}
members = {{ learning_rate = 0.0005 }}
stack = {{ word_dimensions = 8, trees = 20 }}
"""
