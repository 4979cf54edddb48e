"""Invented payloads in the services' shapes."""

import json

DID = "did:plc:quill2quill3quill4quill5"
V2 = "network.bsky.jetstream.subscribeEvents"
DEEP = "a value that is nested deeply"


def tweet_v1(number=11, text="Kites & string", **more):
    user = {"id": 7, "id_str": "7", "followers_count": 310, "friends_count": 12}
    head = {"id": 18 * 10**17, "id_str": str(number), "created_at": "Sun Jan 31 09:00:00 +0000 2027", "lang": "en"}
    return head | {"user": user, "truncated": False, "text": text} | more


def tweet_v2(number=11, text="Kites", includes=None, **more):
    users = [{"id": n, "public_metrics": {"followers_count": int(n) * 10, "following_count": 12}} for n in "67"]
    data = {"id": str(number), "text": text, "author_id": "7", "created_at": "2027-01-31T09:00:00.000Z", "lang": "en"}
    return {"data": data | more, "includes": {"users": users} | (includes or {}), "matching_rules": [{"tag": "sky"}]}


def commit(number=11, text="Kites", operation="create", collection="app.bsky.feed.post", **more):
    change = {"operation": operation, "collection": collection, "rkey": f"k{number}"}
    record = {"text": text, "createdAt": "2027-01-31T09:00:00.000Z", "langs": ["en", "cy"]} | more
    return change if operation == "delete" else change | {"record": record}


def jetstream_v1(position, change):
    return {"did": DID, "time_us": position, "kind": "commit", "commit": change}


def jetstream_v2(position, change, kind="commit"):
    return {"$type": "message", "payload": {"$type": f"{V2}#{kind}", "seq": position, "did": DID} | change}


def status(number=11, content="<p>Kites</p>", **more):
    account = {"id": "7", "acct": "quill", "followers_count": 310, "following_count": 12}
    head = {"id": str(number), "created_at": "2027-01-31T09:00:00.000Z", "url": f"https://social.example/{number}"}
    return head | {"language": "en", "spoiler_text": "", "content": content, "reblog": None, "account": account} | more


def frame(payload, event="update"):
    return {
        "stream": ["public"],
        "event": event,
        "payload": payload if isinstance(payload, str) else json.dumps(payload),
    }


def nested(record):
    """As JSON, with a thousand lists within one another in the place of `DEEP`."""
    return json.dumps(record).replace(json.dumps(DEEP), "[" * 1000 + "]" * 1000).encode()
