//===- Tiles.cpp - Ops that rearrange, fold or multiply tiles -------------===//

#include "Builder.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cpu {
namespace {

using namespace tile;

/// An index, near enough that sums with it cannot overflow.
int64_t near(Frame &frame, Operand index) {
  return std::clamp<int64_t>(frame.integer(index), INT32_MIN, INT32_MAX);
}

Operand iota(Builder &builder, IotaOp op) {
  Shape shape = shapeOf(op);
  (op.getAxis() ? shape.rows : shape.cols) = 1;
  exec::Element element(op.getType().getElementType());
  std::vector<std::byte> elements(shape.size() * element.bytes());
  for (int64_t n = 0; n < shape.size(); ++n)
    element.store(&elements[n * element.bytes()],
                  element.fit({n, static_cast<double>(n)}));
  return builder.registers.createConstant(kindOf(op.getType()), shape,
                                          elements);
}

Operand transpose(Builder &builder, Operand source) {
  if (source.isWord())
    return source;
  Operand result = builder.registers.create(
      source.kind, {source.shape.cols, source.shape.rows});
  builder.emit({source, result}, [=](Frame &frame) {
    copy(frame.view(result), frame.view(source).transposed(), result.shape,
         result.width());
    return true;
  });
  return result;
}

Operand mask(Builder &builder, MaskOp op) {
  Operand source = builder[op.getSource()], other = builder[op.getOther()],
          rows = builder[op.getRows()], cols = builder[op.getCols()];
  Operand result =
      builder.registers.create(source.kind, shapeOf(op), {source, other});
  builder.emit({source, other, result}, [=](Frame &frame) {
    Shape kept{frame.extent(rows, result.shape.rows),
               frame.extent(cols, result.shape.cols)};
    View to = frame.view(result);
    copy(to, frame.view(source), kept, result.width());
    copyAround(to, frame.view(other), result.shape, kept, result.width());
    return true;
  });
  return result;
}

Operand extract(Builder &builder, ExtractOp op) {
  Operand source = builder[op.getSource()], row = builder[op.getRow()],
          col = builder[op.getCol()];
  Operand result = builder.registers.create(source.kind, shapeOf(op));
  builder.emit(
      {source, result}, [=, whole = shapeOf(op.getSource()),
                         poisons = builder.poisons(result.kind)](Frame &frame) {
        int64_t i = near(frame, row), j = near(frame, col);
        int64_t top = std::max<int64_t>(-i, 0), left = std::max<int64_t>(-j, 0);
        Shape inside{std::min(result.shape.rows, whole.rows - i) - top,
                     std::min(result.shape.cols, whole.cols - j) - left};
        View to = frame.view(result);
        if (poisons && inside != result.shape)
          fill(to, poisonOf(result.kind), result.shape, result.width());
        if (inside.rows > 0 && inside.cols > 0)
          copy(to.from(top, left), frame.view(source).from(i + top, j + left),
               inside, result.width());
        return true;
      });
  return result;
}

Operand gather(Builder &builder, GatherOp op) {
  Operand source = builder[op.getSource()],
          rows = builder.integers(op.getRows()),
          cols = builder.integers(op.getCols());
  Operand poison = builder.constant(source.kind, poisonOf(source.kind));
  Operand result = builder.registers.create(source.kind, shapeOf(op));
  builder.emit({source, rows, cols, result},
               [=, whole = shapeOf(op.getSource())](Frame &frame) {
                 View from = frame.view(source), down = frame.view(rows),
                      across = frame.view(cols), outside = frame.view(poison);
                 cpu::gather(frame.view(result), result.shape, result.width(),
                             [=](int64_t i, int64_t j) {
                               auto row = readUnaligned<int64_t>(down.at(i, j)),
                                    col =
                                        readUnaligned<int64_t>(across.at(i, j));
                               return whole.holds(row, col) ? from.at(row, col)
                                                            : outside.data;
                             });
                 return true;
               });
  return result;
}

Expression scatterMax(Builder &builder, ScatterMaxOp op) {
  Operand into = builder.integers(op.getInto()),
          rows = builder.integers(op.getRows()),
          cols = builder.integers(op.getCols()),
          values = builder.integers(op.getValues());
  Operand result = builder.registers.create(Kind::I64, shapeOf(op));
  builder.assign(result, into);
  builder.emit({rows, cols, values, result},
               [=, shape = shapeOf(op.getValues())](Frame &frame) {
                 forEachElement(shape, [&](int64_t i, int64_t j) {
                   auto of = [&](Operand tile) {
                     return readUnaligned<int64_t>(frame.view(tile).at(i, j));
                   };
                   if (!result.shape.holds(of(rows), of(cols)))
                     return;
                   std::byte *to = frame.view(result).at(of(rows), of(cols));
                   writeUnaligned(
                       to, std::max(readUnaligned<int64_t>(to), of(values)));
                 });
                 return true;
               });
  return builder.convert(result, kindOf(op.getType()));
}

/// A tile of an overlay, and the byte offset of each of its elements.
class Layer {
public:
  Layer(Operand tile, ViewAttr view)
      : tile(tile), rows(offsets(view.getGeometry().rows, view.getOffset())),
        cols(offsets(view.getGeometry().cols, 0)) {}

