//===- Selection.cpp - Comparing, choosing and quantising -----------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/QuantOps.h"
#include "tilewright/Dialect/PTO/ReductionOps.h"
#include "tilewright/Dialect/PTO/SelectOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::exec {
namespace {

using namespace pto;

bool compares(Element element, CmpMode mode, Number a, Number b) {
  std::partial_ordering order = element.compare(a, b);
  std::array results = {order == 0, order != 0, order < 0,
                        order <= 0, order > 0,  order >= 0};
  return results[static_cast<size_t>(mode)];
}

bool beats(Element element, ScalarFunction function, Number a, Number b) {
  return compares(element,
                  function == ScalarFunction::Max ? CmpMode::GT : CmpMode::LT,
                  a, b);
}

/// The elements of `mask` that hold a bit for each element of `data`.
Rect maskRect(const Matrix &mask, Rect data) {
  return {0, 0, data.rows,
          llvm::divideCeilSigned(data.cols, 8 * mask.element.bytes())};
}

std::byte &maskByte(const Matrix &mask, int64_t row, int64_t col) {
  int64_t size = mask.element.bytes();
  return mask.at(row, col / 8 / size)[col / 8 % size];
}

bool holds(Rect rect, int64_t row, int64_t col) {
  return row < rect.rows && col < rect.cols;
}

} // namespace

Number Core::scalarAs(Value scalar, Element element) {
  // As in C++, a float loses its fraction.
  return element.convertFrom(Element(scalar.getType()), env.get<Number>(scalar),
                             element.isInteger() ? Rounding::TowardZero
                                                 : Rounding::NearestEven);
}

Number Core::elementAt(Value input, Element element, int64_t row, int64_t col) {
  if (isa<TileBufType>(input.getType()))
    return matrix(input).get(row, col);
  return scalarAs(input, element);
}

Progress Core::runSelection(Operation *op) {
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case<TCmpOp, TCmpSOp>([&](auto compare) {
        Matrix lhs = matrix(compare.getLhs()), mask = matrix(compare.getDst());
        Rect rect = valid(compare.getLhs());
        if (!fit({{compare.getRhs(), rect},
                  {compare.getDst(), maskRect(mask, rect)}}))
          return Progress::Failed;
        return forEach(rect, [&](int64_t i, int64_t j) {
          bool bit = compares(lhs.element, compare.getMode(), lhs.get(i, j),
                              elementAt(compare.getRhs(), lhs.element, i, j));
          std::byte &byte = maskByte(mask, i, j);
          byte = (j % 8 ? byte : std::byte()) | std::byte(bit) << j % 8;
        });
      })
      .Case<TSelOp, TSelSOp>([&](auto select) {
        Matrix mask = matrix(select.getMask()), dst = matrix(select.getDst());
        Rect rect = valid(select.getDst());
        if (!fit({{select.getMask(), maskRect(mask, rect)},
                  {select.getLhs(), rect},
                  {select.getRhs(), rect}}))
          return Progress::Failed;
        return forEach(rect, [&](int64_t i, int64_t j) {
          bool bit = std::to_integer<int>(maskByte(mask, i, j)) >> j % 8 & 1;
          dst.set(i, j,
                  elementAt(bit ? Value(select.getLhs()) : select.getRhs(),
                            dst.element, i, j));
        });
      })
      .Case<TPartAddOp, TPartMulOp, TPartMaxOp, TPartMinOp>([&](auto partial) {
        return runPartial(
            partial.getFunction(),
            {partial.getLhs(), partial.getRhs(), partial.getDst()}, {});
      })
      .Case<TPartArgMaxOp, TPartArgMinOp>([&](auto partial) {
        return runPartial(
            partial.getFunction(),
            {partial.getLhs(), partial.getRhs(), partial.getDst()},
            {partial.getLhsIndices(), partial.getRhsIndices(),
             partial.getDstIndices()});
      })
      .Case<TRowArgMaxOp, TRowArgMinOp, TColArgMaxOp, TColArgMinOp>(
          [&](auto reduction) {
            return runArgReduction(reduction.getFunction(), reduction.getAxis(),
                                   reduction.getSrc(), reduction.getDst());
          })
      .Default([&](Operation *) { return runScaling(op); });
}

