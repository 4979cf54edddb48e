"""The discovery document, from which Google's clients build themselves."""

from typing import Any

ANALYZE_PATH = "v1alpha1/comments:analyze"
BATCH_PATH = "batch"

_REQUEST = "AnalyzeCommentRequest"
_RESPONSE = "AnalyzeCommentResponse"


def discovery_document(root_url: str) -> dict[str, Any]:
    analyze = {
        "id": "commentanalyzer.comments.analyze",
        "path": ANALYZE_PATH,
        "httpMethod": "POST",
        "parameters": {},
        "parameterOrder": [],
        "request": {"$ref": _REQUEST},
        "response": {"$ref": _RESPONSE},
    }
    return {
        "kind": "discovery#restDescription",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "rootUrl": root_url,
        "baseUrl": root_url,
        "servicePath": "",
        "batchPath": BATCH_PATH,
        "parameters": {"key": {"type": "string", "location": "query"}},
        "resources": {"comments": {"methods": {"analyze": analyze}}},
        "schemas": {name: {"id": name, "type": "object", "properties": {}} for name in (_REQUEST, _RESPONSE)},
    }
