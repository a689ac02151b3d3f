"""What a model says about itself in its results, so that reading them guesses nothing."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesmix.data.constant_data import TextVariable
from bayesmix.families import layout_from_json
from bayesmix.families.base.spec import Layout

# A manifest travels as the one label of this dimension, on a placeholder of this name.
DIMENSION, PLACEHOLDER = "manifest_json", "mixture_manifest"


@dataclass(frozen=True)
class Manifest:
    """A model's layout, and what its variables are.

    Attributes
    ----------
    names : dict
        From each role that reaches the rows, and from "y" for the rows, to its variable's name.
    component_axes : dict
        From a posterior variable's name to the axes, after chain and draw, that follow the
        components; none if it is free of their labels. One that is not listed depends on the
        labels in some other way, as `means[0] - means[1]` does.
    """

    layout: Layout
    names: dict[str, str]
    component_axes: dict[str, list[int]]

    def pack(self) -> dict[str, TextVariable]:
        """In the form of `data.constant_data.pack`."""
        text = json.dumps(vars(self) | {"layout": self.layout.to_json()})
        return {PLACEHOLDER: (np.zeros(1), (DIMENSION,), {DIMENSION: [text]})}

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        return cls(layout_from_json(stored.pop("layout")), **stored)
