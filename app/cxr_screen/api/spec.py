"""Shapes the OpenAPI spec so that a generated client works."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from cxr_screen.errors import Problem

BINARY = {"schema": {"type": "string", "format": "binary"}}
HIDDEN = "x-hidden"  # marks a query parameter that is taken, but not listed


def ref(name: str) -> dict[str, Any]:
    return {"schema": {"$ref": f"#/components/schemas/{name}"}}


def form(*files: str) -> dict[str, Any]:
    fields = dict.fromkeys(files, BINARY["schema"])
    return {"schema": {"type": "object", "properties": fields, "required": list(files)}}


_SHARED = {
    "Problem": TypeAdapter(Problem).json_schema(mode="serialization"),
    "FilmForm": form("file")["schema"],
    "FhirBundle": {"type": "object", "description": "A FHIR R4 collection Bundle"},
}


def _plain_arrays(node: Any) -> None:
    """Generators make a union of a tuple's items, or drop it, where a list would do."""
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _plain_arrays(child)
    items = node.get("prefixItems") if isinstance(node, dict) else None
    if items and all(item == items[0] for item in items):
        node["items"] = node.pop("prefixItems")[0]


def _name_choices(parameter: dict[str, Any], schemas: dict[str, Any]) -> None:
    """Gives all routes one type for a parameter's choices, in place of one each."""
    for option in parameter["schema"].get("anyOf", [parameter["schema"]]):
        if "enum" in option:
            name = parameter["name"].title()
            schemas[name] = {"type": option.pop("type"), "enum": option.pop("enum")}
            option.pop("title", None)
            option |= ref(name)["schema"]


def complete(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        spec = generate()  # FastAPI keeps it, so each step here must bear repeating
        spec["components"]["schemas"].update(_SHARED)
        _plain_arrays(spec["components"])
        for operation in (one for path in spec["paths"].values() for one in path.values()):
            if listed := operation.get("parameters"):
                listed[:] = [one for one in listed if not one["schema"].get(HIDDEN)]
                for parameter in listed:
                    _name_choices(parameter, spec["components"]["schemas"])
        return spec

    app.openapi = openapi  # type: ignore[method-assign]
