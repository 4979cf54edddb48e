from hatesift_stream.demo.history import invent_history
from hatesift_stream.review import history
from hatesift_stream.review.traffic_log import recent_workers
from tests.desk.serving import visitor


def test_the_demos_past_fills_the_pages_and_says_that_it_is_invented(sqlite_store):
    invent_history(sqlite_store.engine)
    lead = visitor(sqlite_store, lead=True)
    for path, part in {
        "/": "3 waiting",
        "/verdicts": "invented moderator",
        "/overview": "Posts per ten minutes",
        "/models": "New words: zorbs",
        "/report": "Median time to a decision 10 min",
    }.items():
        words = lead.words(path)
        assert part in words, path
        assert "The feed is invented" in words, path

    judged = [post.alert for _, post in history.listed(sqlite_store.engine, None)]
    for alert in [*judged, *(entry.alert for entry in sqlite_store.waiting())]:
        assert alert.model == "invented"
        assert alert.id.startswith("invented")
    assert recent_workers(sqlite_store.engine) == []
