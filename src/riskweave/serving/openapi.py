"""The OpenAPI document, made from the routes and the table schemas so that it cannot drift from them."""

import re
from collections.abc import Sequence
from typing import Any

from riskweave.serving.access import SCOPES
from riskweave.serving.asgi import Route
from riskweave.serving.tensors import INPUT, OUTPUT
from riskweave.tables.schema import LEVELS, TABLES, Column, Table

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "number"}
_INTEGER: Schema = {"type": "integer"}
_BOOLEAN: Schema = {"type": "boolean"}
_TIME: Schema = {"type": "string", "format": "date-time"}
_ANY: Schema = {}

_FEED_PARAMETERS = [
    {"name": "cursor", "in": "query", "schema": _INTEGER | {"minimum": 0, "default": 0}},
    {"name": "limit", "in": "query", "schema": _INTEGER | {"minimum": 1, "default": 100}},
]


def document(routes: Sequence[Route], version: str) -> Schema:
    return {
        "openapi": "3.1.0",
        "info": {"title": "Riskweave", "version": version},
        "paths": {route.path: {route.method.lower(): _operation(route)} for route in routes},
        "components": {
            "schemas": _requests() | _answers() | _inference_protocol(),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route) -> Schema:
    def content(name: str) -> Schema:
        return {"application/json": {"schema": _ref(name)}}

    names = re.findall(r"{(\w+)}", route.path)
    answer = content(route.gives) if route.gives else {"text/plain": {"schema": _TEXT}}
    operation: Schema = {
        "summary": route.handler.__doc__,
        "parameters": [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in names],
        "responses": {
            "200": {"description": "Done.", "content": answer},
            "default": {"description": "What went wrong, and how to mend it.", "content": content("Error")},
        },
    }
    if route.name == "feed":
        operation["parameters"] = _FEED_PARAMETERS
    if route.takes:
        operation["requestBody"] = {"required": True, "content": content(route.takes)}
    if route.needs != "nothing":  # the empty alternative is a server on loopback with no tokens
        operation["security"] = [{"token": [route.needs] if route.needs in SCOPES else []}, {}]
    return operation


def _requests() -> dict[str, Schema]:
    example = {"transactions": [{"id": "t1", "time": "2027-01-02T10:00:00Z", "account": "a1", "amount": 57.16}]}
    events = {name: _list(_ref(name)) for name in TABLES if name != "labels"}
    labels = _object({"labels": _list(_ref("labels"))})
    return {name: _row(table) for name, table in TABLES.items()} | {
        "Instance": _object({}, events) | {"examples": [example]},
        "Instances": _object({"instances": _list(_ref("Instance"))}),
        "Events": {"anyOf": [_ref("Instances"), _ref("Instance")]},
        "Labels": {"anyOf": [labels, _list(_ref("labels")), _object({"instances": _list(labels)})]},
    }


def _answers() -> dict[str, Schema]:
    numbers = {"type": "object", "additionalProperties": _NUMBER}
    reason = {"signal": _TEXT, "value": _ANY, "usual": _ANY, "contribution": _NUMBER, "text": _TEXT}
    evidence: Schema = {
        "features": {"type": "object"},
        "signals": numbers,
        "members": numbers,
        "baseline": _NUMBER,
        **dict.fromkeys(("words", "actions", "accounts", "ties"), _list({"type": "object"})),
    }
    decision = _object(
        {
            "decision_id": _TEXT,
            "level": _choice(*LEVELS),
            "id": _TEXT,
            "time": _TIME,
            "score": _NUMBER | {"minimum": 0, "maximum": 1, "description": "A calibrated probability."},
            "decision": _choice("allow", "review", "block"),
            "reasons": _list(_object(reason)),
            "model_version": _TEXT,
            "as_of": _TIME,
            "stage": _choice("initial", "final"),
        },
        {
            "start": _TIME,
            "end": _TIME,
            "evidence": _object({}, evidence),
            "rationale": _object({"text": _TEXT, "source": _choice("llm", "reasons")}),
        },
    )
    return {
        "Decision": decision,
        "Predictions": _object({"predictions": _list(_list(_ref("Decision")))}),
        "Feed": _object({"decisions": _list(_ref("Decision")), "cursor": _INTEGER}),
        "Stored": _object({"stored": _INTEGER | {"description": "Rows that were not stored before."}}),
        "Models": _object({"models": _list(_TEXT)}),
        "Alive": _object({"status": _choice("alive")}),
        "Live": _object({"live": _BOOLEAN}),
        "Ready": _object({"ready": _BOOLEAN}, {"name": _TEXT}),
        "OpenAPI": {"type": "object"},
        "Error": _object({"error": _TEXT}),
    }


def _inference_protocol() -> dict[str, Schema]:
    def tensors(name: str, element: Schema | None = None) -> Schema:
        fields = {"name": _choice(name), "datatype": _choice("BYTES"), "shape": _list(_INTEGER)}
        if element:
            fields["data"] = _list(_TEXT | {"contentMediaType": "application/json", "contentSchema": element})
        return _list(_object(fields)) | {"minItems": 1, "maxItems": 1}

    parameters = _object({}, {"explain": _BOOLEAN, "binary_data_output": _BOOLEAN})
    model = {"name": _TEXT, "platform": _TEXT, "versions": _list(_TEXT)}
    return {
        "InferRequest": _object({"inputs": tensors(INPUT, _ref("Instance"))}, {"id": _TEXT, "parameters": parameters}),
        "InferResponse": _object(
            {"model_name": _TEXT, "id": _TEXT, "outputs": tensors(OUTPUT, _list(_ref("Decision")))}
        ),
        "ModelMetadata": _object(model | {"inputs": tensors(INPUT), "outputs": tensors(OUTPUT)}),
        "ServerMetadata": _object({"name": _TEXT, "version": _TEXT, "extensions": _list(_TEXT)}),
    }


def _row(table: Table) -> Schema:
    return _object(
        {column.name: _cell(column) for column in table.columns if column.required},
        {c.name: {"anyOf": [_cell(c), {"type": "null"}]} for c in table.columns if not c.required},
    )


def _cell(column: Column) -> Schema:
    kinds = {"id": {"type": ["string", "integer"]}, "time": _TIME, "number": _NUMBER, "text": _TEXT}
    return _choice(*column.choices) if column.kind == "choice" else kinds[column.kind]


def _object(required: dict[str, Schema], optional: dict[str, Schema] | None = None) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
