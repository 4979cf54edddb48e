"""The pages that must stay quick with a million items read no large table whole. `benchmarks` has their times."""

import re

from sqlalchemy import event

from hatesift_stream.db.keys import author_key, post_key
from tests.desk.making import alert, report
from tests.desk.serving import fields_of, path_of, visitor

LARGE = "items|listings|groups|posts|terms|handles|verdicts|detections|reports|audit|copy|standing|second|ruled_on"
# All of a moderator's verdicts are as good as the whole table.
WHOLE_READ = re.compile(rf"(SCAN|Seq Scan on) ({LARGE})(_\d+)?\b|AUTOMATIC|\(moderator=\?\)")


def test_the_queue_an_item_the_search_a_post_and_an_author_use_indexes(store):
    store.take(*(alert(n, reply_to="p", author="mo") for n in range(12)), report(1), alert("p"))
    store.settings = store.settings.changed(second_review=1)
    store.hire("ana")
    lee = visitor(store, "lee", lead=True)
    statements = {}

    def note(connection, cursor, statement, parameters, context, is_many):
        if not is_many and statement.startswith(("SELECT", "UPDATE", "DELETE")) and "advisory" not in statement:
            statements[statement] = parameters

    event.listen(store.engine, "before_cursor_execute", note)
    opened = lee.submit("/next")
    lee.submit(f"{path_of(opened)}/watch", **fields_of(opened, "form.review"))
    rest = lee.save(opened, "hate", "normal", copies="1-12")
    for path in ("/", "/search?q=zorbs+vermin", "/search?q=1"):
        lee.open(path)
    lee.open(f"/posts/{post_key('x', '1')}")
    lee.open(f"/authors/{author_key('x', 'mo')}")
    lee.submit("/undo", **fields_of(rest, "form.notice"))
    store.take(alert("new"))
    store.delete("1")
    event.remove(store.engine, "before_cursor_execute", note)

    assert len(statements) > 50
    with store.engine.connect() as connection:
        is_sqlite = store.engine.name == "sqlite"
        if not is_sqlite:
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")  # which it prefers for tables this small
        explain = "EXPLAIN QUERY PLAN" if is_sqlite else "EXPLAIN"
        plans = {
            statement: "\n".join(row[-1] for row in connection.exec_driver_sql(f"{explain} {statement}", parameters))
            for statement, parameters in statements.items()
        }
    assert {statement: plan for statement, plan in plans.items() if WHOLE_READ.search(plan)} == {}
