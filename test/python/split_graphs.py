"""What each rank runs for `test_torch_ranks.py`, where the outcomes are judged."""

import gc
import itertools
import os
import random
import time
from dataclasses import dataclass

import pytest
import ranks
import tilewright as tw
from epilogues import EPILOGUES
from graphs import enter_place, run, torch
from tilewright._runtime import report
from torch import distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

F, c10d = torch.nn.functional, torch.ops._c10d_functional
#: A layout has one of these letters for each of an epilogue's operands, or "-" if it has none.
PLACEMENTS = {"R": Replicate(), "0": Shard(0), "1": Shard(1), "P": Partial()}
#: Every rank has all that its part of the result needs.
LINED_UP = ("RRRRRR", "0RRRR0", "R00001")
#: The ranks share out the terms of each product's sums.
SPLIT_SUMS = "111RRR"
#: Rows, depth and columns. No count of ranks divides them, and the third rank gets no columns.
SHAPE = (5, 13, 4)
#: All that is split leaves some rank nothing.
TINY_SHAPES = ((4, 4, 4), (1, 1, 1))
PATTERNS = list(itertools.product(EPILOGUES, (False, True)))


@dataclass
class Outcome:
    got: list
    want: list
    report: report.Report
    #: Whether eager DTensor leaves an epilogue's first product as a partial sum.
    is_partial: bool = False


def fitted(layout, name, has_biases):
    """Without the operands that a pattern lacks."""
    is_gated = name.endswith("glu")
    has = (True, True, is_gated, has_biases, has_biases and is_gated, name == "residual")
    return "".join(letter if it else "-" for letter, it in zip(layout, has, strict=True))


def layouts(name):
    """Every combination for the matrices, and beside two matrices for the bias too.

    Beside three, the biases' are drawn at random to save time, unless ALL_PLACEMENTS is set.
    """

    def choices(*letters):
        return sorted({fitted(each, name, True) for each in itertools.product(*letters)})

    matrices = choices("R01P", "R01P", "R01P", "-", "-", "R01P")
    biases = choices("-", "-", "-", "-R0P", "-R0P", "-")
    if len(matrices) == 4**2 or os.environ.get("ALL_PLACEMENTS"):
        pairs = itertools.product(matrices, biases)
    else:
        pairs = zip(matrices, random.Random(name).choices(biases, k=len(matrices)), strict=True)
    return [m[:3] + b[3:5] + m[5] for m, b in pairs]


class Rank:
    """All ranks draw the same random numbers, so each knows the whole of every tensor."""

    def __init__(self, device):
        self.place = enter_place(device, pytest.MonkeyPatch())
        self.rank, self.count = dist.get_rank(), dist.get_world_size()
        if device == "cuda":
            torch.cuda.set_device(0)
        # A mesh that made its own group would use NCCL, which wants a card for each rank.
        self.mesh = DeviceMesh.from_group(dist.group.WORLD, device)

    def random(self, *shape):
        return torch.randn(shape).to(self.place)

    def split(self, whole, placement):
        if not placement.is_partial():
            return distribute_tensor(whole, self.mesh, [placement], src_data_rank=None)
        terms = self.random(self.count, *whole.shape)
        terms[0] += whole - terms.sum(0)
        return DTensor.from_local(terms[self.rank].clone(), self.mesh, [placement])

    def outcome(self, got, want, collected):
        """Compares shard with shard, since gloo cannot gather on a GPU."""
        pairs = []
        for mine, whole in zip(got, want, strict=True):
            if isinstance(mine, DTensor):
                if mine.placements[0].is_partial():
                    mine = mine.redistribute(placements=[Replicate()])
                mine, whole = mine.to_local(), self.split(whole, mine.placements[0]).to_local()
            pairs.append([each.detach().to("cpu", copy=True) for each in (mine, whole)])
        return Outcome(*zip(*pairs, strict=True), collected)

    def epilogue(self, name, layout, shape=SHAPE, is_summed=False):
        """With `is_summed`, the graph itself makes the result whole."""
        rows, depth, columns = shape
        shapes = [(rows, depth), *[(columns, depth)] * 2, *[(columns,)] * 2, (rows, columns)]
        wholes = {n: self.random(*shapes[n]) / 2 for n, each in enumerate(layout) if each != "-"}
        operands = {n: self.split(x, PLACEMENTS[layout[n]]) for n, x in wholes.items()}

        def function(*given):
            result = EPILOGUES[name](*map(dict(zip(wholes, given, strict=True)).get, range(6)))
            return result.full_tensor() if is_summed and isinstance(result, DTensor) else result

        got, collected = run(function, *operands.values())
        outcome = self.outcome(got, [function(*wholes.values())], collected)
        outcome.is_partial = F.linear(*map(operands.get, (0, 1, 3))).placements[0].is_partial()
        return outcome

    def mlp(self, hidden, dynamic=False):
        """Its result, and the gradients of its input and its parameters."""
        whole = Mlp(10, hidden).to(self.place)
        split = Mlp(10, hidden).to(self.place)
        split.load_state_dict(whole.state_dict())
        # A plain tensor would not tell the last layer that the shards are uneven.
        plan = {name: ColwiseParallel(use_local_output=False) for name in ("gate", "up")}
        parallelize_module(split, self.mesh, plan | {"down": RowwiseParallel()}, src_data_rank=None)
        x, gradient = self.random(2, 3, 10).requires_grad_(), self.random(2, 3, 10)

        def step(module):
            y = module(x)
            return [y, *torch.autograd.grad(y, [x, *module.parameters()], gradient)]

        # The report would miss a backward graph that ran on a GPU's own thread.
        with report.collect() as collected, torch.autograd.set_multithreading_enabled(False):
            got = step(compiled(split, dynamic=dynamic))
        return self.outcome(got, step(whole), collected)

    def by_hand(self, name):
        terms = self.random(self.count, 6, 6)
        function, reference = BY_HAND[name]
        x = terms[self.rank].clone()
        self.let_the_first_rank_run_ahead()
        got, collected = run(lambda x: function(x, dist.group.WORLD.group_name), x)
        return self.outcome(got, [reference(terms)], collected)

    def pending_inputs(self):
        """Results of eager collectives, alone and inside a DTensor, before and after plain ones."""
        function = compiled(lambda x: x.sin() + x.T * x)
        got, want = [], []
        with report.collect() as collected:
            for is_split, is_pending in itertools.product((False, True), (True, False, True, True)):
                whole = self.random(6, 6)
                partial = self.split(whole, Partial())
                self.let_the_first_rank_run_ahead()
                x = partial.redistribute(placements=[Replicate()], async_op=is_pending)
                got.append(function(x if is_split else x.to_local()))
                want.append(whole.sin() + whole.T * whole)
        return self.outcome(got, want, collected)

    def across_a_graph_break(self):
        def function(x):
            total = functional.all_reduce(x * 2, "sum", self.mesh)
            torch._dynamo.graph_break()
            dist.all_reduce(x)
            return total + x

        terms = self.random(self.count, 7)
        collected = tw.explain(function, terms[self.rank].clone())
        got = torch.compile(function, backend="tilewright")(terms[self.rank].clone())
        return self.outcome([got], [3 * terms.sum(0)], collected)

    def segment_set(self):
        def function(x):
            return tw.segment_set(x.sin()).exp()

        whole = self.random(5, 7)
        x = self.split(whole, Shard(1))
        return self.outcome([compiled(function)(x)], [function(whole)], tw.explain(function, x))

    def let_the_first_rank_run_ahead(self):
        """A read before the wait then finds a sum that lacks the other ranks' terms."""
        dist.barrier()
        time.sleep(0.3 * bool(self.rank))


