"""Stable sorts and top-k, as sorts of integer keys.

From the top, an element's key holds:

- Its rank: an integer that is less for a value that comes earlier. NaN is greater than any
  number, and the two zeros rank alike.
- Its position, so that equal values keep their order.
- The sign of a float, which the rank of a zero has lost.

So both results are read from the sorted keys. A key has 32 bits if that is enough, and else 64.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import ufuncs, views
from .bounded import Most
from .elements import DTYPES, I32, I64, DType
from .function import Plain, Tensor
from .loops import Loops
from .scalars import Scalar, bitcast, cast, constant, element, lookup, position, positions, where
from .sizes import Size, product

#: The longest rows that `sort` takes whole. One block sorts each.
LONGEST = 8192
#: A lone row may be so long, since positions in it have 32 bits.
LONGEST_VECTOR = 1 << 29
#: Above this length, a top-k is quicker if it first rules most chunks of its row out.
_LONGEST_UNCHUNKED = 1024
#: A chunk is at least a sector of memory.
_LEAST_CHUNK = 16
#: A GPU runs so many threads at once, with time to spare for each.
_IDLE_THREADS = 1 << 15


def _integer_like(dtype: DType) -> DType:
    return DTYPES[f"int{dtype.bits}"]


def _rank_of(x: Scalar, is_descending: bool) -> Scalar:
    """It fits in `_rank_bits`, as a signed number."""
    wide = I32 if _rank_bits(x.dtype) <= 32 else I64
    if not x.dtype.is_float:
        rank = cast(x, wide) ^ int(I64.limits[0]) if x.dtype.name == "uint64" else cast(x, wide)
        return ~rank if is_descending else rank
    most = (1 << x.dtype.bits - 1) - 1
    infinity = most & -(1 << x.dtype.digits - 1)
    bits = cast(bitcast(x, _integer_like(x.dtype)), wide)
    size = bits & most
    signed = where(bits >= 0 if is_descending else bits < 0, -size, size)
    return where(size > infinity, -most if is_descending else most, signed)


def _rank_bits(dtype: DType) -> int:
    return min(dtype.bits + (dtype.kind in ("bool", "unsigned")), 64)


@dataclass(frozen=True)
class Keys:
    """How a rank and some lower bits share an integer."""

    dtype: DType
    shift: int

    @staticmethod
    def of(rank_bits: int, low_bits: int) -> "Keys":
        if rank_bits + low_bits <= 32:
            return Keys(I32, low_bits)
        # Each half is then a register.
        return Keys(I64, 32 if rank_bits <= 32 else low_bits)

    def pack(self, rank: Scalar, low: Scalar) -> Scalar:
        return cast(rank, self.dtype) << self.shift | cast(low, self.dtype)

    def rank_in(self, key: Scalar) -> Scalar:
        return key >> self.shift

    def low_in(self, key: Scalar) -> Scalar:
        return key & (1 << self.shift) - 1


def position_bits(length: Size) -> int:
    """A symbolic length is at most `LONGEST`."""
    return ((length if isinstance(length, int) else LONGEST) - 1).bit_length()


def least(keys: Tensor, count: Size) -> Tensor:
    """The least of each row, in order. `count` is static, unless it is the rows' length."""
    shape = views.with_extent(keys.shape, -1, count)
    result = Tensor(keys.function, shape, keys.dtype, keys.place)
    build = Plain("graph.sort", {"axis": keys.rank - 1}, is_storable=True)
    return keys.function.add_storable(result, [keys], build)


def _take(x: Tensor, at: Scalar) -> Scalar:
    """From each row."""
    return lookup(x, [*positions(x.rank)[:-1], at])


def _order_by(loops: Loops, rank: Scalar, bits: int, count: Size) -> Tensor:
    """The positions of each row's least ranks."""
    keys = Keys.of(bits, position_bits(loops.shape[-1]))
    chosen = least(loops.compute(keys.pack(rank, position(-1))), count)
    return Loops.beside(chosen).compute(cast(keys.low_in(element(chosen)), I32))


