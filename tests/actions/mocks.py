"""Mastodon and Ozone on loopback. Each checks requests against its published contract, and keeps what was done."""

import asyncio
import json
import re
from collections import Counter
from email.utils import formatdate

from aiohttp import web

LABELER = "did:plc:labeler2labeler3labeler4"
BOT = "did:plc:bot2bot3bot4bot5bot6bot7"
TOKEN = "mastodon-token"
PASSWORD = "app-password"
CID = "bafyreib2rxk3rybk3aobmv5cjuql3bm2twh4jo5uxgf5kpqcsgz7soitae"
DEFS = "tools.ozone.moderation.defs"
NOW = 2_000_000_000  # The servers' clock, which is not the sender's.


class Mock:
    """`faults` are spent on the next requests that change something.

    A fault is an answer to give instead, "lose" to act and then hang up, or "hang" to act and never answer.
    """

    def __init__(self):
        self.faults = []
        self.requests = []
        self.violations = []
        self.app = web.Application(middlewares=[self._guard])

    @web.middleware
    async def _guard(self, request, handler):
        self.requests.append(f"{request.method} {request.path}")
        fault = self.faults.pop(0) if self.faults and self.changes_something(request) else None
        if isinstance(fault, web.Response):
            return fault
        try:
            response = await handler(request)
        except (AssertionError, KeyError, web.HTTPNotFound, web.HTTPMethodNotAllowed) as violation:
            self.violations.append(f"{request.path}: {violation!r}")
            return web.Response(status=400)
        if fault == "lose":
            request.transport.close()
        elif fault == "hang":
            await asyncio.Event().wait()
        return response

    def changes_something(self, request):
        return request.method == "POST"


def error(status, name, **more):
    return web.json_response({"error": name} | more, status=status)


class Mastodon(Mock):
    """Like the real one, it files a report and records a strike as often as it is asked to."""

    FLAGS = {"sensitive": "sensitized", "disable": "disabled", "silence": "silenced", "suspend": "suspended"}
    UNDOS = {"unsensitive": "sensitized", "enable": "disabled", "unsilence": "silenced", "unsuspend": "suspended"}
    TOO_MANY = {"X-RateLimit-Reset": "2033-05-18T03:35:20.000000Z", "Date": formatdate(NOW, usegmt=True)}

    def __init__(self):
        super().__init__()
        self.scopes = {"write:reports", "admin:read:reports", "admin:write:reports"}
        self.scopes |= {"admin:read:accounts", "admin:write:accounts"}
        self.reports = []
        self.strikes = []
        self.remote = set()
        self.restricted = set()
        self.app.router.add_post("/api/v1/reports", self._scoped("write:reports", self._file_report))
        admin = "/api/v1/admin"
        self.app.router.add_get(f"{admin}/reports", self._scoped("admin:read:reports", self._list_reports))
        self.app.router.add_post(admin + "/reports/{id}/resolve", self._scoped("admin:write:reports", self._resolve))
        self.app.router.add_get(admin + "/accounts/{id}", self._scoped("admin:read:accounts", self._show))
        self.app.router.add_post(admin + "/accounts/{id}/action", self._scoped("admin:write:accounts", self._act))
        self.app.router.add_post(admin + "/accounts/{id}/{undo}", self._scoped("admin:write:accounts", self._undo))

    def _scoped(self, scope, handler):
        async def checked(request):
            if request.headers.get("Authorization") != f"Bearer {TOKEN}":
                return error(401, "The access token is invalid")
            if scope not in self.scopes:
                return error(403, "This action is outside the authorized scopes")
            return await handler(request)

        return checked

    async def _file_report(self, request):
        body = await _json(request)
        assert set(body) <= {"account_id", "status_ids", "comment", "forward", "category", "rule_ids"}
        assert len(body.get("comment", "")) <= 1000
        assert body.get("category", "other") in ("spam", "legal", "other") or body["rule_ids"]
        assert all(isinstance(each, str) for each in (body["account_id"], *body.get("status_ids", [])))
        report = {
            "id": str(len(self.reports) + 1),
            "action_taken": False,
            "comment": body.get("comment", ""),
            "target_account": self._account(body["account_id"]),
            "statuses": [{"id": each} for each in body.get("status_ids", [])],
        }
        self.reports.append(report)
        return web.json_response(report)

    async def _list_reports(self, request):
        assert set(request.query) <= {"resolved", "account_id", "target_account_id", "limit"}
        assert int(request.query.get("limit", 100)) <= 200
        wanted = ("resolved" in request.query, request.query["target_account_id"])
        found = [each for each in self.reports if (each["action_taken"], each["target_account"]["id"]) == wanted]
        return web.json_response(found)

    async def _resolve(self, request):
        report = self.reports[int(request.match_info["id"]) - 1]
        report["action_taken"] = True
        return web.json_response(report)

    async def _show(self, request):
        return web.json_response(self._account(request.match_info["id"]))

    async def _act(self, request):
        account = request.match_info["id"]
        body = await _json(request)
        assert set(body) <= {"type", "report_id", "text", "warning_preset_id", "send_email_notification"}
        assert account not in self.remote or body["type"] != "disable"
        self.strikes.append((account, body["type"]))
        if body["type"] != "none":
            self.restricted.add((account, self.FLAGS[body["type"]]))
            for report in self.reports:
                report["action_taken"] |= report["target_account"]["id"] == account
        return web.json_response({})

    async def _undo(self, request):
        restriction = (request.match_info["id"], self.UNDOS[request.match_info["undo"]])
        if restriction not in self.restricted and restriction[1] == "suspended":
            return error(403, "This action is not allowed")
        self.restricted.discard(restriction)
        return await self._show(request)

    def _account(self, account):
        flags = {flag: (account, flag) in self.restricted for flag in self.FLAGS.values()}
        domain = "other.example" if account in self.remote else None
        return {"id": account, "domain": domain, "email": "quill@mail.example", "ip": "192.0.2.7"} | flags