def compiled(function, dynamic=False):
    return torch.compile(function, backend="tilewright", fullgraph=True, dynamic=dynamic)


class Mlp(torch.nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.gate, self.up = torch.nn.Linear(width, hidden), torch.nn.Linear(width, hidden)
        self.down = torch.nn.Linear(hidden, width)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x)) + x


def _read_after_its_wait(x, group):
    total = c10d.all_reduce(x * 2, "sum", group)
    view = total.T
    c10d.wait_tensor(total)
    return view.sin() + total


def _updated_while_it_is_sent(x, group):
    total = c10d.all_reduce(x, "sum", group)
    x.add_(1)
    return c10d.wait_tensor(total) + 1


def _summed_and_read(x, group):
    product = x @ x
    return functional.all_reduce(product, "sum", group) + functional.all_reduce(
        product.relu(), "max", group
    )


#: Of this rank's matrix and a group's name; and of all ranks' matrices.
BY_HAND = {
    "transposed": (
        lambda x, group: functional.all_reduce((x + 1).T[1:], "sum", group).sin(),
        lambda xs: (xs + 1).sum(0).T[1:].sin(),
    ),
    "several": (
        lambda x, group: torch.mul(*functional.all_reduce_coalesced([x + 1, x.T], "sum", group)),
        lambda xs: (xs + 1).sum(0) * xs.sum(0).T,
    ),
    "broadcast": (
        lambda x, group: functional.broadcast(x.sin(), 0, group) + 1,
        lambda xs: xs[0].sin() + 1,
    ),
    "read after its wait": (
        _read_after_its_wait,
        lambda xs: (2 * xs.sum(0)).T.sin() + 2 * xs.sum(0),
    ),
    "updated while it is sent": (_updated_while_it_is_sent, lambda xs: xs.sum(0) + 1),
    "summed and read": (
        _summed_and_read,
        lambda xs: (xs @ xs).sum(0) + (xs @ xs).relu().amax(0),
    ),
}


def run_cases(device, cases):
    """A case is the name of one of `Rank`'s methods, and its arguments."""
    rank = Rank(device)
    # Tracing makes much garbage, and each collection would walk all of PyTorch's modules.
    gc.freeze()
    return {case: getattr(rank, case[0])(*case[1:]) for case in cases}


def outlive_a_rank():
    """The error that a compiled function raises once the last rank is dead."""
    rank = Rank("cpu")
    function = compiled(lambda x: functional.all_reduce(x.sin(), "sum", rank.mesh).cos())
    function(torch.ones(9))
    ranks.kill(rank.count - 1)
    with pytest.raises(RuntimeError) as raised:
        function(torch.ones(9))
    return raised.value.__notes__
