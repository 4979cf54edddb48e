import pytest

from tests.desk.making import alert

DETAILS = {
    "author": "quill",
    "community": "kids",
    "url": "https://social.example/1",
    "extra": {"forum.id": 7},
    "cid": "bafy1",
    "instance": "social.example",
}


@pytest.mark.parametrize("is_erased", [False, True])
def test_a_verdict_has_its_posts_details_unless_the_post_was_erased_first(store, is_erased):
    store.take(alert(1, **DETAILS))
    store.judge(store.hire("ana"), "hate")
    if is_erased:
        store.delete("1")
    (verdict,) = store.published()
    assert {name: verdict[name] for name in DETAILS} == (dict.fromkeys(DETAILS) if is_erased else DETAILS)
