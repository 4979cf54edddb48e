"""A status's HTML as the text that a reader sees.

One pass over the tags, and no tree: building one as HTML5 prescribes takes quadratic time on deep nesting.
"""

import html
import re

_TAG = re.compile(r'<(/?)([a-zA-Z][^\s/<>]*+)((?:[^<>"]++|"[^<"]*+")*+)>')  # never looks past the next "<"
_BREAKS = {"p", "br", "li", "blockquote", "pre", "div", "ul", "ol", "h1", "h2", "h3", "h4", "h5", "h6"}
_QUOTE_LINK = re.compile(r'\sclass="(?:[^"]*\s)?quote-inline[\s"]')
_NO_CHARACTER = re.compile(r"&#[0-9]{99,};?")  # `html.unescape` raises on thousands of digits


def visible_text(markup: str, *, has_quote: bool) -> str:
    """Beside a quote, the link to it that is meant for older apps is left out."""
    first, *rest = _TAG.split(markup)
    pieces = [first]
    hidden_tag = ""
    depth = 0  # how many tags of that name are open
    for start in range(0, len(rest), 4):
        closes, tag, attributes, following = rest[start : start + 4]
        tag = tag.lower()
        if depth and tag == hidden_tag:
            depth += -1 if closes else 1
        elif not depth and has_quote and tag != "br" and _QUOTE_LINK.search(attributes):
            hidden_tag = tag
            depth = 1
        if not depth:
            pieces.append("\n" + following if tag in _BREAKS else following)
    lines = html.unescape(_NO_CHARACTER.sub("\ufffd", "".join(pieces))).split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))
