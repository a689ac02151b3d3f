"""The groups of a file of format 1, as they are today."""

import json

from bayesmix.data.schema import Schema
from bayesmix.data.screening.findings import rounding, setting_aside
from bayesmix.families import families_of
from bayesmix.families.base.spec import Layout
from bayesmix.families.manifest import Manifest
from bayesmix.support.fit_file import Groups

_DIMS = {"variable": "feature", "variable_bis": "feature_bis", "count_variable": "count_feature"}


def upgrade(groups: Groups) -> Groups:
    groups = {
        name: group.rename({old: new for old, new in _DIMS.items() if old in group.dims})
        for name, group in groups.items()
    }
    constants = groups["constant_data"]
    schema = _with_kinds(constants["schema_json"].item())
    constants = constants.assign_coords(schema_json=[schema])
    for name, (values, dims, coords) in _manifest(groups, Schema.from_json(schema)).pack().items():
        constants = constants.assign({name: (dims, values)}).assign_coords(coords)
    return groups | {"constant_data": constants}


def _manifest(groups: Groups, schema: Schema) -> Manifest:
    """Format 1 says what its variables are only by their names and dimensions."""
    found = {**groups["constant_data"], **groups["observed_data"], **groups["posterior"]}
    rows = [str(name) for name in groups["observed_data"] if str(name).split("::")[-1] == "y"]
    prefix = min(rows, key=len).removesuffix("y")
    dims = found[f"{prefix}precisions"].dims if schema.continuous else ("feature",)
    covariance = "diagonal" if "feature" in dims else "spherical"
    if "feature_bis" in dims:
        covariance = "full" if "component" in dims else "tied"
    layout = Layout(
        families_of(schema, covariance=covariance),
        groups["sample_stats"]["sizes"].shape[-1],
        found[f"{prefix}means"].sizes.get("subcomponent") if schema.continuous else None,
        bool(found.get(f"{prefix}dynamic", False)),
    )
    roles = [role for role in (*layout.roles, "row_weights", "y") if prefix + role in found]
    axes = {
        str(name): [axis for axis, dim in enumerate(variable.dims[2:]) if dim == "component"]
        for name, variable in groups["posterior"].items()
    }
    return Manifest(layout, {role: prefix + role for role in roles}, axes)


def _with_kinds(schema: str) -> str:
    stored = json.loads(schema)
    stored["kinds"] = {
        "continuous": dict(zip(stored.pop("continuous"), stored.pop("resolution"), strict=True)),
        "categorical": stored.pop("categorical"),
        "counts": dict.fromkeys(stored.pop("counts")),
    }
    steps = stored["kinds"]["continuous"].items()
    decisions = [setting_aside(name, why, True) for name, why in stored.pop("set_aside").items()]
    decisions += [rounding(name, step) for name, step in steps if step]
    return json.dumps(stored | {"decisions": decisions, "recodings": []})
