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

Value Cursor::load(const Node &node) {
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
    // No cache could keep it for the next kernel.
    bool isStreamed =
        style.readsOnce && node.variables == (placed & ~style.parts) &&
        nest.most(node.variables) * bytesOf(node.type) > kCacheBytes &&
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