  int64_t offset(int64_t row, int64_t col) const {
    return rows[row] + cols[col];
  }
  int64_t end() const {
    return *llvm::max_element(rows) + *llvm::max_element(cols) + tile.width();
  }
  void writeTo(std::byte *bytes, Frame &frame, Rect rect) const {
    int64_t bottom = std::min<int64_t>(rect.row + rect.rows, rows.size()),
            right = std::min<int64_t>(rect.col + rect.cols, cols.size());
    for (int64_t i = std::max<int64_t>(rect.row, 0); i < bottom; ++i)
      for (int64_t j = std::max<int64_t>(rect.col, 0); j < right; ++j)
        std::memcpy(bytes + offset(i, j), frame.view(tile).at(i, j),
                    tile.width());
  }

  Operand tile;

private:
  static std::vector<int64_t> offsets(const Axis &axis, int64_t start) {
    std::vector<int64_t> all(axis.extent);
    for (auto [index, each] : llvm::enumerate(all))
      each = start + axis.offset(index);
    return all;
  }

  std::vector<int64_t> rows, cols;
};

Operand overlay(Builder &builder, OverlayOp op) {
  Layer below(builder[op.getBelow()], op.getBelowView()),
      above(builder[op.getAbove()], op.getAboveView());
  Operand row = builder[op.getRow()], col = builder[op.getCol()],
          rows = builder[op.getRows()], cols = builder[op.getCols()];
  Operand result = builder.registers.create(below.tile.kind, shapeOf(op));
  Operand shared = builder.registers.create(
      Kind::I8, {1, std::max(below.end(), above.end())});
  builder.emit({below.tile, above.tile, shared, result}, [=](Frame &frame) {
    std::byte *bytes = frame.view(shared).data;
    below.writeTo(bytes, frame, {0, 0, result.shape.rows, result.shape.cols});
    above.writeTo(bytes, frame,
                  {near(frame, row), near(frame, col), near(frame, rows),
                   near(frame, cols)});
    cpu::gather(
        frame.view(result), result.shape, result.width(),
        [&](int64_t i, int64_t j) { return bytes + below.offset(i, j); });
    return true;
  });
  return result;
}

/// A reduction of `select(iota < count, terms, filler)`, which need only stop
/// after `count` slices. One filler has the effect of any number.
struct RaggedEdge {
  static std::optional<RaggedEdge> of(ReduceOp op) {
    auto select = op.getSources()[0].getDefiningOp<arith::SelectOp>();
    if (!select || !select->hasOneUse() ||
        typeOf(op.getResult(0)).getDimSize(op.getAxis()) != 1)
      return std::nullopt;
    Value condition = select.getCondition();
    if (auto broadcast = condition.getDefiningOp<BroadcastOp>())
      condition = broadcast->getOperand(0);
    auto test = condition.getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::slt)
      return std::nullopt;
    auto iota = test.getLhs().getDefiningOp<IotaOp>();
    auto count = test.getRhs().getDefiningOp<SplatOp>();
    auto filler = select.getFalseValue().getDefiningOp<SplatOp>();
    if (!iota || !count || !filler || iota.getAxis() != op.getAxis() ||
        !iota.getType().getElementType().isInteger(32) ||
        iota.getType().getDimSize(op.getAxis()) !=
            typeOf(select).getDimSize(op.getAxis()) ||
        !isIdempotent(*op.getCombiner(), filler->getOperand(0)))
      return std::nullopt;
    return RaggedEdge{select.getTrueValue(), count->getOperand(0), filler};
  }