def _order_wide(
    x: Tensor, is_descending: bool, order_by: Callable[[Scalar, bool], Tensor]
) -> Scalar:
    """A rank of 64 bits leaves no room in a key. So it sorts by each half in turn, low first.

    `order_by` takes a half, and whether it is the last.
    """
    low = cast(_rank_of(element(x), is_descending), I32) ^ int(I32.limits[0])
    first = order_by(low, False)
    high = _rank_of(_take(x, element(first)), is_descending) >> 32
    return _take(first, element(order_by(high, True)))


def _chunk_for(length: Size, count: Size) -> int | None:
    """The length of chunk with which a top-k sorts the fewest keys, if it is to have chunks."""
    if not isinstance(length, int) or not isinstance(count, int) or length <= _LONGEST_UNCHUNKED:
        return None
    costs = {}
    for chunk in (_LEAST_CHUNK << n for n in range(position_bits(LONGEST))):
        sorts = length // chunk, count * chunk + length % chunk
        if count <= sorts[0] and max(sorts) <= LONGEST:
            costs[chunk] = sum(1 << position_bits(each) for each in sorts)
    best = min(costs, key=costs.__getitem__, default=None)
    return best if best and 2 * costs[best] <= length else None


def _candidates(x: Tensor, count: int, chunk: int, is_descending: bool) -> tuple[Loops, Scalar]:
    """Loops over some positions of each row, among which are its first `count` in order.

    Those lie in the `count` chunks whose own best elements come first, or after the last chunk.
    """
    *batch, length = x.shape
    assert isinstance(length, int)
    chunks, rest = divmod(length, chunk)
    cut = views.reshape(views.slice_along(x, -1, 0, length - rest), (*batch, chunks, chunk))
    best = Loops.beside(cut).reduce("minimum", _rank_of(element(cut), is_descending), [-1])
    chosen = _order_by(Loops.beside(best), element(best), _rank_bits(x.dtype), count)
    own = cast(position(-1), I32)
    number = own >> position_bits(chunk)
    start = where(number < count, _take(chosen, ufuncs.minimum(number, count - 1)), chunks) * chunk
    return Loops.beside(x, (*batch, count * chunk + rest)), start + (own & chunk - 1)


def has_chunks(dtype: DType, length: Size, count: Size) -> bool:
    """If so, `sort` takes rows of any length."""
    return dtype.bits < 64 and _chunk_for(length, count) is not None


def _sort_rows(x: Tensor, count: Size, is_descending: bool) -> tuple[Scalar, Scalar]:
    dtype, length = x.dtype, x.shape[-1]
    if dtype.bits == 64:
        at = _order_wide(
            x,
            is_descending,
            lambda half, is_last: _order_by(
                Loops.beside(x), half, 32, count if is_last else length
            ),
        )
        return _take(x, at), at
    loops, value, at = Loops.beside(x), element(x), cast(position(-1), I32)
    if (chunk := _chunk_for(length, count)) and isinstance(count, int):
        loops, at = _candidates(x, count, chunk, is_descending)
        value = _take(x, at)
    keys = Keys.of(_rank_bits(dtype), position_bits(length) + dtype.is_float)
    if dtype.is_float:
        at = cast(at, keys.dtype) << 1 | cast(bitcast(value, _integer_like(dtype)) < 0, keys.dtype)
    key = element(least(loops.compute(keys.pack(_rank_of(value, is_descending), at)), count))
    rank, low = keys.rank_in(key), keys.low_in(key)
    if not dtype.is_float:
        return cast(~rank if is_descending else rank, dtype), low
    bits = ufuncs.absolute(cast(rank, I32)) | cast(low, I32) << dtype.bits - 1
    return bitcast(cast(bits, _integer_like(dtype)), dtype), low >> 1


def sort(x: Tensor, axis: int, count: Size, *, is_descending: bool) -> tuple[Tensor, Tensor]:
    """The first `count` values in order along an axis, and their positions.

    The axis is at most `LONGEST` long, unless it `has_chunks`. `count` is static, unless it is the
    axis' length.
    """
    if not x.rank:
        return x, Loops.beside(x).compute(constant(0, I64))
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], order[axis]
    rows = views.permute_dims(x, order)
    values, at = _sort_rows(rows, count, is_descending)
    loops = Loops.beside(rows, views.with_extent(rows.shape, -1, count))
    return (
        views.permute_dims(loops.compute(values), order),
        views.permute_dims(loops.compute(cast(at, I64)), order),
    )


