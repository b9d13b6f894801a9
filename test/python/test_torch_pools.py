"""What keeps a CUDA graph's memory safe. None of it needs a GPU."""

import weakref

import pytest
from graphs import torch
from tilewright._runtime.dispatch import Spare
from tilewright._torch import donation, pools


class Graph:
    """It stands for a CUDA graph, which owns its pool's memory."""

    def __init__(self):
        self.memory = torch.arange(12.0)


def lend(pool):
    graph = Graph()
    tensors = pools.unowned([graph.memory[2:], graph.memory.view(3, 4).T])
    return pool.lend(pools.Loan(tensors, graph)), weakref.ref(graph)


@pytest.mark.parametrize("derive", [lambda x: x, torch.detach, lambda x: x[1:], lambda x: x.data])
def test_a_pool_is_lent_while_anything_refers_to_its_memory(derive):
    pool = pools.Pool(0)
    tensors, _ = lend(pool)
    assert tensors[1].stride() == (1, 4) and tensors[0][0] == 2
    kept = derive(tensors[1])
    del tensors
    assert pools.is_lent(kept) and not pools.is_lent(kept + 1) and not pool.is_free()
    del kept
    assert pool.is_free()


def test_a_lent_tensor_keeps_its_graph():
    tensors, graph = lend(pools.Pool(0))
    assert graph() and tensors[0].tolist() == list(range(2, 12))
    del tensors
    assert not graph()


def test_a_lent_tensor_how_spare_only_if_it_alone_is_out_on_its_memory():
    tensors, _ = lend(pool := pools.Pool(0))
    assert not donation.how_spare(tensors, 0)
    del tensors[1]
    assert donation.how_spare(tensors, 0) is Spare.FOR_THE_CALL
    view = tensors[0].detach()
    assert not donation.how_spare(tensors, 0)
    del pool
    assert not donation.how_spare(tensors, 0) and pools.is_lent(view)


def test_copies_keep_every_layout():
    base = torch.arange(24.0).view(4, 6)
    given = [base.T, base[:, ::2], base[0].expand(3, 6), base.int(), base[:0], base[1, 1]]
    copier = pools.Copier(list(map(pools.empty_as, given)))
    copier.copy_in(given)
    torch.testing.assert_close(copier.copy_out(), given, check_stride=True)
