"""What to write instead, for errors that come from Python itself or from a target's compiler."""

import re

_LACKS = "has no attribute "
#: By what the error says.
_HINTS = {
    rf"{_LACKS}'(load|store|stride)'": "slice the tensor, as in `y[i : i + 64] = x[i : i + 64]`",
    rf"{_LACKS}'(program_id|num_programs)'": "use `tl.block` and `tl.blocks`",
    rf"language' {_LACKS}'(sum|mean|max|min|argmax|argmin)'": "use the tile's method of that name",
    rf"{_LACKS}'(dot|matmul)'": "use `a @ b`",
    rf"{_LACKS}'abs'": "use `abs(x)`",
    rf"{_LACKS}'(sin|cos)'": "Ascend has no such op; load a table",
    rf"'Tile' object {_LACKS}'(to|float|half)'": "use `.astype`",
    rf"'Tile' object {_LACKS}'(reshape|view)'": "use `.T` or `[:, None]`, or slice the tensor anew",
    rf"'Tile' object {_LACKS}'(var|std)'": "subtract the `.mean`, and take that of the squares",
    r"has no len\(\)": "use `.shape[0]`",
    r"'Tensor'": "a tensor is in memory; to compute, load a tile by slicing it, as in `x[:, :]`",
    r"keyword argument '(dim|keepdim)'": "NumPy's names are `axis` and `keepdims`",
    r"does not support ufuncs": "use the functions of `tl`, and pass arrays as arguments",
    r"adjacent along one axis": "loop over the rows, since a single row may have a step",
    r"at least two rows and two columns": "take a longer slice; the tensor's end cuts it short",
    r"but has 'i64'": "narrow the tile first, with `.astype(tl.int32)`",
    r"only a vector core has": "work it out from scalars, as in `x[i]`, or in an earlier kernel",
    r"left overflow": "`left` holds the tile before a `@`",
    r"right overflow": "`right` holds the tile after a `@`",
    r"hole for reserve_buffer": "the tiles that pass between matmuls and other ops are too large",
}


def with_hint(message: str) -> str:
    hint = next((text for said, text in _HINTS.items() if re.search(said, message)), None)
    return f"{message}\nnote: {hint}" if hint else message