/// Each list is `lhs`, `rhs` and `dst`. There may be no `indices`.
Progress Core::runPartial(ScalarFunction function, ArrayRef<Value> values,
                          ArrayRef<Value> indices) {
  for (auto [value, index] : llvm::zip(values, indices))
    if (!fit({{index, valid(value)}}))
      return Progress::Failed;
  Matrix lhs = matrix(values[0]), rhs = matrix(values[1]),
         dst = matrix(values[2]);
  Rect left = valid(values[0]), right = valid(values[1]),
       all = valid(values[2]);
  if (all.rows && all.cols && !holds(left, all.rows - 1, all.cols - 1) &&
      !holds(right, all.rows - 1, all.cols - 1))
    return fail("needs one source to cover the destination's valid region");
  return forEach(all, [&](int64_t i, int64_t j) {
    bool both = holds(left, i, j) && holds(right, i, j);
    if (both && indices.empty())
      return dst.set(i, j,
                     dst.element.apply(function, lhs.get(i, j), rhs.get(i, j)));
    bool second =
        both ? !beats(dst.element, function, lhs.get(i, j), rhs.get(i, j))
             : holds(right, i, j);
    dst.set(i, j, (second ? rhs : lhs).get(i, j));
    if (!indices.empty())
      matrix(indices[2]).set(i, j, matrix(indices[second]).get(i, j));
  });
}

Progress Core::runArgReduction(ScalarFunction function, unsigned axis,
                               Value source, Value result) {
  Rect rect = valid(source);
  if (!fit({{result, {0, 0, axis ? rect.rows : 1, axis ? 1 : rect.cols}}}))
    return Progress::Failed;
  Matrix src = matrix(source), dst = matrix(result);
  if (axis == 0) {
    std::swap(rect.rows, rect.cols);
    src = src.transposed();
    dst = dst.transposed();
  }
  if (rect.rows && !rect.cols)
    return fail("has no elements to choose from");
  return forEach({0, 0, rect.rows, 1}, [&](int64_t i, int64_t) {
    int64_t best = 0;
    for (int64_t j = 1; j < rect.cols; ++j)
      if (beats(src.element, function, src.get(i, j), src.get(i, best)))
        best = j;
    dst.set(i, 0, {best});
  });
}

Progress Core::runScaling(Operation *op) {
  using enum ScalarFunction;
  auto column = [](Rect rect) { return Rect{0, 0, rect.rows, 1}; };
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case([&](TAxpyOp axpy) {
        Matrix src = matrix(axpy.getSrc()), dst = matrix(axpy.getDst());
        Rect rect = valid(axpy.getDst());
        if (!fit({{axpy.getSrc(), rect}}))
          return Progress::Failed;
        Number scalar = scalarAs(axpy.getScalar(), src.element);
        return forEach(rect, [&](int64_t i, int64_t j) {
          dst.set(
              i, j,
              dst.element.apply(Add, dst.get(i, j),
                                dst.element.apply(Mul, src.get(i, j), scalar)));
        });
      })
      .Case([&](TQuantOp quant) {
        Matrix src = matrix(quant.getSrc()), dst = matrix(quant.getDst());
        Rect rect = valid(quant.getSrc());
        Value offset = quant.getOffset();
        if (!fit({{quant.getDst(), rect},
                  {quant.getScale(), column(rect)},
                  {offset, column(rect)}}))
          return Progress::Failed;
        // The kind of quantisation says whether the bytes have a sign.
        Element byte(IntegerType::get(op->getContext(), 8,
                                      offset ? IntegerType::Unsigned
                                             : IntegerType::Signed));
        return forEach(rect, [&](int64_t i, int64_t j) {
          Number value = src.element.apply(Mul, src.get(i, j),
                                           matrix(quant.getScale()).get(i, 0));
          if (offset)
            value = src.element.apply(Add, value, matrix(offset).get(i, 0));
          dst.set(i, j,
                  byte.convertFrom(src.element, value, Rounding::NearestEven,
                                   true));
        });
      })
      .Case([&](TDequantOp dequant) {
        Matrix dst = matrix(dequant.getDst()), src = matrix(dequant.getSrc());
        Matrix scale = matrix(dequant.getScale()),
               offset = matrix(dequant.getOffset());
        Rect rect = valid(dequant.getDst());
        if (!fit({{dequant.getSrc(), rect},
                  {dequant.getScale(), column(rect)},
                  {dequant.getOffset(), column(rect)}}))
          return Progress::Failed;
        return forEach(rect, [&](int64_t i, int64_t j) {
          Number value = dst.element.convertFrom(src.element, src.get(i, j));
          value = dst.element.apply(Sub, value, offset.get(i, 0));
          dst.set(i, j, dst.element.apply(Mul, value, scale.get(i, 0)));
        });
      })
      .Case([&](TTriOp triangle) {
        Matrix dst = matrix(triangle.getDst());
        int64_t diagonal = env.integer(triangle.getDiagonal());
        return forEach(valid(triangle.getDst()), [&](int64_t i, int64_t j) {
          bool inside =
              triangle.isUpper() ? j - i >= diagonal : j - i <= diagonal;
          dst.set(i, j, inside ? Number{1, 1} : Number{});
        });
      })
      .Default([&](Operation *) { return runShuffle(op); });
}

} // namespace tilewright::exec
