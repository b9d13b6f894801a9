"""A benchmark's case: a function, descriptions of its inputs, and how to judge its results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

#: A result is right within this relative error, or within twice eager mode's own.
TOLERANCES = {torch.bfloat16: 1e-2, torch.float16: 2e-3, torch.float32: 1e-4}


class Symbolic(int):
    """A size that the compilers are told may change."""


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    dtype: Any
    #: Floats are normal, with this mean and deviation.
    mean: float = 0
    deviation: float = 1
    #: Integers are uniform from 0 up to this, and with `is_distinct` no two are equal.
    below: int = 2
    is_distinct: bool = False
    is_channels_last: bool = False
    #: Whether a backward pass finds its gradient, if it holds floats.
    has_gradient: bool = True
    #: The function writes to it, and it is judged as a result.
    is_updated: bool = False
    #: The share of it that the function must touch, such as the rows that it looks up.
    touched: float = 1
    #: Whether the backward pass must read it again, or a result that is as large.
    is_saved: bool = True

    def make(self, device: str) -> Any:
        if self.dtype.is_floating_point:
            layout = torch.channels_last if self.is_channels_last else torch.contiguous_format
            tensor = torch.empty(self.shape, dtype=self.dtype, device=device, memory_format=layout)
            return tensor.normal_(self.mean, self.deviation)
        if self.is_distinct:
            chosen = torch.randperm(self.below, device=device)[: math.prod(self.shape)]
            return chosen.to(self.dtype, copy=True).view(self.shape)
        return torch.randint(self.below, self.shape, device=device).to(self.dtype)

    @property
    def touched_bytes(self) -> float:
        return float(math.prod(self.shape) * self.dtype.itemsize * self.touched)


def _as_list(results: Any) -> list[Any]:
    if isinstance(results, tuple | list):
        return list(results)
    return [] if results is None else [results]


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    function: Callable[..., Any]
    inputs: Sequence[Input]
    #: The type whose rounding errors are allowed.
    dtype: Any
    #: A step is then the forward pass and the backward pass.
    has_backward: bool = False
    #: The floating-point operations of its matmuls in a step.
    flops: int = 0
    #: It draws random numbers, so only eager mode in the same types and with the same seed agrees.
    is_random: bool = False
    #: Its last result holds positions along the rows of its first input. Ties may be broken either
    #: way, so the elements at those positions are judged.
    gives_positions: bool = False

    @property
    def is_symbolic(self) -> bool:
        return any(isinstance(size, Symbolic) for each in self.inputs for size in each.shape)

    def make_inputs(self, device: str) -> list[Any]:
        return self.prepared([each.make(device) for each in self.inputs])

    def prepared(self, tensors: Sequence[Any]) -> list[Any]:
        """Marks which of the tensors need gradients, and which of their sizes are symbolic."""
        for tensor, each in zip(tensors, self.inputs, strict=True):
            if self.has_backward and each.has_gradient and tensor.is_floating_point():
                tensor.requires_grad_()
            for axis, size in enumerate(each.shape):
                if isinstance(size, Symbolic):
                    torch._dynamo.maybe_mark_dynamic(tensor, axis)
        return list(tensors)

    def make_output_gradients(self, inputs: Sequence[Any]) -> list[Any]:
        """What the backward pass starts from."""
        if not self.has_backward:
            return []
        results = _as_list(self.function(*self._with_copies(inputs)))
        return [torch.randn_like(each) for each in results if each.requires_grad]

    def step(
        self, function: Callable[..., Any], inputs: Sequence[Any], gradients: Sequence[Any]
    ) -> list[Any]:
        """The results of `function`, which stands for this case's, and then any gradients."""
        results = _as_list(function(*inputs))
        if not self.has_backward:
            return results
        ends, leaves = ([x for x in each if x.requires_grad] for each in (results, inputs))
        return [*(x.detach() for x in results), *torch.autograd.grad(ends, leaves, gradients)]

    def outcome(
        self, function: Callable[..., Any], inputs: Sequence[Any], gradients: Sequence[Any]
    ) -> list[Any]:
        """All that a step gives or updates, in a form that can be compared. No input changes."""
        inputs = self._with_copies(inputs)
        torch.manual_seed(0)
        results = self.step(function, inputs, gradients)
        if self.gives_positions:
            results[-1] = inputs[0].gather(-1, results[-1])
        return results + [x for x, each in zip(inputs, self.inputs, strict=True) if each.is_updated]

    def moved_bytes(self, outcome: Sequence[Any], gradients: Sequence[Any]) -> int:
        """The fewest bytes that a step reads and writes."""
        results = outcome[: len(outcome) - sum(each.is_updated for each in self.inputs)]
        total = sum(x.nbytes for x in (*results, *gradients))
        for each in self.inputs:
            # An update of a part overwrites it unread.
            is_rewritten = each.is_updated and each.touched == 1
            is_read_again = self.has_backward and each.is_saved
            total += each.touched_bytes * (1 + (is_rewritten or is_read_again))
        return int(total)

    def _with_copies(self, inputs: Sequence[Any]) -> list[Any]:
        pairs = zip(inputs, self.inputs, strict=True)
        return self.prepared([x.clone() if each.is_updated else x for x, each in pairs])


def relative_error(got: Any, want: Any) -> float:
    if got.shape != want.shape:
        return math.inf
    wide = torch.promote_types(want.dtype, torch.float32)
    difference, size = (float(x.norm()) for x in (got.to(wide) - want, want.to(wide)))
    return difference / size if size else difference


class Judge:
    """Holds outcomes to that of eager mode in a higher precision."""

    def __init__(self, case: Case, inputs: Sequence[Any], gradients: Sequence[Any]) -> None:
        wide = torch.float64 if case.dtype == torch.float32 else torch.float32

        def widened(tensors: Sequence[Any]) -> list[Any]:
            return [x.detach().to(wide) if x.is_floating_point() else x for x in tensors]

        eager = self._want = case.outcome(case.function, inputs, gradients)
        if not case.is_random:
            self._want = case.outcome(case.function, widened(inputs), widened(gradients))
        self._allowed = [max(TOLERANCES[case.dtype], 2 * each) for each in self._errors(eager)]
        self.moved_bytes = case.moved_bytes(eager, gradients)

    def _errors(self, outcome: Sequence[Any]) -> list[float]:
        return [relative_error(*pair) for pair in zip(outcome, self._want, strict=True)]

    def complaint(self, outcome: Sequence[Any]) -> str:
        """Empty if the outcome is right."""
        for n, (error, allowed) in enumerate(
            zip(self._errors(outcome), self._allowed, strict=True)
        ):
            if not error <= allowed < math.inf:
                return f"result {n} is wrong by {error:.2g}, where {allowed:.2g} is allowed"
        return ""
