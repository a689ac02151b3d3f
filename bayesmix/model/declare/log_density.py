"""Terms of the logp that stay one node each until a function is compiled.

`pm.sample` differentiates the whole logp for every variable before it picks a step, and then uses
none of it. On written-out terms that takes many seconds.
"""

from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob
from pytensor.compile.mode import Mode, optdb
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.graph.replace import _vectorize_node, vectorize_graph
from pytensor.graph.rewriting.basic import in2out

from bayesmix.families.base.pymc import RoleDistribution


class Deferred(Op):
    def written_out(self, *inputs: Any) -> Any:
        raise NotImplementedError

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        """For a mode without rewrites."""
        given = {each.type(): value for each, value in zip(node.inputs, inputs, strict=True)}
        mode = Mode("py", "fast_compile")
        outputs[0][0] = self.written_out(*given).eval(given, mode=mode, on_unused_input="ignore")

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [Gradient(self, index)(*inputs, *cotangents) for index in range(len(inputs))]

    def L_op(self, inputs: Any, outputs: Any, output_grads: Any) -> list[Any]:
        """PyTensor 2's name for `pullback`."""
        return self.pullback(inputs, outputs, output_grads)


class LogDensity(Deferred):
    """Of a distribution's value, given its parameters."""

    __props__ = ("distribution",)

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution

    def make_node(self, *inputs: Any) -> Apply:
        inputs = tuple(map(pt.as_tensor, inputs))
        n_batch = inputs[0].ndim - len(self.distribution.support_shape)
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=(None,) * n_batch)])

    def written_out(self, *inputs: Any) -> Any:
        return self.distribution.log_density(inputs[0], **self.distribution.by_name(inputs[1:]))

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if self.distribution.has_gradient:
            return super().pullback(inputs, outputs, cotangents)
        return [grad_not_implemented(self, index, each) for index, each in enumerate(inputs)]


class Gradient(Deferred):
    """In one input of another op. It takes that op's inputs, and the gradient in its output."""

    __props__ = ("op", "index")

    def __init__(self, op: Deferred, index: int) -> None:
        self.op, self.index = op, index

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [inputs[self.index].type.clone(dtype="float64")()])

    def written_out(self, *inputs: Any) -> Any:
        *own, cotangent = inputs
        own[self.index] = own[self.index].copy()  # Another input may be a function of this one.
        known = {self.op.written_out(*own): cotangent}
        found: Any = pt.grad(None, own[self.index], known_grads=known, disconnected_inputs="ignore")
        return found.astype("float64")


@_logprob.register(RoleDistribution)
def _role_logp(op: Any, values: Sequence[Any], rng: Any, size: Any, *inputs: Any, **_: Any) -> Any:
    return LogDensity(op)(*values, *inputs)


@node_rewriter([Deferred])
def _write_out(_: Any, node: Apply) -> list[Any]:
    return [node.outputs[0].type.filter_variable(node.op.written_out(*node.inputs))]


@_vectorize_node.register(Deferred)
def _vectorize(op: Deferred, node: Apply, *batched: Any) -> Any:
    core = [each.type() for each in node.inputs]
    return vectorize_graph([op.written_out(*core)], dict(zip(core, batched, strict=True)))


optdb.register("bayesmix_write_out", in2out(_write_out), "fast_run", "fast_compile", position=-1)