  Value terms, count, filler;

private:
  static bool isIdempotent(Combiner combiner, Value x) {
    if (combiner == Combiner::Add)
      return matchPattern(x, m_Zero()) || matchPattern(x, m_AnyZeroFloat());
    return combiner != Combiner::Mul || matchPattern(x, m_One()) ||
           matchPattern(x, m_OneFloat());
  }
};

/// The source is cut along the axis into slices of the result's shape, and
/// their halves are combined until one is left. So sums are pairwise, and the
/// same on every instruction set. Long rows of reals are first summed in short
/// runs, while their terms are in registers.
Expression reduce(Builder &builder, ReduceOp op) {
  Value given = op.getSources()[0];
  Kind kind = kindOf(given.getType()), wide = widened(kind);
  Shape shape = shapeOf(op.getResult(0));
  int64_t slices = shapeOf(given).size() / shape.size();
  std::optional<RaggedEdge> edge = RaggedEdge::of(op);
  if (slices == 1 && !edge)
    return builder[given];
  auto widen = [&](Value value) {
    return builder.convert(builder.lookup(value), wide,
                           /*isUnsigned=*/kind == Kind::I1);
  };
  bool alongRows = op.getAxis() == 1;
  bool hasRuns = alongRows && shape.cols == 1 && slices >= kRun * kGroup &&
                 isReal(kind) && op.getCombiner() == Combiner::Add;
  Expression terms = widen(edge ? edge->terms : given);
  if (!hasRuns || !terms.isProduct())
    terms = builder.evaluate(terms);
  if (hasRuns && !terms.isProduct())
    terms = builder.apply(
        Function::Mul,
        {terms, builder.convert(builder.constant(Kind::I64, 1), wide)});
  Operand source = terms.operands()[0],
          filler = edge ? builder.evaluate(widen(edge->filler)) : source,
          valid = edge ? builder.integers(edge->count)
                       : builder.constant(Kind::I64, slices);
  Primitive combine = findPrimitive(functionOf(*op.getCombiner(), wide), wide);
  auto first = [=](int64_t count) {
    return alongRows ? Shape{shape.rows, shape.cols * count}
                     : Shape{shape.rows * count, shape.cols};
  };
  auto after = [=](View view, int64_t count) {
    return alongRows ? view.from(0, shape.cols * count)
                     : view.from(shape.rows * count, 0);
  };
  Operand partial = builder.registers.create(
              wide, first(hasRuns ? slices / kRun + kRun * kGroup
                                  : std::max<int64_t>(slices / 2, 1))),
          result = builder.registers.create(wide, shape);
  SmallVector<Operand> used(terms.operands());
  used.append({partial, result});
  builder.emit(used, [=](Frame &frame) {
    View from = frame.view(hasRuns ? partial : source),
         total = frame.view(result);
    int64_t taken = frame.extent(valid, slices),
            count =
                hasRuns ? terms.writeRunsTo(from, frame, first(taken)) : taken;
    if (count < 2)
      copy(total, count ? from : frame.view(filler), shape, result.width());
    for (; count > 1; count /= 2) {
      int64_t half = count / 2;
      View to = frame.view(half > 1 ? partial : result);
      combine.apply(to, {from, after(from, half)}, first(half));
      if (count % 2)
        combine.apply(to, {to, after(from, count - 1)}, shape);
      from = to;
    }
    if (taken < slices)
      combine.apply(total, {total, frame.view(filler)}, shape);
    return true;
  });
  return builder.convert(result, kind);
}

