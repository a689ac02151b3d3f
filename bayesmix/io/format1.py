"""The groups of a file of format 1, as they are today."""

import json

from bayesmix.support.fit_file import Groups

_DIMS = {"variable": "feature", "variable_bis": "feature_bis", "count_variable": "count_feature"}


def upgrade(groups: Groups) -> Groups:
    groups = {
        name: group.rename({old: new for old, new in _DIMS.items() if old in group.dims})
        for name, group in groups.items()
    }
    constants = groups["constant_data"]
    schema = _with_kinds(constants["schema_json"].item())
    return groups | {"constant_data": constants.assign_coords(schema_json=[schema])}


def _with_kinds(schema: str) -> str:
    stored = json.loads(schema)
    stored["kinds"] = {
        "continuous": dict(zip(stored.pop("continuous"), stored.pop("resolution"), strict=True)),
        "categorical": stored.pop("categorical"),
        "counts": dict.fromkeys(stored.pop("counts")),
    }
    return json.dumps(stored)
