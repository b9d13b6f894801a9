"""Matrix products with the epilogues that are to share their kernel."""

from graphs import torch

F = torch.nn.functional

#: Of an input, two weights, their biases, and a residual.
EPILOGUES = {
    "plain": lambda x, w, v, a, b, r: F.linear(x, w, a),
    "residual": lambda x, w, v, a, b, r: F.linear(x, w, a) + r,
    "activation": lambda x, w, v, a, b, r: F.gelu(F.linear(x, w, a)),
    "swiglu": lambda x, w, v, a, b, r: F.silu(F.linear(x, w, a)) * F.linear(x, v, b),
    "geglu": lambda x, w, v, a, b, r: (
        F.gelu(F.linear(x, w, a), approximate="tanh") * F.linear(x, v, b)
    ),
}
