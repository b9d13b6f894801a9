//===- RaiseSelect.cpp - Comparing and choosing ---------------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/SelectOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {
namespace {

using namespace pto;

/// Each position's bit, within its `word` of a mask.
Value bitOfEach(const TileBuilder &make, Shape shape, Type word) {
  Value place = make.toInteger(
      make.rem(make.iota(shape, 1), word.getIntOrFloatBitWidth()), word);
  return make.fold<arith::ShLIOp>(make.like(place, 1), place);
}

Value pack(const TileBuilder &make, Value flags, Area area, Type word) {
  int64_t width = word.getIntOrFloatBitWidth();
  Shape words = {shapeOf(flags)[0],
                 llvm::divideCeilSigned(shapeOf(flags)[1], width)};
  Shape shape = {words[0], words[1] * width};
  Value zero = make.fill(shape, word, 0), bits = bitOfEach(make, shape, word);
  bits =
      make.mask(make.select(make.resize(flags, shape), bits, zero), area, zero);
  Value first = make.mul(make.iota(words, 1), width);
  Value packed = make.gatherInRows(bits, first);
  for (int64_t bit = 1; bit < width; ++bit)
    packed = make.fold<arith::OrIOp>(
        packed, make.gatherInRows(bits, make.add(first, bit)));
  return packed;
}

Value unpack(const TileBuilder &make, Value mask, Shape shape) {
  Type word = tile::typeOf(mask).getElementType();
  Value words = make.gatherInRows(
      mask, make.div(make.iota(shape, 1), word.getIntOrFloatBitWidth()));
  Value bits = bitOfEach(make, shape, word);
  return make.equal(make.both(words, bits), bits);
}

} // namespace

bool CoreRaiser::raiseSelection(Operation *op) {
  // `joint` where both sources are valid, and otherwise the one that is.
  auto merge = [&](auto partial, Value joint, Value lhs, Value rhs) {
    Value left = make.mask(joint, valid(partial.getRhs()), lhs);
    return make.mask(left, valid(partial.getLhs()), rhs);
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case<TCmpOp, TCmpSOp>([&](auto compare) {
        Type element = elementOf(compare.getLhs());
        Type word = raisedType(elementOf(compare.getDst()));
        Value lhs = read(compare.getLhs());
        Value flags =
            make.compare(compare.getMode(), element, lhs,
                         readInput(compare.getRhs(), shapeOf(lhs), element));
        Area area = valid(compare.getLhs());
        Value mask = make.resize(pack(make, flags, area, word),
                                 extentsOf(compare.getDst()));
        unpacked[mask] = {flags, area};
        area.cols = make.fold<arith::CeilDivSIOp>(
            area.cols, make.constant(word.getIntOrFloatBitWidth()));
        write(op, mask, area);
      })
      .Case<TSelOp, TSelSOp>([&](auto select) {
        Shape shape = extentsOf(select.getDst());
        Value mask = read(select.getMask()), flags;
        if (auto [given, area] = unpacked.lookup(mask); given) {
          flags = make.resize(given, shape);
          flags = make.mask(flags, area, make.like(flags, 0));
        } else {
          flags = unpack(make, mask, shape);
        }
        Value lhs = readAs(select.getLhs(), shape);
        Value rhs =
            readInput(select.getRhs(), shape, elementOf(select.getDst()));
        write(op, make.select(flags, lhs, rhs), valid(select.getDst()));
      })
      .Case<TPartAddOp, TPartMulOp, TPartMaxOp, TPartMinOp>([&](auto partial) {
        Value dst = partial.getDst();
        Value lhs = readAs(partial.getLhs(), extentsOf(dst)),
              rhs = readAs(partial.getRhs(), extentsOf(dst));
        Value joint =
            make.apply(partial.getFunction(), elementOf(dst), {lhs, rhs});
        joint = merge(partial, joint, lhs, rhs);
        write(op, joint, valid(dst));
      })
      .Case<TPartArgMaxOp, TPartArgMinOp>([&](auto partial) {
        Value dst = partial.getDst();
        Shape shape = extentsOf(dst);
        Value lhs = readAs(partial.getLhs(), shape),
              rhs = readAs(partial.getRhs(), shape);
        Value wins = make.compare(partial.getFunction() == ScalarFunction::Max
                                      ? CmpMode::GT
                                      : CmpMode::LT,
                                  elementOf(dst), lhs, rhs);
        Value yes = make.like(wins, 1);
        wins = merge(partial, wins, yes, make.like(wins, 0));
        Value first = readAs(partial.getLhsIndices(), shape),
              second = readAs(partial.getRhsIndices(), shape);
        Area area = valid(dst);
        write(partial.getDstMutable(), make.select(wins, lhs, rhs), area);
        write(op, make.select(wins, first, second), area);
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::raising
