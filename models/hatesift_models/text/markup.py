"""HTML, Markdown, BBCode and chat markup, reduced to the text that a reader sees."""

import re

_INLINE_TAGS = "a abbr b big cite code del em font i ins kbd mark q s small span strike strong sub sup tt u wbr"
_BLOCK_TAGS = "blockquote body br center details div h[1-6] hr html img li ol p pre summary table tbody td th tr ul"
_ATTRIBUTE = r"""\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+)"""
# Only a known name with well-formed attributes is a tag. Whatever else stands between < and > is text.
_TAG = re.compile(
    rf"</?(?:(?P<inline>{_INLINE_TAGS.replace(' ', '|')})|{_BLOCK_TAGS.replace(' ', '|')})"
    rf"(?P<attributes>(?:{_ATTRIBUTE})*+)\s*+/?>",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""=(?:"([^"]*)"|'([^']*)')""")
_TECHNICAL_WORD = re.compile(r"[-:;/=_]|^(?:nofollow|noopener|noreferrer|ugc|me|tag|mention|hashtag|external)$")
_CUSTOM_EMOJI_OR_TIME = re.compile(r"<(?:a?:\w{1,32}:\d+|t:\d+(?::\w)?)>")
_CHAT_MENTION = re.compile(r"<(?:@[!&]?|#)[0-9A-Z]{5,20}>")
_BBCODE = re.compile(r"\[/?(?:[bius]|url|quote|spoiler|color|size|code|img)(?:=[^\s\[\]]*)?\]", re.IGNORECASE)
_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]]*)\]\(https?://[^\s()]*\)")
_MARKS = re.compile(r"\|\||~~|`|>!|!<")
# Stars also stand in for letters, as in "f**k this s**t". So a pair holds either part of one word, or whole words.
_STARS_IN_A_WORD = re.compile(r"(\*{1,3})(\w{1,40})\1")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,3})(?=[^\s*_])([^*_]{1,500})(?<=\S)\1(?![\w*])")


def strip_tags(text: str) -> str:
    """Runs before links are found, since tags hold links and end them."""
    if "<" in text:
        text = _CUSTOM_EMOJI_OR_TIME.sub(" ", text)
        text = _CHAT_MENTION.sub(" @user ", text)
        text = _TAG.sub(_what_a_tag_leaves, text)
    if "]" in text:
        text = _MARKDOWN_LINK.sub(r"\1", text) if "](" in text else text
        text = _BBCODE.sub("", text)
    return text


def strip_emphasis(text: str) -> str:
    """Runs after links and mentions are found, since those may hold the same characters."""
    if "|" in text or "~" in text or "`" in text or ">" in text or "<" in text:
        text = _MARKS.sub("", text)
    if "*" in text or "_" in text:
        text = _STARS_IN_A_WORD.sub(r"\2", _EMPHASIS.sub(r"\2", text))
    return text


def _what_a_tag_leaves(tag: re.Match[str]) -> str:
    """Where tags are not rendered, a reader sees an attribute's words, so a phrase in one still counts."""
    phrases = []
    for double_quoted, single_quoted in _QUOTED.findall(tag["attributes"]):
        words = (double_quoted or single_quoted).split()
        if sum(not _TECHNICAL_WORD.search(word) for word in words) > 1:
            phrases.append(f" {' '.join(words)} ")
    return "".join(phrases) or ("" if tag["inline"] else "\n")
