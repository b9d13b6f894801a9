"""Logits that are saved with their rows padded, as for a vocabulary of 50,257 words.

No caller sees a saved tensor, so its layout is ours to choose. With aligned rows, the matmul stores
wide and the loss loads wide. The gradient, which must be padded for the next matmuls, can then be
stored over it. Both graphs go on from a contiguous copy, which fuses into what reads it.
"""

from typing import Any

import torch

from . import calls
from .lowerings import matmuls

aten = torch.ops.aten


def _pad_rows(x: Any, pitch: int) -> Any:
    return x.new_empty_strided(x.shape, (pitch, 1)).copy_(x)


# This runs only on fake tensors.
_library = torch.library.Library("tilewright", "FRAGMENT")
_library.define("pad_rows(Tensor x, int pitch) -> Tensor")
_library.impl("pad_rows", _pad_rows, "CompositeExplicitAutograd")


def _read_through_a_copy(node: Any, readers: list[Any], source: Any, like: Any) -> None:
    with node.graph.inserting_before(min(readers)):
        options = {"memory_format": torch.contiguous_format}
        copy = node.graph.create_node(
            "call_function", aten.clone.default, (source,), options, "clone"
        )
    copy.meta["val"] = like
    for reader in readers:
        reader.replace_input_with(node, copy)


def _pad(node: Any, taken: Any) -> None:
    """`node` is saved, and `taken` is the backward graph's input for it."""
    graph, fake = node.graph, node.meta["val"]
    pitch = matmuls.pitch_for(fake.shape[1], fake.element_size())
    output, readers = graph.output_node(), _readers(node)
    op = torch.ops.tilewright.pad_rows.default
    with graph.inserting_after(node):
        padded = graph.create_node("call_function", op, (node, pitch), name="pad_rows")
    with fake.fake_mode:
        padded.meta = taken.meta = {"val": op(fake, pitch)}
    output.replace_input_with(node, padded)
    _read_through_a_copy(node, readers, padded, fake)
    _read_through_a_copy(taken, _readers(taken), taken, fake)


def _readers(node: Any) -> list[Any]:
    return [each for each in node.users if each.op != "output"]


def pad_saved(forward: Any, backward: Any, results: int) -> None:
    """The forward graph's outputs past `results` are saved."""
    outputs = forward.graph.output_node().args[0]
    bases = [calls.base_of(x) for x in outputs if isinstance(x, torch.fx.Node)]
    inputs = {node.name: node for node in backward.graph.find_nodes(op="placeholder")}
    for node in outputs[results:]:
        if bases.count(node) != 1 or not matmuls.gains_from_padding(node):
            continue
        taken = inputs.get(node.name)
        if taken and all(_readers(x) and matmuls.is_only_streamed(x) for x in (node, taken)):
            _pad(node, taken)
            forward.recompile()
            backward.recompile()
