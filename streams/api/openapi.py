"""The OpenAPI document, derived from the definitions of queries, results and events."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from recsys_core.events import Event
from recsys_core.queries import QUERIES
from streams.api.wire import MAX_EVENTS, Error, Receipt, query_adapter, result_adapter

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_AFTER = {
    "type": ["string", "null"],
    "description": "A write's position. The query waits until it is applied.",
}
_NOT_IN_URL = ("user_id", "ratings")


def list_parameters() -> frozenset[str]:
    """The parameters of `GET /api/recommend` that are lists."""
    properties = query_adapter("recommend").json_schema()["properties"]
    return frozenset(
        name
        for name, schema in properties.items()
        if any(form.get("type") == "array" for form in schema.get("anyOf", [schema]))
    )


@cache
def document() -> Json:
    requests, results, schemas = _schemas()
    error = {"type": "object", "properties": {"error": results["error"]}, "required": ["error"]}
    schemas["ErrorResponse"] = error
    paths = {}
    for method, kind in QUERIES.items():
        _complete(schemas[kind.__name__]["properties"], kind)
        summary = kind.__doc__ or method
        paths[f"/api/{method}"] = {"post": _operation(method, summary, results[method], requests[method])}
    paths["/api/recommend/{user_id}"] = {"get": _recommend_by_url(schemas["Recommend"], results["recommend"])}
    paths |= _writes(requests["event"], results["receipt"]) | _monitoring()
    return {
        "openapi": "3.1.0",
        "info": {"title": "Slopestream", "version": version("slopestream")},
        "paths": paths,
        "security": [{"key": []}, {"bearer": []}, {}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
                "bearer": {"type": "http", "scheme": "bearer"},
            },
        },
    }


def _schemas() -> tuple[Json, Json, Json]:
    """The schemas of requests and of results by name, and the definitions to which they refer."""
    adapters: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = [
        ("event", "validation", TypeAdapter(Event)),
        ("receipt", "serialization", TypeAdapter(Receipt)),
        ("error", "serialization", TypeAdapter(Error)),
    ]
    for method in QUERIES:
        adapters += [
            (method, "validation", query_adapter(method)),
            (method, "serialization", result_adapter(method)),
        ]
    found, shared = TypeAdapter.json_schemas(adapters, ref_template=_SCHEMAS + "{model}")
    requests = {name: schema for (name, mode), schema in found.items() if mode == "validation"}
    results = {name: schema for (name, mode), schema in found.items() if mode == "serialization"}
    # Only a rating may leave out its type. Otherwise one event would match several schemas.
    for name in ("Interaction", "Delete", "ForgetUser", "Item"):
        shared["$defs"][name]["required"].append("type")
    return requests, results, shared["$defs"]


def _complete(properties: Json, kind: type) -> None:
    """Adds `after`, and the descriptions of inherited parameters, which pydantic leaves on the base class."""
    properties["after"] = _AFTER
    for base in kind.__mro__:
        for name, field in getattr(base, "__pydantic_fields__", {}).items():
            if field.description:
                properties[name].setdefault("description", field.description)


def _operation(name: str, summary: str, result: Json, request: Json | None = None) -> Json:
    responses = {
        "200": _json(result, "Done."),
        "default": _json({"$ref": _SCHEMAS + "ErrorResponse"}, "Refused or failed. A 503 is worth a retry."),
    }
    operation: Json = {"operationId": name, "summary": summary, "responses": responses}
    if request:
        operation["requestBody"] = _json(request, "The parameters.") | {"required": True}
    return operation


def _json(schema: Json, description: str) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _recommend_by_url(request: Json, result: Json) -> Json:
    user = {"name": "user_id", "in": "path", "required": True, "schema": {"type": "string"}}
    options = [
        {"name": name, "in": "query", "description": schema.get("description", ""), "schema": schema}
        for name, schema in request["properties"].items()
        if name not in _NOT_IN_URL
    ]
    return _operation("recommend_for_user", "The best items for a user.", result) | {
        "parameters": [user, *options]
    }


def _writes(event: Json, receipt: Json) -> Json:
    array = {"type": "array", "items": event, "maxItems": MAX_EVENTS}
    events = _operation("events", "Store one event or many.", receipt, {"oneOf": [event, array]})
    events["requestBody"]["content"]["application/jsonl"] = {"schema": {"type": "string"}}
    events["responses"]["207"] = _json(receipt, "Some events were invalid. The others are stored.")
    events["responses"]["422"] = _json(receipt, "Every event was invalid.")
    params = {"type": "object", "properties": {"events": array}, "required": ["events"]}
    update = _operation("update", "Store events, as the RPC method does.", receipt, params)
    return {"/api/events": {"post": events}, "/api/update": {"post": update}}


def _monitoring() -> Json:
    about, state = "The namespace's processes, progress, dead letters and alerts.", {"type": "object"}
    ok = {"type": "object", "properties": {"ok": {"const": True}}}
    public: Json = {"security": []}
    metrics = _operation("metrics", "Prometheus metrics.", {})
    metrics["responses"]["200"]["content"] = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "/api/status": {
            "get": _operation("get_status", about, state),
            "post": _operation("status", about, state),
        },
        "/health/live": {"get": _operation("live", "Fails if a restart would help.", ok) | public},
        "/health/ready": {"get": _operation("ready", "Fails if queries should go elsewhere.", ok) | public},
        "/metrics": {"get": metrics},
    }