Expression dot(Builder &builder, DotOp op) {
  Kind kind = kindOf(op.getType());
  Kind wide = isReal(kind) ? widened(kind) : std::max(kind, Kind::I32);
  auto operand = [&](Value value) {
    return builder.evaluate(builder.convert(builder[value], wide));
  };
  Operand lhs = operand(op.getLhs()), rhs = operand(op.getRhs()),
          addend = operand(op.getAddend());
  bool isOperand = addend.id == lhs.id || addend.id == rhs.id;
  Operand sums = builder.registers.create(
      wide, shapeOf(op), isOperand ? ArrayRef<Operand>() : addend);
  Operand packed = builder.registers.create(wide, shapeOf(op.getRhs()));
  Matmul multiply = findMatmul(wide);
  builder.emit({lhs, rhs, addend, sums, packed}, [=](Frame &frame) {
    View right = frame.view(rhs), dense = frame.view(packed);
    // Rows that are far apart crowd a few of the cache's sets. That matters
    // only if they are read many times.
    if (right.across != dense.across ||
        (right.down != dense.down && sums.shape.rows >= kGroup)) {
      copy(dense, right, packed.shape, packed.width());
      right = dense;
    }
    copy(frame.view(sums), frame.view(addend), sums.shape, sums.width());
    multiply(frame.view(sums), frame.view(lhs), right, sums.shape,
             packed.shape.rows);
    return true;
  });
  return builder.convert(sums, kind);
}

void assertAll(Builder &builder, AssertOp op) {
  Operand condition = builder[op.getCondition()];
  builder.emit(condition, [=, message = op.getMessage()](Frame &frame) {
    View truths = frame.view(condition);
    uint8_t all = 1;
    forEachElement(condition.shape, [&](int64_t i, int64_t j) {
      all &= readUnaligned<uint8_t>(truths.at(i, j));
    });
    return all || frame.fail(op, "failed: " + message);
  });
}

} // namespace

Function functionOf(Combiner combiner, Kind kind) {
  using enum Function;
  bool hasSign = isReal(kind) || !isUnsigned(combiner);
  switch (combiner) {
  case Combiner::Add:
    return Add;
  case Combiner::Mul:
    return Mul;
  case Combiner::Max:
  case Combiner::MaxUnsigned:
    return hasSign ? Max : MaxU;
  case Combiner::Min:
  case Combiner::MinUnsigned:
    return hasSign ? Min : MinU;
  }
  llvm_unreachable("unknown combiner");
}

bool isPartOfReduction(Operation *op) {
  if (isa<arith::CmpIOp, BroadcastOp>(op))
    return llvm::all_of(op->getUses(), [](OpOperand &use) {
      return use.getOperandNumber() == 0 && isPartOfReduction(use.getOwner());
    });
  if (!isa<arith::SelectOp>(op) || !op->hasOneUse())
    return false;
  auto user = dyn_cast<ReduceOp>(*op->user_begin());
  return user && user.getCombiner() && RaggedEdge::of(user);
}

bool translateTileOp(Builder &builder, Operation *op) {
  if (auto claim = dyn_cast<AssertOp>(op)) {
    assertAll(builder, claim);
    return true;
  }
  auto result =
      llvm::TypeSwitch<Operation *, std::optional<Expression>>(op)
          .Case([&](UndefOp each) {
            Kind kind = kindOf(each.getType());
            return builder.constant(kind, poisonOf(kind));
          })
          .Case<SplatOp, ItemOp, BroadcastOp, RelayoutOp>(
              [&](auto) { return builder[op->getOperand(0)]; })
          .Case([&](TransposeOp each) {
            return transpose(builder, builder[each.getSource()]);
          })
          .Case([&](IotaOp each) { return iota(builder, each); })
          .Case([&](MaskOp each) { return mask(builder, each); })
          .Case([&](ExtractOp each) { return extract(builder, each); })
          .Case([&](GatherOp each) { return gather(builder, each); })
          .Case([&](ScatterMaxOp each) { return scatterMax(builder, each); })
          .Case([&](OverlayOp each) { return overlay(builder, each); })
          .Case([&](ReduceOp each) { return reduce(builder, each); })
          .Case([&](DotOp each) { return dot(builder, each); })
          .Default(std::nullopt);
  if (result)
    builder.bind(op->getResult(0), *result);
  return result.has_value();
}

} // namespace tilewright::cpu
