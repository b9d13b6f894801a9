//===- Indexing.cpp - Single elements and generators ----------------------===//

#include "Elements.h"
#include "Families.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// What one vector instruction writes.
constexpr int64_t kVectorBytes = 256;

/// The routine takes a tile of one row.
void lowerSequence(Lowering &to, TCIOp op) {
  TileView dst = to.view(op.getDst());
  if (dst.spec.rows > 1)
    dst = dst.row(integer(0));
  auto sequence = [&](const TileView &tile) -> Call {
    return {"TCI",
            {to.object(tile), to.expr(op.getStart())},
            {to.tileAlias(tile), to.typeName(tile.spec.elementType),
             integer(op.getDescending().value_or(false))}};
  };
  if (op.getPipe() == Pipe::S)
    return to.call(sequence(dst));
  // The vector form takes signed integers, and scratch of f32. It leaves the
  // mask of its last instruction behind.
  to.onSimulator([&] { to.call(sequence(dst)); },
                 [&] {
                   Call call = sequence(asIntegers(dst, /*isSigned=*/true));
                   TileView tmp =
                       to.view(op.getTmp()).as(Builder(op).getF32Type());
                   call.arguments.push_back(to.object(tmp));
                   call.templateArguments.insert(&call.templateArguments[1],
                                                 to.tileAlias(tmp));
                   to.call(call);
                   Term bytes = dst.cols * elementBytes(dst.spec.elementType);
                   if (!(bytes > 0 && bytes % kVectorBytes == 0).isCertain())
                     to.resetVectorMask();
                 });
}

/// On a5, a row whose diagonal lies beyond the valid columns is written up to
/// the diagonal. Such rows are all ones or all zeros, so they are filled.
void lowerTriangle(Lowering &to, TTriOp op) {
  auto triangle = [&](const TileView &tile) {
    to.call({"TTRI",
             {to.object(tile), to.expr(op.getDiagonal())},
             {to.tileAlias(tile), integer(op.isUpper())}});
  };
  TileView dst = to.view(op.getDst());
  Type element = dst.spec.elementType;
  Term crossed = dst.cols - Term::of(op.getDiagonal()) + (op.isUpper() ? 1 : 0);
  if (!to.isA5() || elementBytes(element) == 8 ||
      (dst.cols * elementBytes(element) % kVectorBytes == 0 ||
       dst.rows <= crossed)
          .isCertain())
    return triangle(dst);
  crossed = minimum(dst.rows, crossed - minimum(crossed, 0));
  triangle(dst.dynamic().withValid(crossed, dst.cols));
  to.when(crossed < dst.rows, [&] {
    TileView rest = dst.dynamic().withValid(dst.rows - crossed, dst.cols);
    rest.offset = dst.row(to.expr(crossed)).offset;
    to.call({"TEXPANDS",
             {to.object(rest),
              castTo(to.typeName(element), integer(!op.isUpper()))}});
  });
}

Call random(Lowering &to, TRandomOp op) {
  auto words = [&](StringRef type, StringRef stem, ValueRange values) {
    auto items = llvm::map_to_vector(
        values, [&](Value word) { return castTo("uint32_t", to.expr(word)); });
    std::string name = to.freshName(stem);
    to.line(type + " " + name + " = " + braced(items).text + ";");
    return name;
  };
  return {"TRANDOM",
          {to.expr(op.getDst()),
           words("TRandomKey", "key", op->getOperands().take_front(2)),
           words("TRandomCounter", "counter", op->getOperands().slice(2, 4))},
          {integer(op.getRounds().value_or(10))}};
}

} // namespace

bool lowerIndexing(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TGetValOp get) {
        to.declare(get, member(to.expr(get.getSrc()), "GetValue",
                               flatOffset(to, get.getSrc(),
                                          to.expr(get.getOffset()))));
      })
      .Case([&](TSetValOp set) {
        to.call({to.expr(set.getDst()).text + ".SetValue",
                 {flatOffset(to, set.getDst(), to.expr(set.getOffset())),
                  to.expr(set.getValue())}});
      })
      .Case([&](TCIOp sequence) { lowerSequence(to, sequence); })
      .Case([&](TTriOp triangle) { lowerTriangle(to, triangle); })
      .Case([&](TRandomOp given) { to.call(random(to, given)); })
      .Default([&](Operation *) {
        known = lowerGather(to, op) || lowerSort(to, op) || lowerTable(to, op);
      });
  return known;
}

} // namespace tilewright::ascend
