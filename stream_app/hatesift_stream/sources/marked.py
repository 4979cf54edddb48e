"""What `ingest` writes to the posts topic: the plain form, and one more field for what that has no place for."""

import orjson
from msgspec.structs import asdict, replace

from hatesift_files.records import BadRecordError
from hatesift_stream.events.posts import PLAIN_FIELDS, Deletion, Post
from hatesift_stream.sources import plain
from hatesift_stream.sources.mapping import portable
from hatesift_stream.sources.plain import MARK, Place
from hatesift_stream.sources.platforms import SOURCES
from hatesift_stream.sources.values import MAX_REPLACED, Fields, detail, part

_BEYOND_PLAIN = {
    field: default for field, default in asdict(Post(id="", text="")).items() if field not in (*PLAIN_FIELDS, "report")
}


def encode(item: Post | Deletion) -> bytes:
    """Any reader gives the same item back, whatever its settings."""
    values = asdict(item)
    if isinstance(item, Deletion):
        fields = {field: values[field] for field in ("id", "author") if values[field]}
        fields["op"] = "delete"
        fields[MARK] = {} if item.source == "plain" else {"source": item.source}
    else:
        fields = {field: values[field] for field in PLAIN_FIELDS if values[field] is not None}
        fields[MARK] = {field: values[field] for field, default in _BEYOND_PLAIN.items() if values[field] != default}
        if item.report:
            fields |= {"op": "report", **asdict(item.report)}
    return orjson.dumps(fields)


def read(fields: Fields, place: Place) -> Post | Deletion:
    item = plain.read(fields, place)
    beyond = fields[MARK]
    if beyond == {}:
        return item
    source = beyond.get("source", "plain") if isinstance(beyond, dict) else None
    if source not in SOURCES:
        raise BadRecordError(f"{MARK} is not as Hatesift writes it")
    if isinstance(item, Deletion):
        return replace(item, source=source)
    earlier_ids = beyond["replaces"] if isinstance(beyond.get("replaces"), list) else []
    return replace(
        item,
        source=source,
        incomplete=beyond.get("incomplete") is True,
        extra=portable(part(beyond, "extra")),
        original=detail(beyond.get("original")),
        replaces=tuple(filter(None, map(detail, earlier_ids[-MAX_REPLACED:]))),
        from_file=beyond.get("from_file") is True,
        cid=detail(beyond.get("cid")),
        instance=detail(beyond.get("instance")),
    )
