"""The workspace is given back while an op of PyTorch's needs much memory."""

import weakref

import pytest
from graphs import assert_close, make, torch
from tilewright._torch.host import TorchHost

#: Of the workspaces so far.
made = []


@torch.library.custom_op("tilewright_tests::spread", mutates_args=())
def spread(x: torch.Tensor, times: int) -> torch.Tensor:
    spread.held = sum(each().nbytes for each in made if each() is not None)
    return x.repeat(times, 1)


spread.register_fake(lambda x, times: x.repeat(times, 1))


def crossing(x):
    """Its temporary is as large as `x`."""
    y = x.softmax(0)
    return (y * y.sum(1, keepdim=True)).softmax(0).softmax(1)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("times", "is_given_back"), [(4, True), (0, False)])
def test_only_what_lives_through_a_large_op_is_held(
    place, monkeypatch, dynamic, times, is_given_back
):
    allocator = TorchHost.allocator

    def noting_allocator(host, dtype, where):
        def allocate(*layout):
            tensor = allocator(host, dtype, where)(*layout)
            made.extend([weakref.ref(tensor)] * (dtype.name == "uint8"))
            return tensor

        return allocate

    def function(x):
        y = crossing(x)
        kept, wide = y.amax(0), spread(y if times else y[:1], times or 1)
        return crossing(x + wide.sum(0) + kept)

    monkeypatch.setattr(TorchHost, "allocator", noting_allocator)
    made.clear()
    x = make((2000, 2304), place=place)
    got = torch.compile(function, backend="tilewright", dynamic=dynamic)(x)
    assert 0 < spread.held < x.nbytes / 100 if is_given_back else spread.held >= x.nbytes
    assert_close(got, function(x))
