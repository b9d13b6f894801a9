"""Arrays like NumPy's, whose operations run at once if they are small, and are otherwise fused."""

from math import e, inf, nan, pi

from . import _floor  # noqa: F401
from ._array import Array, evaluate
from ._array import binary as _binary
from ._array import unary as _unary
from ._creation import (
    arange,
    array,
    asarray,
    astype,
    eye,
    from_dlpack,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    tril,
    triu,
    zeros,
    zeros_like,
)
from ._distribution import distribute, from_dtensor, placement, to_dtensor, to_local
from ._elementwise import clip, round, where
from ._manipulation import (
    broadcast_arrays,
    broadcast_to,
    concat,
    expand_dims,
    flip,
    matrix_transpose,
    meshgrid,
    moveaxis,
    permute_dims,
    ravel,
    reshape,
    roll,
    squeeze,
    stack,
    swapaxes,
    take,
    transpose,
    unstack,
)
from ._matmuls import matmul, outer, vecdot
from ._types import can_cast, finfo, iinfo, isdtype, result_type
from ._types import resolve as _dtype

# fmt: off
__all__ = [
    "Array", "abs", "absolute", "acos", "acosh", "add", "all", "any", "arange", "arccos", "arccosh",
    "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "argmax", "argmin", "array", "asarray",
    "asin", "asinh", "astype", "atan", "atan2", "atanh", "bfloat16", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "bool", "broadcast_arrays", "broadcast_to", "can_cast", "cbrt", "ceil", "clip", "concat",
    "concatenate", "copysign", "cos", "cosh", "distribute", "divide", "e", "empty", "empty_like",
    "equal", "erf", "evaluate", "exp", "exp2", "expand_dims", "expm1", "eye", "finfo", "flip",
    "float16", "float32", "float64", "floor", "floor_divide", "fmax", "fmin", "fmod", "from_dlpack",
    "from_dtensor", "full", "full_like", "greater", "greater_equal", "hypot", "iinfo", "inf",
    "int8", "int16", "int32", "int64", "invert", "isdtype", "isfinite", "isinf", "isnan",
    "left_shift", "less", "less_equal", "linspace", "log", "log1p", "log2", "log10", "logaddexp",
    "logical_and", "logical_not", "logical_or", "logical_xor", "matmul", "matrix_transpose", "max",
    "maximum", "mean", "meshgrid", "min", "minimum", "mod", "moveaxis", "multiply", "nan",
    "ndarray", "negative", "newaxis", "not_equal", "ones", "ones_like", "outer", "permute_dims",
    "pi", "placement", "positive", "pow", "power", "prod", "ravel", "reciprocal", "remainder",
    "reshape", "result_type", "right_shift", "rint", "roll", "round", "sign", "signbit", "sin",
    "sinh", "sqrt", "square", "squeeze", "stack", "std", "subtract", "sum", "swapaxes", "take",
    "tan", "tanh", "to_dtensor", "to_local", "transpose", "tril", "triu", "true_divide", "trunc",
    "uint8", "uint16", "uint32", "uint64", "unstack", "var", "vecdot", "where", "zeros",
    "zeros_like",
]
# fmt: on
__array_api_version__ = "2023.12"

newaxis = None
ndarray, concatenate = Array, concat
# Zeros cost nothing until they are needed.
empty, empty_like = zeros, zeros_like

sum, prod, mean, var, std = Array.sum, Array.prod, Array.mean, Array.var, Array.std
max, min, argmax, argmin = Array.max, Array.min, Array.argmax, Array.argmin
all, any = Array.all, Array.any

bool = _dtype("bool")
int8, int16, int32, int64 = (_dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (_dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (_dtype(f"float{bits}") for bits in (16, 32, 64))
bfloat16 = _dtype("bfloat16")

abs = absolute = _unary("absolute")
acos = arccos = _unary("arccos")
acosh = arccosh = _unary("arccosh")
asin = arcsin = _unary("arcsin")
asinh = arcsinh = _unary("arcsinh")
atan = arctan = _unary("arctan")
atanh = arctanh = _unary("arctanh")
bitwise_invert = invert = _unary("invert")
cbrt = _unary("cbrt")
ceil = _unary("ceil")
cos = _unary("cos")
cosh = _unary("cosh")
erf = _unary("erf")
exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
floor = _unary("floor")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
log = _unary("log")
log10 = _unary("log10")
log1p = _unary("log1p")
log2 = _unary("log2")
logical_not = _unary("logical_not")
negative = _unary("negative")
positive = _unary("positive")
reciprocal = _unary("reciprocal")
rint = _unary("rint")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")

add = _binary("add")
atan2 = arctan2 = _binary("arctan2")
bitwise_and = _binary("bitwise_and")
bitwise_left_shift = left_shift = _binary("left_shift")
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = right_shift = _binary("right_shift")
bitwise_xor = _binary("bitwise_xor")
copysign = _binary("copysign")
divide = true_divide = _binary("divide")
equal = _binary("equal")
floor_divide = _binary("floor_divide")
fmax = _binary("fmax")
fmin = _binary("fmin")
fmod = _binary("fmod")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
hypot = _binary("hypot")
less = _binary("less")
less_equal = _binary("less_equal")
logaddexp = _binary("logaddexp")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
maximum = _binary("maximum")
minimum = _binary("minimum")
multiply = _binary("multiply")
not_equal = _binary("not_equal")
pow = power = _binary("power")
remainder = mod = _binary("remainder")
subtract = _binary("subtract")
