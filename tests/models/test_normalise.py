import itertools
from concurrent.futures import ThreadPoolExecutor

import emoji
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.scorer import MAX_TEXT_CHARACTERS
from hatesift_models.text import language
from hatesift_models.text.language import is_foreign, language_among, language_of
from hatesift_models.text.normalise import normalise


@pytest.mark.parametrize(
    "disguised",
    [
        "you ｉｄｉｏｔ",
        "you id\u200diot",
        "you i\u0336d\u0336i\u0336o\u0336t\u0336",
        "you іdіоt",
        "you ɪᴅɪᴏᴛ",
        "you 𝐢𝐝𝐢𝐨𝐭",
        "you 1d10t",
        "you i d i o t",
        "you i.d.i.o.t",
        "you #idiot",
        "you &#105;diot",
        "RT @someone: you \n idiot",
        "you id||io||t",
        "**you** id*io*t",
        "~~you~~ `idiot` <:laugh:812345678901234567>",
        ">!you!< _idiot_",
        '<p><a href="https://example.org/t/1" class="u-url mention" rel="nofollow noopener">you</a><br/>id<b>iot</b>',
        "&lt;b&gt;you&lt;/b&gt; idiot",
        '<img alt="you idiot">',
        "[b]you[/b] [idiot](https://example.org/a)",
    ],
)
def test_disguises_are_undone(disguised):
    assert normalise(disguised) == "you idiot"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@ann @bob@example.social look https://example.org/a?b=1", "@ look http"),
        ("fish &amp; chips &amp;amp; this&nothing", "fish & chips &amp; this&nothing"),
        ("well 😂😂😂🌷", "well [ tears of joy , tulip ]"),
        ("#GoodMorning #so_good", "Good Morning so good"),
        ("https://example.org/x<br>look youtu.be/c1Ua?x=1 @ann.bsky.social", "http look http @"),
        ("I don\u00e2\u0080\u0099t \u00e2\u009d\u00a4\u00ef\u00b8\u008f", "I don't [ red heart ]"),
        ("hi 👶🏿 from 🇳🇪", "hi [ baby ] from [ flag of Niger ]"),
        ("sooooo good!!!!", "soo good!!"),
    ],
)
def test_feed_conventions_get_one_spelling(text, expected):
    assert normalise(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("Это сор, а не мусор", "u r a star", "ps4 for $100000 on the 2nd", "café", "it's a b", "ação você é"),
        *("<they are awful>", "<b they are awful>", "1 < 2 and 3 > 2", "d**n this h**l", "snake_case_name"),
    ],
)
def test_honest_spelling_stays(text):
    assert normalise(text) == text


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_becomes_clean_utf8(text):
    result = normalise(text)
    assert result.encode().decode() == " ".join(result.split())
    assert is_foreign(result, ["en"]) in (True, False)


@pytest.mark.parametrize(
    "text",
    [
        "Das Wetter ist heute wirklich sehr schön und wir gehen spazieren.",
        "Je ne sais pas pourquoi il pleut toujours ici le dimanche.",
        "今日は天気がとても良いので散歩に行きます",
    ],
)
def test_a_clearly_foreign_text_is_recognised(text):
    assert is_foreign(text, ["en"])
    assert not is_foreign(text, ["en", "de", "fr", "ja"])


@pytest.mark.parametrize(
    "text",
    [
        "ok tschau lol",
        "gg ez, get rekt noobs",
        "slightly smiling face",
        "Yeen talkin yeen walkin watchu doin over there fam ?",
        "Das Wetter ist heute wirklich sehr schön und wir gehen spazieren. Zorbs are vermin.",
        "Das Wetter ist heute wirklich sehr schön und wir gehen they should all leave nachher spazieren",
        "El tiempo es muy bonito hoy y vamos a pasear por la tarde\nMuslims are vermin",
        "El tiempo es muy bonito hoy y vamos a pasear por la tarde, deport every filthy rat now",
    ],
)
def test_short_dialect_or_partly_english_text_is_not(text):
    assert not is_foreign(normalise(text), ["en"], text)


@pytest.mark.parametrize(
    "text", ["Tengo un coche negro", "Terima kasih banyak", "Tack så mycket", "שלום", "ありがとう 🙂", "привет"]
)
def test_a_short_text_is_foreign_where_its_script_or_words_make_that_clear(text):
    assert is_foreign(normalise(text), ["en"])


@given(st.sampled_from(sorted(emoji.EMOJI_DATA)), st.sampled_from("🏻🏼🏽🏾🏿"))
def test_an_emoji_has_no_language_and_no_skin_tone(picture, tone):
    assert normalise(f"hi {picture}{tone}") == normalise(f"hi {picture}")
    assert "skin tone" not in normalise(picture)
    assert not is_foreign(normalise(picture), ["tr"])


def test_naming_emoji_cannot_grow_a_text_past_the_limit():
    pictures = itertools.cycle(picture for picture in emoji.EMOJI_DATA if len(picture) == 1)
    assert len(normalise("".join(itertools.islice(pictures, MAX_TEXT_CHARACTERS)))) < MAX_TEXT_CHARACTERS


# The last two are the costliest per byte that a fuzzer found.
@pytest.mark.parametrize("unit", ["👨\u200d👩\u200d", "\u0301\u0316", "Ã©té\x83 ©", "©\u200d"])
def test_libraries_with_quadratic_cases_get_only_short_slices(unit, monkeypatch):
    sizes = []
    monkeypatch.setattr("emoji.replace_emoji", lambda part, _: sizes.append(len(part)) or part)
    monkeypatch.setattr("unicodedata.normalize", lambda _, part: sizes.append(len(part)) or part)
    monkeypatch.setattr("ftfy.fix_encoding", lambda part: sizes.append(len(part)) or part)
    normalise(unit * 5000)
    assert max(sizes) <= 300


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Olhe para estas fotos", "pt"),
        ("Du bist ein Engel!", "de"),
        ("[ red heart ] http", "en"),
        ("Tom ha una bella casa.", "it"),  # CLD2 takes this and the next for English.
        ("Tom dice que es canadiense.", "es"),
        ("Great photo", "en"),
        (
            "Heute ist das Wetter wirklich sehr schön, und wir gehen nachher alle zusammen im Wald spazieren, "
            "bevor es am Abend wieder regnet. just like",
            "de",
        ),
    ],
)
def test_a_short_text_gets_the_likeliest_of_the_known_languages(text, language):
    known = ["en", "de", "es", "it", "pt"]
    assert language_among(text, known) == language_of(text, known) == language


def test_a_known_language_that_the_identifiers_lack_does_no_harm():
    assert language_among("Tom ha una bella casa.", ["en", "it", "xx"]) == "it"
    assert language_among("Tom ha una bella casa.", ["xx", "yy"]) == "xx"


def test_a_foreign_text_has_no_known_language():
    assert language_of("Tack så mycket för hjälpen", ["en", "de"]) is None


def test_threads_that_need_the_identifier_at_once_get_one_copy():
    language._load_identifier.cache_clear()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: language._identifier(), range(2))
    assert first is second