class Ozone(Mock):
    """An account's server with Ozone behind it. The checks are those of the lexicons and of Ozone's source."""

    TOO_MANY = {"RateLimit-Reset": str(NOW + 120), "Date": formatdate(NOW, usegmt=True)}

    def __init__(self):
        super().__init__()
        self.is_moderator = True
        self.can_refresh = True
        self.calls = Counter()
        self.events = []
        self.labels = set()
        self._access = None
        self._refresh = None
        self.app.router.add_post("/xrpc/com.atproto.server.createSession", self._create_session)
        self.app.router.add_post("/xrpc/com.atproto.server.refreshSession", self._refresh_session)
        self.app.router.add_post("/xrpc/tools.ozone.moderation.emitEvent", self._emit)

    def changes_something(self, request):
        return request.path.endswith("emitEvent")

    def expire_token(self):
        self._access = None

    async def _create_session(self, request):
        self.calls["create"] += 1
        body = await _json(request)
        if (body["identifier"], body["password"]) != ("bot.example", PASSWORD):
            return error(401, "AuthenticationRequired", message="Invalid identifier or password")
        return self._session()

    async def _refresh_session(self, request):
        self.calls["refresh"] += 1
        assert not await request.read()
        assert request.headers["Authorization"] == f"Bearer {self._refresh}"
        return self._session() if self.can_refresh else error(400, "ExpiredToken")

    def _session(self):
        self._access = f"access-{self.calls.total()}"
        self._refresh = f"refresh-{self.calls.total()}"
        tokens = {"accessJwt": self._access, "refreshJwt": self._refresh}
        return web.json_response({"did": BOT, "handle": "bot.example"} | tokens)

    async def _emit(self, request):
        if request.headers["Authorization"] != f"Bearer {self._access}":
            return error(400, "ExpiredToken", message="Token has expired")
        assert request.headers["atproto-proxy"] == f"{LABELER}#atproto_labeler"
        body = await _json(request)
        _check_lexicon(body)
        event = body["event"]
        uri = body["subject"]["uri"]
        if "createLabelVals" in event and not self.is_moderator:
            return error(401, "AuthenticationRequired", message="Must be a full moderator to label content")
        identity = (event["$type"], body["externalId"], uri)
        if any(identity == earlier for earlier, _ in self.events):
            return error(400, "DuplicateExternalId", message="An event with the same external ID already exists")
        self.events.append((identity, event))
        self.labels |= {(uri, value) for value in event.get("createLabelVals", [])}
        self.labels -= {(uri, value) for value in event.get("negateLabelVals", [])}
        return web.json_response({"id": len(self.events)})


def _check_lexicon(body):
    assert {"event", "subject", "createdBy"} <= set(body) <= {"event", "subject", "createdBy", "modTool", "externalId"}
    assert body["createdBy"] == BOT
    assert isinstance(body["modTool"]["name"], str)
    subject = body["subject"]
    assert subject["$type"] == "com.atproto.repo.strongRef"
    assert re.fullmatch(r"at://did:[a-z]+:[\w.:%-]+/[a-z.]+/[\w.:~-]+", subject["uri"])
    assert re.fullmatch("b[a-z2-7]+", subject["cid"])

    event = body["event"]
    assert isinstance(event.get("comment", ""), str)
    if event["$type"] == f"{DEFS}#modEventReport":
        assert set(event) <= {"$type", "reportType", "comment"}
        assert event["reportType"] == "tools.ozone.report.defs#reasonHarassmentHateSpeech"
        return
    assert event["$type"] == f"{DEFS}#modEventLabel"
    assert set(event) <= {"$type", "createLabelVals", "negateLabelVals", "comment", "durationInHours"}
    assert not any(re.search(r"""[ ,;'"]""", each) for each in event["createLabelVals"] + event["negateLabelVals"])


async def _json(request):
    assert request.content_type == "application/json"
    return json.loads(await request.read())
