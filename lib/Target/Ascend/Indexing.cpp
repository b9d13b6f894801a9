//===- Indexing.cpp - Single elements, generators, gathers and sorts ------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// An offset over the handle's own shape, as one over its object's.
Expr flatOffset(Lowering &to, Value tile, Value offset) {
  TileSpec own = tileType(tile).getSpec(), object = to.tile(tile).spec;
  bool rowMajor = own.blockLayout == BlockLayout::RowMajor;
  int64_t line = rowMajor ? own.cols : own.rows;
  int64_t pitch = rowMajor ? object.cols : object.rows;
  Expr given = to.expr(offset);
  if (line == pitch || line == own.rows * own.cols)
    return given;
  return given / line * integer(pitch) + given % line;
}

void lowerSequence(Lowering &to, TCIOp op) {
  Value dst = op.getDst(), tmp = op.getTmp();
  Call without = {"TCI",
                  to.exprs({dst, op.getStart()}),
                  {to.tileAlias(dst),
                   to.typeName(tileType(dst).getElementType()),
                   integer(op.getDescending().value_or(false))}};
  Call with = without;
  if (tmp) {
    with.arguments.push_back(to.expr(tmp));
    with.templateArguments.insert(&with.templateArguments[1],
                                  to.tileAlias(tmp));
  }
  callWithOptionalScratch(to, tmp, without, with);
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

Expr patternOf(MaskPattern pattern) {
  return ("MaskPattern::" + stringifyEnum(pattern)).str();
}

Call gather(Lowering &to, TGatherOp op) {
  Value dst = op.getDst(), src = op.getSrc(), tmp = op.getTmp();
  Call call = {"TGATHER", to.exprs({dst, src})};
  if (Value indices = op.getIndices()) {
    expectDense(to, src, "source");
    if (!tmp && op.getNeededScratch())
      to.fail() << "requires explicit tmp";
    call.arguments.append(to.exprs({indices, tmp ? tmp : indices}));
    return call;
  }
  call.templateArguments = {to.tileAlias(dst), to.tileAlias(src)};
  if (std::optional<MaskPattern> pattern = op.getMaskPattern()) {
    call.templateArguments.push_back(patternOf(*pattern));
    if (op.getAxis() == "col")
      call.templateArguments.push_back("GatherAxis::GATHER_COL");
    return call;
  }
  emitWarning(op.getLoc(), "this passes one threshold, but current libraries "
                           "take a tile of them");
  std::string type = to.typeName(op.getThreshold().getType());
  call.arguments.push_back(to.construct(type, to.freshName("threshold"),
                                        to.expr(op.getThreshold())));
  call.arguments.append(to.exprs({op.getCounts(), tmp}));
  call.arguments.push_back(integer(op.getOffset().value_or(0)));
  call.templateArguments.append(
      {type, to.tileAlias(op.getCounts()), to.tileAlias(tmp),
       enumerator(op.getCmpMode().value_or(CmpMode::EQ))});
  return call;
}

Call scatter(Lowering &to, TScatterOp op) {
  expectDense(to, op.getDst(), "destination");
  Call call = instruction(to, op);
  if (std::optional<MaskPattern> pattern = op.getMaskPattern())
    call.templateArguments = {patternOf(*pattern)};
  if (op.getAxis() == "col")
    call.templateArguments.push_back("ScatterAxis::SCATTER_COL");
  return call;
}

Call merge(Lowering &to, TMrgSortOp op) {
  if (op.getBlockLength())
    return {"TMRGSORT",
            to.exprs({op.getDst(), op.getSrc(), op.getBlockLength()})};
  if (!op.getTmp()) {
    to.fail() << "requires explicit tmp";
    return {};
  }
  // The routine writes the counts, and a value cannot change.
  SmallVector<Expr, 1> initial;
  if (op.getExecuted())
    initial.push_back(to.expr(op.getExecuted()));
  Call call = {
      "TMRGSORT",
      {to.expr(op.getDst()),
       to.construct(kMergeCountsName, to.freshName("executed"), initial),
       to.expr(op.getTmp())},
      {to.tileAlias(op.getDst()), to.tileAlias(op.getTmp())}};
  for (Value list : op.getLists()) {
    call.arguments.push_back(to.expr(list));
    call.templateArguments.push_back(to.tileAlias(list));
  }
  call.templateArguments.push_back(boolean(op.getExhausted().value_or(false)));
  return call;
}

} // namespace

bool lowerIndexing(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TGetValOp get) {
        to.declare(get, member(to.expr(get.getSrc()), "GetValue",
                               flatOffset(to, get.getSrc(), get.getOffset())));
      })
      .Case([&](TSetValOp set) {
        to.call({to.expr(set.getDst()).text + ".SetValue",
                 {flatOffset(to, set.getDst(), set.getOffset()),
                  to.expr(set.getValue())}});
      })
      .Case([&](TCIOp sequence) { lowerSequence(to, sequence); })
      .Case([&](TTriOp triangle) {
        Call call = instruction(to, op);
        call.templateArguments = {to.tileAlias(triangle.getDst()),
                                  integer(triangle.isUpper())};
        to.call(call);
      })
      .Case([&](TRandomOp given) { to.call(random(to, given)); })
      .Case([&](TGatherOp given) { to.call(gather(to, given)); })
      .Case([&](TGatherBOp blocks) {
        expectDense(to, blocks.getSrc(), "source");
        to.call(instruction(to, op));
      })
      .Case([&](TScatterOp given) { to.call(scatter(to, given)); })
      .Case([&](TSort32Op) { to.call(instruction(to, op)); })
      .Case([&](TMrgSortOp given) { to.call(merge(to, given)); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
