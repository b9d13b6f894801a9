"""A functional ATen graph as a function on tensors.

A node has up to two forms. Kernels read the *computed* one. PyTorch, and the caller, get the
*held* one. They differ for a view: kernels index its base, while PyTorch takes a real view of it.
"""

import functools
import operator
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch._higher_order_ops.auto_functionalize import auto_functionalized_v2_dense
from torch.utils._pytree import tree_leaves

from .._linalg import scalars, views
from .._linalg.function import Function, Opaque, Tensor, Value
from .._linalg.loops import Loops
from .._linalg.scalars import Scalar, UnsupportedError
from .._linalg.sizes import contiguous_strides, is_dense
from .._places import CPU
from . import attention, calls, collectives, foreach, inplace, parts, pieces, promises
from .arguments import SYMBOLIC, Arguments
from .binding import Input, Source
from .host import restride
from .lowerings import Op, find_lowering


def _fake(node: Any) -> Any:
    return node.meta.get("val")


def _is_sequence(fake: Any) -> bool:
    return isinstance(fake, tuple | list)


def _is_part(node: Any) -> bool:
    """Whether it picks one of another node's results."""
    if node.target is not operator.getitem:
        return False
    # A list among an op's results is a token, which is indexed at run time.
    return _is_sequence(_fake(node.args[0])) and not _is_part(node.args[0])


def _tensors_of(node: Any) -> list[Any]:
    """Its results, and then its operands."""
    fakes = tree_leaves([_fake(each) for each in (node, *node.all_input_nodes)])
    return [fake for fake in fakes if isinstance(fake, torch.Tensor)]


def _tokens(fake: Any) -> Any:
    return [Value() for _ in fake] if _is_sequence(fake) else Value()


