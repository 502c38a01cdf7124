"""The experiment file's JSON Schema, for editors. It describes the file as typed, before templates are filled in."""

import inspect
from typing import Any

from pydantic import TypeAdapter

from factorbench.experiment.inheritance import INHERITED
from factorbench.experiment.knobs import catalogue
from factorbench.experiment.schema import Experiment
from factorbench.experiment.targets import is_one_to_a_device
from factorbench.fields import NUMBER
from factorbench.settings import offered
from factorbench.traffic import TRAFFIC
from factorbench.workloads import WORKLOADS

Schema = dict[str, Any]
_TEMPLATE = {"$ref": "#/$defs/Template"}
_SPELT_NUMBER = {"type": "string", "pattern": f"^{NUMBER.pattern}$"}
# pydantic leaves its own names on the bounds that follow a validator.
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def build() -> Schema:
    strict = Experiment.model_json_schema()
    for name, setting in offered().items():
        written = TypeAdapter(setting.WRITTEN).json_schema()
        strict["$defs"] |= written.pop("$defs", {})
        for section in ("Target", "Control", "Factor"):
            strict["$defs"][section]["additionalProperties"] = False
            strict["$defs"][section]["properties"][name] = written | {"description": inspect.getdoc(setting)}
    for key, registry in (("workload", WORKLOADS), ("traffic", TRAFFIC)):
        kinds, _ = registry.survey()
        for name, kind in kinds.items():
            own = kind.model_json_schema()
            own["properties"]["type"] = {"const": name}
            own["required"] = list(dict.fromkeys(["type", *own.get("required", ())]))
            strict["$defs"] |= own.pop("$defs", {}) | {f"{key}.{name}": own}
            if key == "traffic":
                pps = own["properties"]["pps"]
                pps["anyOf"] = [*pps.get("anyOf", [{"type": "number"}]), {"const": INHERITED}]
        forms = [*({"$ref": f"#/$defs/{key}.{name}"} for name in kinds), {"enum": [*kinds, None]}]
        strict["properties"][key] = {"description": strict["properties"][key]["description"], "anyOf": forms}
        del strict["$defs"][key.title()]
    sections = {name: _section(section) for name, section in strict.pop("$defs").items()}
    # `{swap: false}` is a whole control, and `{knob: rps}` a whole factor.
    sections["Control"].pop("required")
    sections["Factor"].pop("required")
    sections["Factor"]["anyOf"] = [{"required": ["name"]}, {"required": ["knob"]}]
    for section in ("Control", "Factor"):
        sections[section]["properties"]["knob"]["anyOf"] = [{"enum": list(catalogue())}, _TEMPLATE]
    for kind in filter(is_one_to_a_device, sections["Control"]["properties"]):
        sections["Control"]["properties"][kind]["anyOf"].append({"type": ["string", "number"]})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **_section(strict),
        "title": "A factorbench experiment",
        "additionalProperties": {"description": "A variable of your own, for templates."},
        "$defs": {**sections, "Template": {"type": "string", "pattern": r"\{[{%]"}},
    }


def _section(section: Schema) -> Schema:
    return section | {"properties": {key: _value(value) for key, value in section["properties"].items()}}


def _value(schema: Schema) -> Schema:
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    # anyOf in place of oneOf: a section whose `type` is a template fits several.
    choices = schema.get("anyOf") or schema.get("oneOf") or [{k: v for k, v in schema.items() if k not in notes}]
    return notes | {"anyOf": [*(form for choice in choices for form in _forms(choice)), _TEMPLATE]}


def _forms(schema: Schema) -> list[Schema]:
    if "oneOf" in schema:
        return list(schema["oneOf"])
    inner = {k: _value(schema[k]) for k in ("items", "additionalProperties") if isinstance(schema.get(k), dict)}
    if "prefixItems" in schema:
        return [schema | {"prefixItems": [_value(item) for item in schema["prefixItems"]]}]
    plain = {_BOUNDS.get(key, key): value for key, value in schema.items() if key != "title"} | inner
    return [plain, _SPELT_NUMBER] if schema.get("type") in ("integer", "number") else [plain]
