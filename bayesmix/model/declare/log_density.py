"""Terms of the logp that stay one node each until a function is compiled.

`pm.sample` differentiates the whole logp for every variable before it picks a step, and then uses
none of it. On written-out terms that takes many seconds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob
from pytensor.compile.mode import Mode, optdb
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.graph.replace import _vectorize_node, vectorize_graph
from pytensor.graph.rewriting.basic import in2out

from bayesmix.families.base.pymc import RoleDistribution


class Deferred(Op):
    """Its first input is the distribution's value, and the next are its parameters."""

    __props__ = ("distribution",)

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution

    def written_out(self, *inputs: Any) -> list[Any]:
        raise NotImplementedError

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        """For a mode without rewrites."""
        variables = [each.type() for each in node.inputs]
        given = dict(zip(variables, inputs, strict=True))
        for storage, output in zip(outputs, self.written_out(*variables), strict=True):
            storage[0] = output.eval(
                given, mode=Mode("py", "fast_compile"), on_unused_input="ignore"
            )

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return _pull_back(self, inputs, cotangents)

    def L_op(self, inputs: Any, outputs: Any, output_grads: Any) -> list[Any]:
        """PyTensor 2's name for it."""
        return self.pullback(inputs, outputs, output_grads)


class LogDensity(Deferred):
    def make_node(self, *inputs: Any) -> Apply:
        inputs = tuple(map(pt.as_tensor, inputs))
        n_batch = inputs[0].ndim - len(self.distribution.support_shape)
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=(None,) * n_batch)])

    def written_out(self, *inputs: Any) -> list[Any]:
        return [self.distribution.log_density(inputs[0], **self.distribution.by_name(inputs[1:]))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return Gradient(self.distribution)(*inputs, *cotangents, return_list=True)


class Gradient(Deferred):
    """For each input but the last, which is the cost's gradient in the log density."""

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [each.type.clone(dtype="float64")() for each in inputs[:-1]])

    def written_out(self, *inputs: Any) -> list[Any]:
        return _pull_back(LogDensity(self.distribution), inputs[:-1], inputs[-1:])


def _pull_back(op: Deferred, inputs: Sequence[Any], output_grads: Sequence[Any]) -> list[Any]:
    # Copies, because one input may be a function of another.
    copies = [each.copy() for each in inputs]
    known = {
        output: gradient
        for output, gradient in zip(op.written_out(*copies), output_grads, strict=True)
        if isinstance(gradient, pt.TensorVariable)
    }
    found = pt.grad(
        None, copies, known_grads=known, disconnected_inputs="ignore", null_gradients="return"
    )
    return [
        gradient.astype("float64")
        if isinstance(gradient, pt.TensorVariable)
        else pt.full_like(each, np.nan, "float64")  # It has none.
        for gradient, each in zip(found, inputs, strict=True)
    ]


@_logprob.register(RoleDistribution)
def _role_logp(op: Any, values: Sequence[Any], rng: Any, size: Any, *inputs: Any, **_: Any) -> Any:
    return LogDensity(op)(*values, *inputs)


@node_rewriter([Deferred])
def _write_out(_: Any, node: Apply) -> list[Any]:
    written = node.op.written_out(*node.inputs)
    return [old.type.filter_variable(new) for old, new in zip(node.outputs, written, strict=True)]


@_vectorize_node.register(Deferred)
def _vectorize(op: Deferred, node: Apply, *batched: Any) -> Any:
    core = [each.type() for each in node.inputs]
    return vectorize_graph(op.written_out(*core), dict(zip(core, batched, strict=True)))


optdb.register("bayesmix_write_out", in2out(_write_out), "fast_run", "fast_compile", position=-1)
