"""Keeping traced and translated graphs in AOTAutograd's cache, so that a warm start skips both."""

import contextlib
import io
import operator
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._functorch import config
from torch._inductor.output_code import OutputCode

from .. import _cache
from .graphs import CompiledGraph

#: Before this, that cache holds only Inductor's code.
_FIRST_VERSION = (2, 11)


def _find_op(name: str) -> Any:
    return operator.attrgetter(name)(torch.ops)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch._ops.OpOverload):
            return _find_op, (str(value),)
        if isinstance(value, torch.fx.GraphModule | torch._ops.HigherOrderOperator):
            raise pickle.PicklingError("a graph inside a graph is not kept")
        return NotImplemented


class _Entry(OutputCode):  # type: ignore[misc]
    def __init__(self, graph: CompiledGraph) -> None:
        # Wrappers copy only an instance's own attributes.
        self._boxed_call, self._time_taken_ns = True, 0
        self._graph: Any = graph
        self._pickled = b""

    def __call__(self, inputs: list[Any]) -> Sequence[Any]:
        return self._graph(inputs)  # type: ignore[no-any-return]

    def prepare_for_serialization(self) -> None:
        """Called on a copy. A graph that cannot be pickled is a miss for those who find it."""
        with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError, RecursionError):
            stream = io.BytesIO()
            with torch._subclasses.fake_tensor.unset_fake_temporarily():
                _Pickler(stream).dump(self._graph)
            self._pickled = stream.getvalue()
        self._graph = None

    def post_compile(self, *_: object) -> None:
        from torch._functorch._aot_autograd.autograd_cache import FXGraphCacheMiss

        if not self._pickled:
            raise FXGraphCacheMiss
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            self._graph = pickle.loads(self._pickled)


def _has_custom_ops(module: Any) -> bool:
    """The cache's key would not change with such an op's fake implementation or its gradient."""
    graphs = (each.graph for each in module.modules() if isinstance(each, torch.fx.GraphModule))
    targets = (node.target for graph in graphs for node in graph.nodes)
    ops = (x for x in targets if isinstance(x, torch._ops.OpOverload | torch._ops.OpOverloadPacket))
    return any(not str(op).startswith(("aten.", "prims.")) for op in ops)


Compiler = Callable[[Any, Any], Any]


@contextlib.contextmanager
def caching(module: Any, settings: Mapping[str, Any]) -> Iterator[Callable[[Compiler], Compiler]]:
    """For a call of AOTAutograd. It gives what to wrap the compilers in."""
    is_traced = isinstance(module, torch.fx.GraphModule)
    is_possible = torch.__version__ >= _FIRST_VERSION and is_traced and _cache.folder()
    if not is_possible or _has_custom_ops(module):
        yield lambda compiler: compiler
        return
    from torch._functorch.aot_autograd import SerializableAOTDispatchCompiler

    from .keys import keying

    def wrap(compiler: Compiler) -> Compiler:
        wrapped: Compiler = SerializableAOTDispatchCompiler(_Entry, lambda *x: _Entry(compiler(*x)))
        return wrapped

    with (
        keying(module, settings),
        config.patch(bundled_autograd_cache=True, force_non_lazy_backward_lowering=True),
    ):
        yield wrap