def _source_line(node: Any) -> tuple[str, int]:
    """The innermost frame of the code that the node was traced from."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    return (frames[-1][0], int(frames[-1][1])) if frames else ("", 0)


def _fill(place: str, number: Any) -> Any:
    # Unlike a copy from the host, this can be captured in a CUDA graph.
    return torch.full((), number.item(), dtype=number.dtype, device=place)


def _restride(tensor: Any, *strides: int) -> Any:
    return restride(tensor, strides)


class Translation:
    """Making one builds and finishes `function`."""

    def __init__(self, module: Any) -> None:
        foreach.expand(module.graph)
        attention.rewrite(module)
        collectives.wait_before_reads(module.graph)
        pieces.rewrite(module.graph)
        self._partial_sums = collectives.partial_sums(module.graph)
        *nodes, output = module.graph.nodes
        inputs = [node for node in nodes if node.op == "placeholder"]
        self.function = Function()
        self.arguments = Arguments(self.function, [_fake(node) for node in inputs])
        #: Each entry is a value, or a list of them for a node with several results.
        self._computed: dict[Any, Any] = {}
        self._held: dict[Any, Any] = {}
        self._shared: dict[Any, Any] = {}
        self._sources = {node: Input(n) for n, node in enumerate(inputs)}
        self._in_place = inplace.find_writes(module.graph)
        mutations = []
        for node in nodes:
            if node in self._in_place.dropped:
                continue
            if node.op == "get_attr":
                constant = operator.attrgetter(node.target)(module)
                self._take(node, constant, self.arguments.source_of(constant))
            elif node.op == "placeholder":
                if not isinstance(_fake(node), SYMBOLIC):
                    self._take(node, _fake(node), self._sources[node])
            elif node in self._in_place.writes:
                self._computed[node] = self._held[node] = self._write(self._in_place.writes[node])
            elif node in self._in_place.uncopied:
                self._computed[node] = self._held[node] = self._call_in_place(node)
            elif collectives.is_collective(node):
                self._computed[node] = self._held[node] = self._communicate(node)
            elif calls.is_mutation(node):
                mutations.append(node)
                self._computed[node] = self._held[node] = self._held_form(node.args[0])
            elif not _is_part(node) and not self._is_known_number(node):
                with self._located(node):
                    self._visit(node)
        results = [self._held_form(each) for each in output.args[0]]
        self._mutate(mutations, results)
        if not results and not any(isinstance(x, Tensor) for x in self.function.arguments):
            # The compiler knows a graph by a tensor or a token among its arguments and results.
            self._held_form(None)
        self.function.finish(results)

    def _located(self, node: Any) -> Any:
        return self.function.located(node.name, calls.label(node), _source_line(node))

    def _take(self, node: Any, fake: Any, source: Source) -> None:
        self._computed[node] = self._held[node] = self.arguments.add_tensor(fake, source)

    def _is_known_number(self, node: Any) -> bool:
        return isinstance(_fake(node), SYMBOLIC) and self.arguments.is_known(_fake(node))

    def _visit(self, node: Any) -> None:
        try:
            self._computed[node] = self._lower(node)
            if node in self._partial_sums:
                self._computed[node].is_partial = True
        except UnsupportedError as error:
            reason = str(error) if _tensors_of(node) and not calls.is_view(node) else ""
            self._computed[node] = self._call(node, self._declare(_fake(node)), reason)
            if not calls.is_view(node):
                self._held[node] = self._computed[node]

    def _lower(self, node: Any) -> Any:
        lowering = find_lowering(node)
        fakes = _fake(node) if _is_sequence(_fake(node)) else [_fake(node)]
        if lowering.skips_unused:
            read = {0, *(part.args[1] for part in node.users if part.users)}
            fakes = [fake if n in read else None for n, fake in enumerate(fakes)]
        results = [None if fake is None else self.arguments.describe(fake) for fake in fakes]
        op = Op(node, self.arguments, results, self._shared)

        def operand(each: Any) -> Any:
            return self._operand(each, op.result.place)

        first = 0 if lowering.reads_first else 1
        args, kwargs = torch.fx.node.map_arg((node.args[first:], node.kwargs), operand)
        if all(each is None or 0 in each.shape for each in results):
            made: Any = [each and scalars.constant(0, each.dtype) for each in results]
        else:
            made = lowering.apply(op, args, kwargs)
        parts = zip(made if _is_sequence(made) else [made], results, strict=True)
        tensors = [like and self._finish(part, like, calls.is_view(node)) for part, like in parts]
        return tensors if _is_sequence(_fake(node)) else tensors[0]

    def _finish(self, made: Scalar | Tensor, like: Tensor, is_view: bool) -> Tensor:
        if isinstance(made, Scalar):
            made = Loops.beside(like).compute(scalars.cast(made, like.dtype))
        strides = like.strides or ()
        # A lowering may have padded it.
        if is_view or (made.strides == strides and self.function.is_new(made)):
            return made
        is_kept = is_dense(like.shape, strides)
        return views.stored(made, strides if is_kept else contiguous_strides(like.shape))

    def _operand(self, node: Any, place: str) -> Any:
        """What a lowering gets for another node."""
        if isinstance(_fake(node), (int, float, *SYMBOLIC)):
            return _fake(node)
        tensor = self._computed_form(node)
        if not isinstance(tensor, Tensor):
            self.arguments.describe(_fake(node))
            raise UnsupportedError("an operand is no plain tensor")
        if tensor.place == place:
            return tensor
        if tensor.place != CPU or tensor.shape:
            raise UnsupportedError(f"it copies from {tensor.place} to {place}")
        if item := self.arguments.item(tensor):
            return Loops.over(self.function, place, ()).compute(scalars.cast(item, tensor.dtype))
        moved = Tensor(self.function, (), tensor.dtype, place, ())
        self.function.add_opaque(
            Opaque(functools.partial(_fill, place), [self._held_form(node)], moved)
        )
        return moved

    def _declare(self, fake: Any) -> Any:
        """The results of a node that runs in PyTorch."""
        if _is_sequence(fake):
            return [self.arguments.describe_or_hide(each) for each in fake]
        return self.arguments.describe_or_hide(fake)

    def _call(self, node: Any, results: Any, reason: str = "", after: Sequence[Value] = ()) -> Any:
        run, operands = calls.make_call(node.target, node.args, node.kwargs, self._held_form, after)
        aliases = calls.is_alias(node) or calls.is_foreign(node)
        self._add(node, Opaque(run, operands, results, reason, aliases, calls.has_effect(node)))
        return results

    def _write(self, write: inplace.Write) -> Value:
        """Gives the new version."""
        node, old = write.node, self._held_form(write.old)

        def is_lowered(view: Any) -> bool:
            made = self._computed_form(view)
            return not any(made in each.result_list for each in self.function.opaques.values())

        try:
            if not isinstance(old, Tensor):
                raise UnsupportedError("its operand is no plain tensor")
            with self._located(node):
                operand = functools.partial(self._operand, place=old.place)
                lowered = parts.lower_write(write, self.arguments, operand, is_lowered)
                return self.function.update(old, *lowered)
        except UnsupportedError as error:
            new: Value = replace(old)
            args = (node.target, old, *node.args)
            run, operands = calls.make_call(parts.run_write, args, node.kwargs, self._held_form)
            self._add(node, Opaque(run, operands, new, str(error), True, writes=[(old, new)]))
            return new

    def _call_in_place(self, node: Any) -> list[Value]:
        """For a custom op that writes its operands. Their new versions are its last results."""
        bases, uncopied = node.kwargs["_all_bases"], self._in_place.uncopied[node]
        copied = tuple(n for n in range(len(bases)) if n not in uncopied)
        results: list[Value] = self._declare(_fake(node))
        run, operands = calls.make_call(
            auto_functionalized_v2_dense, (*node.args, copied), node.kwargs, self._held_form
        )
        writes = [(self._held_form(bases[n]), results[n - len(bases)]) for n in sorted(uncopied)]
        reason = "it has no lowering"
        self._add(node, Opaque(run, operands, results, reason, True, True, writes=writes))
        return results

    def _communicate(self, node: Any) -> Any:
        run, operands = calls.make_call(node.target, node.args, node.kwargs, self._held_form)
        if collectives.is_wait(node):
            run = collectives.noting_failure(node, run)
        # A tensor may be copied to suit a kernel, which one in flight must not be.
        is_hidden = collectives.starts_transfer(node)
        results = _tokens(_fake(node)) if is_hidden else self._declare(_fake(node))
        reason = collectives.reason(node)
        # A collective reads its operands until the wait, so an update of them must follow that.
        opaque = Opaque(
            run, operands, results, reason, aliases=True, ordered=True, is_collective=True
        )
        self._add(node, opaque)
        return results

    def _add(self, node: Any, opaque: Opaque) -> None:
        place = next((str(fake.device) for fake in _tensors_of(node)), CPU)
        is_custom = calls.is_operator(node) and calls.is_foreign(node)
        check = functools.partial(promises.check, str(node.target), not is_custom)
        is_capturable = calls.is_capturable(node)
        opaque = replace(
            opaque,
            place=place,
            check=check,
            checks_all=is_custom,
            is_view=calls.is_view(node) and is_capturable,
            is_capturable=is_capturable and not opaque.is_collective,
        )
        with self._located(node):
            self.function.add_opaque(opaque)

    def _computed_form(self, node: Any) -> Any:
        if _is_part(node):
            return self._computed[node.args[0]][node.args[1]]
        return self._computed[node]

    def _held_form(self, node: Any) -> Any:
        if not isinstance(node, torch.fx.Node):
            return self.arguments.add(Value(), self.arguments.source_of(node))
        if node not in self._held:
            self._held[node] = self._hold(node)
        return self._held[node]

    def _hold(self, node: Any) -> Any:
        fake = _fake(node)
        if node in self._sources:
            return self.arguments.add(Value(), self._sources[node])
        if self._is_known_number(node):
            return self.arguments.add(Value(), self.arguments.source_of(fake))
        if _is_part(node):
            return self._held_form(node.args[0])[node.args[1]]
        if calls.is_view(node):
            return self._call(node, _tokens(fake))
        if _is_sequence(fake):
            return list(map(self._with_strides_of, fake, self._computed[node]))
        return self._with_strides_of(fake, self._computed[node])

    def _with_strides_of(self, fake: Any, tensor: Tensor | None) -> Any:
        """Kernels write only dense tensors, but the graph's views count on the fake's strides."""
        if tensor is None:
            return self._held_form(None)
        if self.arguments.describe(fake).strides == tensor.strides:
            return tensor
        result, strides = Value(), [self._held_form(stride) for stride in fake.stride()]
        self.function.add_opaque(
            Opaque(_restride, [tensor, *strides], result, aliases=True, is_capturable=True)
        )
        return result

    def _mutate(self, nodes: Sequence[Any], results: Sequence[Value]) -> None:
        """Applies the writes to inputs, which AOTAutograd leaves to the end of a graph."""
        try:
            updates = [self._update_of(node) for node in nodes]
        except UnsupportedError as error:
            # Whatever reads an input leads to one of these, or has an effect and keeps its order.
            after = [*results, *(self._held_form(x) for n in nodes for x in n.all_input_nodes)]
            for node in nodes:
                self._call(node, Value(), str(error), after)
                self.function.updated.add(self._held_form(calls.base_of(node.args[0])))
                after = []
            return
        for node, (argument, value) in zip(nodes, updates, strict=True):
            with self._located(node):
                self.function.update(argument, value)

    def _update_of(self, node: Any) -> tuple[Tensor, Tensor]:
        argument = self._held[node]
        is_copy = calls.family(node) == "aten.copy_" and node.args[0] in self._sources
        if not is_copy or not isinstance(argument, Tensor):
            raise UnsupportedError("the graph has an update that kernels cannot make")
        with self._located(node):
            value = self._operand(node.args[1], argument.place)
            if (value.shape, value.dtype) != (argument.shape, argument.dtype):
                converted = scalars.cast(scalars.element(value), argument.dtype)
                value = Loops.beside(argument).compute(converted)
        return argument, value
