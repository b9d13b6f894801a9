//===- Accesses.cpp - A cursor's loads and stores -------------------------===//
//
// An address that moves evenly through a tile, under bounds that each cut one
// axis, is a box: one `tile.load` or `tile.store`. Any other access has an
// offset for each element.
//
//===----------------------------------------------------------------------===//

#include "Cursor.h"

namespace tilewright::graph {

using namespace tile;

/// More than any GPU's last cache holds.
constexpr int64_t kCacheBytes = 64 << 20;

bool Cursor::isLinear(const Index &value) const {
  return llvm::all_of(value.terms(), [&](const Index::Term &term) {
    return llvm::count_if(term.atoms,
                          [&](Atom atom) {
                            return nest.space.variablesOf(atom) & varying();
                          }) <= 1 &&
           llvm::all_of(term.atoms, [&](Atom atom) {
             return atom.kind == Atom::Variable ||
                    !(nest.space.variablesOf(atom) & varying());
           });
  });
}

std::optional<Cursor::Box>
Cursor::boxOf(const Index &address, const Guard &guard, Variables variables) {
  auto slopeOf = [&](const Index &value, unsigned axis) {
    return axes[axis].set() & varying()
               ? value.slope(variableAtom(*axes[axis].variable)) *
                     axes[axis].step
               : Index();
  };
  if (!isLinear(address) || llvm::any_of(guard, [&](const Bound &bound) {
        Variables moving = nest.space.variablesOf(bound.value) & varying();
        return moving &&
               (!isLinear(bound.value) || std::popcount(moving) > 1 ||
                slopeOf(bound.value, moving == axes[1].set()).constant() <= 0);
      }))
    return std::nullopt;

  Box box = {scalar(address), {}, {}};
  Value zero = index.constant(0);
  for (unsigned axis : {0, 1}) {
    bool isSpanned = axes[axis].set() & variables;
    box.strides[axis] = scalar(slopeOf(address, axis));
    box.ranges[axis] =
        (isSpanned ? rangeOf(axis) : std::nullopt)
            .value_or(
                Range{zero, index.constant(isSpanned ? axes[axis].extent : 1)});
    box.startsInside |= isSpanned && axes[axis].peeledTo && !style.isPastHead;
  }
  for (const Bound &bound : guard) {
    Variables moving = nest.space.variablesOf(bound.value) & varying();
    Value origin = scalar(bound.value), extent = scalar(bound.extent);
    unsigned axis = moving && moving == axes[1].set();
    Range &range = box.ranges[axis];
    if (!moving) {
      range.last = index.select(
          index.fold<arith::CmpIOp>(arith::CmpIPredicate::ult, origin, extent),
          range.last, zero);
      continue;
    }
    Value slope = scalar(slopeOf(bound.value, axis));
    auto reaching = [&](Value target) {
      return index.fold<arith::CeilDivSIOp>(index.sub(target, origin), slope);
    };
    range.first = index.fold<arith::MaxSIOp>(range.first, reaching(zero));
    range.last = index.min(range.last, reaching(extent));
    box.startsInside = true;
  }

  box.isTransposed = style.transposes && slopeOf(address, 0) == 1 &&
                     slopeOf(address, 1) != 1 && axes[1].set() & variables;
  if (const Axis &along = axes[!box.isTransposed];
      slopeOf(address, !box.isTransposed) == 1)
    box.alignment =
        (address - variableAtom(*along.variable) - along.peeledTo.value_or(0))
            .alignment(std::gcd(along.run, along.extent));
  if (box.isTransposed) {
    std::swap(box.strides[0], box.strides[1]);
    std::swap(box.ranges[0], box.ranges[1]);
  }
  return box;
}

bool Cursor::isPadded(const Box &box, Type element) const {
  return style.prefersPadded && !box.startsInside &&
         (!style.needsAlignment ||
          box.alignment * bytesOf(element) >= hw::kVectorBytes);
}

std::optional<Cursor::Grouped> Cursor::groupedOf(const Index &value) const {
  const Axis &cols = axes[1];
  if (!style.groupsColumns || !llvm::isPowerOf2_64(cols.extent))
    return std::nullopt;
  Index col = variableAtom(*cols.variable);
  Grouped grouped = {value};
  // One more bit gives the step from tile to tile.
  grouped.weights.resize(llvm::Log2_64(cols.extent) + 1);
  bool isDivided = false;
  for (const Index::Term &term : value.terms()) {
    if (term.atoms.size() != 1 || std::abs(term.coefficient) > cols.extent)
      continue;
    Atom atom = term.atoms[0];
    int64_t divisor = Index(atom) == col;
    if (atom.kind == Atom::Quotient &&
        nest.space.quotient(atom).dividend == col)
      divisor = nest.space.quotient(atom).divisor.constant().value_or(0);
    if (divisor <= 0 || !llvm::isPowerOf2_64(divisor))
      continue;
    Index own = Index(atom) * term.coefficient;
    grouped.rest = grouped.rest - own;
    if (divisor > cols.extent)
      grouped.start = grouped.start + own;
    for (auto [bit, weight] : llvm::enumerate(grouped.weights))
      weight += term.coefficient * ((int64_t(1) << bit) / divisor);
    isDivided |= divisor > 1;
  }
  grouped.start = grouped.start + kernel.space.divide(col, cols.extent) *
                                      grouped.weights.pop_back_val();
  if (!isDivided || nest.space.variablesOf(grouped.rest) & cols.set())
    return std::nullopt;
  return grouped;
}

Value Cursor::offsetsOf(const Grouped &grouped) {
  RankedTensorType type = typeOf(axes[1].set(), builder.getI32Type());
  auto all = [&](int64_t n) {
    return splat(type, builder.getIntegerAttr(type.getElementType(), n));
  };
  Value iota = IotaOp::create(builder, index.loc, type, 1), sum = all(0);
  // Field by field, so that the CUDA compiler sees which are the same in a
  // thread.
  ArrayRef<int64_t> weights = grouped.weights;
  for (int64_t low = 0, high = 1; low < std::ssize(weights); low = high++) {
    while (high < std::ssize(weights) && weights[high] == 2 * weights[high - 1])
      ++high;
    Value field =
        index.fold<arith::AndIOp>(index.fold<arith::ShRUIOp>(iota, all(low)),
                                  all((1 << (high - low)) - 1));
    if (weights[low])
      sum = index.add(sum, index.mul(field, all(weights[low])));
  }
  return sum;
}

Value Cursor::loadGrouped(const Node &node) {
  constexpr int64_t kMostScales = 8;
  std::optional<Grouped> grouped = groupedOf(node.index);
  if (!grouped || !node.guard.empty() || !isLinear(grouped->rest) ||
      !(node.variables & axes[0].set()))
    return {};
  // How far the elements of the first `count` columns reach, if none lies
  // before the first's.
  auto reachOf = [&](int64_t count) -> int64_t {
    int64_t most = 0;
    for (int64_t col : llvm::seq(count)) {
      int64_t offset = 0;
      for (auto [bit, weight] : llvm::enumerate(grouped->weights))
        offset += (col >> bit & 1) * weight;
      if (offset < 0)
        return 0;
      most = std::max(most, offset);
    }
    return most + 1;
  };
  const Axis &cols = axes[1];
  int64_t width = reachOf(cols.extent), unit = hw::kVectorBytes;
  int64_t length = *nest.space.extent(*cols.variable).constant();
  bool isFew = width <= kMostScales;
  if (width == 0 ||
      (!isFew && (width * bytesOf(node.type) < hw::kLineBytes / 2 ||
                  width > cols.extent ||
                  grouped->rest.alignment(unit) * bytesOf(node.type) < unit)))
    return {};
  Value zero = index.constant(0), one = index.constant(1);
  Value whole = index.constant(width), valid = whole;
  if (int64_t tail = length % cols.extent)
    valid = index.select(
        index.less(starts.at(*cols.variable), index.constant(length - tail)),
        whole, index.constant(reachOf(tail)));
  std::optional<Range> range = rangeOf(0);
  Value rows = range ? range->last : index.constant(axes[0].extent);
  Value base = kernel.parameter(node.buffer), start = scalar(node.index);
  Value pitch = scalar(node.index.slope(variableAtom(*axes[0].variable)));
  Value offsets = offsetsOf(*grouped);
  // Scales are quicker to load into registers, a column at a time.
  if (isFew) {
    const Buffer &buffer = nest.buffers[node.buffer];
    Value result;
    for (int64_t number : llvm::seq(width)) {
      Value col = index.constant(number);
      Value column = broadcast(
          LoadOp::create(builder, index.loc, typeOf(axes[0].set(), node.type),
                         base, index.add(start, col), pitch, one, rows,
                         index.min(index.sub(valid, col), one), zero, zero,
                         scalar(buffer.begin), scalar(buffer.end), 1, false),
          node.variables);
      Value isOwn = index.fold<arith::CmpIOp>(
          arith::CmpIPredicate::eq, offsets,
          splat(tile::typeOf(offsets), builder.getI32IntegerAttr(number)));
      result = result ? index.select(broadcast(isOwn, node.variables), column,
                                     result)
                      : column;
    }
    return result;
  }
  Value packed =
      LoadOp::create(builder, index.loc,
                     RankedTensorType::get({axes[0].extent, width}, node.type),
                     base, start, pitch, one, rows, valid);
  Value down = IotaOp::create(builder, index.loc,
                              typeOf(node.variables, builder.getI32Type()), 0);
  return GatherOp::create(builder, index.loc, typeOf(node.variables, node.type),
                          packed, down, broadcast(offsets, node.variables));
}

Value Cursor::load(const Node &node) {
  if (Value repeated = loadGrouped(node))
    return repeated;
  RankedTensorType type = typeOf(node.variables, node.type);
  Value base = kernel.parameter(node.buffer);
  std::optional<Box> box = boxOf(node.index, node.guard, node.variables);
  if (!box) {
    Value offsets = spread(node.index, node.variables);
    Value enabled = holds(node.guard, node.variables);
    return LoadEachOp::create(
        builder, index.loc, type, base, offsets,
        both(enabled, exists(node.variables), node.variables));
  }
  if (box->isTransposed)
    type = type.clone({type.getDimSize(1), type.getDimSize(0)});
  auto [rows, cols] = box->ranges;
  const Buffer &buffer = nest.buffers[node.buffer];
  Value tile;
  if (isPadded(*box, node.type)) {
    tile =
        LoadOp::create(builder, index.loc, type, base, box->offset,
                       box->strides[0], box->strides[1], rows.last, cols.last);
  } else {
    Value begin = scalar(buffer.begin), end = scalar(buffer.end);
    // No cache could keep it for the next kernel, or none needs it.
    int64_t bytes = nest.most(node.variables) * bytesOf(node.type);
    bool isStreamed =
        (nest.isWeights(node) || (style.readsOnce && bytes > kCacheBytes)) &&
        node.variables == (placed & ~style.parts) &&
        llvm::count_if(nest.nodes, [&](const Node &other) {
          return other.kind == Node::Load && other.buffer == node.buffer;
        }) == 1;
    tile = LoadOp::create(builder, index.loc, type, base, box->offset,
                          box->strides[0], box->strides[1], rows.last,
                          cols.last, rows.first, cols.first, begin, end,
                          box->alignment, isStreamed);
  }
  return box->isTransposed ? TransposeOp::create(builder, index.loc, tile)
                           : tile;
}

void Cursor::store(const Store &store, Variables once) {
  Value tile = broadcast(get(store.value), store.variables);
  // No node has the address's data as an operand, as a load has.
  nest.space.forEachAtom(store.address, [&](Atom atom) {
    if (atom.kind == Atom::Datum)
      get(nest.space.datum(atom).node);
  });
  Value base = kernel.parameter(store.buffer);
  Value isWanted = arith::ConstantIntOp::create(builder, index.loc, 1, 1);
  for (unsigned variable : listOf(once & ~store.variables))
    isWanted = index.fold<arith::AndIOp>(firsts.at(variable), isWanted);
  std::optional<Box> box = boxOf(store.address, {}, store.variables);
  if (!box) {
    Value offsets = spread(store.address, store.variables);
    Value enabled = index.fold<SplatOp>(
        typeOf(store.variables, builder.getI1Type()), isWanted);
    StoreEachOp::create(builder, index.loc, base, offsets,
                        both(enabled, exists(store.variables), store.variables),
                        tile, nullptr);
    return;
  }
  if (box->isTransposed)
    tile = TransposeOp::create(builder, index.loc, tile);
  auto [rows, cols] = box->ranges;
  rows.last = index.select(isWanted, rows.last, index.constant(0));
  if (isPadded(*box, getElementTypeOrSelf(tile)))
    StoreOp::create(builder, index.loc, base, box->offset, box->strides[0],
                    box->strides[1], rows.last, cols.last, tile);
  else
    StoreOp::create(builder, index.loc, base, box->offset, box->strides[0],
                    box->strides[1], rows.last, cols.last, tile, rows.first,
                    cols.first, box->alignment, false);
}

} // namespace tilewright::graph