def _key_at(keys: Tensor, at: Scalar) -> Scalar:
    """Of a vector whose length is a power of two. The position wraps, and so needs no check."""
    (length,) = keys.shape
    assert isinstance(length, int)
    return lookup(keys, [at & length - 1])


def _search(
    loops: Loops, least: Scalar, most: Scalar, span: int, holds: Callable[[Scalar], Scalar]
) -> Scalar:
    """The last number that `holds`, from `least` to `most`, which are at most `span` apart.

    Those that do come first, and `least` is taken to.
    """
    # Each round waits for memory. So if threads are to spare, it tries three numbers and not one.
    count = product(loops.shape)
    bits = 2 if isinstance(count, int) and count <= _IDLE_THREADS else 1
    found = least
    for shift in reversed(range(0, span.bit_length(), bits)):
        steps = [n << shift for n in range(1, 1 << bits) if n << shift <= span]
        for tried in [ufuncs.minimum(found + step, most) for step in steps]:
            found = where(holds(tried), tried, found)
    return found


def _merge_pairs(keys: Tensor, run: int) -> Tensor:
    """Merges each two neighbouring sorted runs of a vector.

    Each result searches for how many of those before it come from the first run of its pair.
    """
    loops, own = Loops.beside(keys), cast(position(-1), I32)
    before = own & 2 * run - 1
    first = own - before

    def of(which: int, at: Scalar) -> Scalar:
        return _key_at(keys, first + which * run + at)

    bounds = ufuncs.maximum(before - run, 0), ufuncs.minimum(before, run)
    taken = _search(loops, *bounds, run, lambda n: of(0, n - 1) < of(1, before - n))
    heads = (
        where(at < run, of(which, at), keys.dtype.limits[1])
        for which, at in enumerate([taken, before - taken])
    )
    return loops.compute(ufuncs.minimum(*heads))


def sort_vector(keys: Tensor, most: int) -> Tensor:
    """It has at most `most` keys. Those after them in the result are the greatest possible.

    Blocks sort runs of it, and each round of merges is a kernel.
    """
    (length,), total = keys.shape, 1 << position_bits(most)
    # One block sorts so many bits in the time that it would take to halve them and merge.
    run = min((1 << 16) // keys.dtype.bits, total)
    greatest = constant(keys.dtype.limits[1], keys.dtype)
    keys = views.concat([keys, Loops.beside(keys, [total - length]).compute(greatest)], 0)
    runs = least(views.reshape(keys, (total // run, run)), run)
    keys = views.reshape(views.segment_set(runs), (total,))
    while run < total:
        keys, run = views.segment_set(_merge_pairs(keys, run)), 2 * run
    return keys


def sort_whole(axis: int, gives_positions: bool, most: Most, operands: Sequence[Tensor]) -> Tensor:
    """A recipe for `bounded`. A vector may be longer than `LONGEST`."""
    (x,) = operands
    length, loops = x.shape[axis], Loops.beside(x)
    if most(length) <= LONGEST:
        return sort(x, axis, length, is_descending=False)[gives_positions]
    keys = Keys.of(32, position_bits(most(length)))

    def order_by(rank: Scalar, _: bool) -> Tensor:
        ordered = sort_vector(loops.compute(keys.pack(rank, position(-1))), most(length))
        key = element(views.slice_along(ordered, 0, 0, length))
        return views.segment_set(loops.compute(cast(keys.low_in(key), I32)))

    if _rank_bits(x.dtype) <= 32:
        at = element(order_by(_rank_of(element(x), False), True))
    else:
        at = _order_wide(x, False, order_by)
    return loops.compute(cast(at, I64) if gives_positions else _take(x, at))


def count_less(keys: Tensor, loops: Loops, limit: Scalar) -> Tensor:
    """How many of what `sort_vector` gave are less than each `limit`."""
    (length,) = keys.shape
    assert isinstance(length, int)
    bounds = constant(0, I32), constant(length, I32)
    return loops.compute(_search(loops, *bounds, length, lambda n: _key_at(keys, n - 1) < limit))
