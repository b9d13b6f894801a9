//===- InsertSync.cpp - Writes down the flags and barriers ----------------===//

#include "../Structured.h"
#include "Programs.h"
#include "tilewright/Dialect/PTO/FlagOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Sync/SyncPlan.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {
#define GEN_PASS_DEF_INSERTSYNC
#include "tilewright/Transforms/Passes.h.inc"

namespace {

using namespace sync;

constexpr StringLiteral kTailHintAttrName = "pto.auto_sync_tail_hint";

class Writer {
public:
  explicit Writer(const PipeProgram &program)
      : program(program), builder(program.root().region->getContext()),
        loc(builder.getUnknownLoc()), places(program.numPoints()) {
    findPlaces(program.root());
  }

  void write(ArrayRef<Link> links) {
    for (auto [point, here] : llvm::enumerate(listActions(program, links)))
      for (Action action : here) {
        moveTo(point);
        loc = links[action.link].target->op->getLoc();
        write(action.kind, links[action.link]);
      }
  }

  void addBarrier(Point point, Location at) {
    moveTo(point);
    pto::BarrierOp::create(builder, at, Pipe::All);
  }

  /// Lets the pipes finish before the core goes on to anything else.
  void addTail() {
    Operation *owner = program.root().region->getParentOp();
    auto hint = owner->getAttrOfType<StringAttr>(kTailHintAttrName);
    if (!hint || hint != "mte3-to-s-event0")
      return addBarrier(program.root().end, owner->getLoc());
    moveTo(program.root().end);
    loc = owner->getLoc();
    write(Action::Local, {Link::Local, Pipe::MTE3, Pipe::S, {}, {}});
  }

private:
  /// Before an op or, with none, at the end of the region.
  struct Place {
    Region *region = nullptr;
    Operation *before = nullptr;
  };

  void findPlaces(const Scope &scope) {
    Block *block = scope.region->empty() ? nullptr : &scope.region->front();
    bool hasOps = block && !block->empty();
    places[scope.end] = {scope.region, hasOps && block->mightHaveTerminator()
                                           ? block->getTerminator()
                                           : nullptr};
    places[scope.begin] = scope.items.empty()
                              ? places[scope.end]
                              : Place{scope.region, scope.items[0]->op};
    for (const Item *item : scope.items) {
      places[item->begin] = {scope.region, item->op};
      places[item->end] = {scope.region, item->op->getNextNode()};
      for (const Scope *inner : item->scopes)
        findPlaces(*inner);
    }
  }

  void moveTo(Point point) {
    auto [region, before] = places[point];
    if (region->empty())
      scf::IfOp::ensureTerminator(*region, builder, loc);
    Block &block = region->front();
    if (before || block.mightHaveTerminator())
      builder.setInsertionPoint(before ? before : block.getTerminator());
    else
      builder.setInsertionPointToEnd(&block);
  }

  Value constant(int64_t value) {
    Value &known = constants[value];
    if (!known) {
      auto top = OpBuilder::atBlockBegin(&program.root().region->front());
      known =
          arith::ConstantIndexOp::create(top, builder.getUnknownLoc(), value);
    }
    return known;
  }

  /// Points are written in order, so what a block already has can be used.
  template <typename Op>
  Value compute(Value a, Value b) {
    Value &known =
        computed[{builder.getInsertionBlock(), TypeID::get<Op>(), a, b}];
    if (!known)
      known = builder.createOrFold<Op>(builder.getUnknownLoc(), a, b);
    return known;
  }

  Value asIndex(Value value) {
    return value.getType().isIndex()
               ? value
               : arith::IndexCastOp::create(builder, builder.getUnknownLoc(),
                                            builder.getIndexType(), value);
  }

  /// The iterations before this one or, once the loop is over, all of them.
  Value iterationsOf(scf::ForOp loop, bool isOver) {
    Value step = asIndex(loop.getStep());
    Value length = compute<arith::SubIOp>(
        asIndex(isOver ? loop.getUpperBound() : loop.getInductionVar()),
        asIndex(loop.getLowerBound()));
    if (isOver)
      length = compute<arith::MaxSIOp>(length, constant(0));
    if (isOver && constantOf(step) != 1)
      length = compute<arith::SubIOp>(compute<arith::AddIOp>(length, step),
                                      constant(1));
    return compute<arith::DivSIOp>(length, step);
  }

  /// The link's id for the turn `ahead` turns from the present one.
  OpFoldResult eventOf(const Link &link, Action::Kind action, int ahead) {
    auto fixed = [&](int64_t turn) {
      return builder.getIndexAttr(link.id + (turn + ahead) % link.ids);
    };
    if (link.ids == 1 || action == Action::Prime)
      return fixed(0);
    const Item &loop = *link.scope->loop;
    // If every id is set at the end, the order of taking them does not matter.
    if (action == Action::Drain && (loop.trips || link.distance == link.ids))
      return fixed(loop.trips.value_or(0) % link.ids);
    auto counted = cast<scf::ForOp>(loop.op);
    OpBuilder::InsertionGuard guard(builder);
    if (action != Action::Drain)
      builder.setInsertionPoint(
          tops.try_emplace(counted, &counted.getBody()->front()).first->second);
    Value turn =
        compute<arith::AddIOp>(iterationsOf(counted, action == Action::Drain),
                               constant(ahead % link.ids));
    return compute<arith::AddIOp>(
        compute<arith::RemSIOp>(turn, constant(link.ids)), constant(link.id));
  }

  template <typename StaticOp, typename DynamicOp>
  void addFlag(const Link &link, OpFoldResult event) {
    if (auto value = dyn_cast<Value>(event))
      DynamicOp::create(builder, loc, link.from, link.to, value);
    else
      StaticOp::create(builder, loc, link.from, link.to,
                       static_cast<pto::Event>(*constantOf(event)));
  }

  void write(Action::Kind action, const Link &link) {
    if (action == Action::Barrier) {
      pto::BarrierOp::create(builder, loc, link.to);
      return;
    }
    bool atHome = action == Action::Prime || action == Action::Drain;
    for (int turn = 0; turn < (atHome ? link.distance : 1); ++turn) {
      OpFoldResult event =
          eventOf(link, action, action == Action::Set ? link.distance : turn);
      if (action >= Action::Local)
        addFlag<pto::SetFlagOp, pto::SetFlagDynOp>(link, event);
      if (action <= Action::Local)
        addFlag<pto::WaitFlagOp, pto::WaitFlagDynOp>(link, event);
    }
  }

  const PipeProgram &program;
  OpBuilder builder;
  Location loc;
  std::vector<Place> places;
  DenseMap<int64_t, Value> constants;
  DenseMap<std::tuple<Block *, TypeID, Value, Value>, Value> computed;
  /// For each loop, the op before which its events are computed.
  DenseMap<Operation *, Operation *> tops;
};

struct InsertSyncPass : impl::InsertSyncBase<InsertSyncPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkStructured(getOperation())))
      return signalPassFailure();
    if (eventIds < 0) {
      emitError(UnknownLoc::get(&getContext()),
                "the number of event ids cannot be negative");
      return signalPassFailure();
    }
    getOperation().walk<WalkOrder::PreOrder>([&](FunctionOpInterface function) {
      if (!hasFlags(function) && (function.isPublic() || usesPipes(function)))
        forEachProgram(function,
                       [&](const PipeProgram &program) { insert(program); });
      return WalkResult::skip();
    });
  }

  void insert(const PipeProgram &program) {
    Writer writer(program);
    if (!barriersOnly)
      writer.write(planSync(program, eventIds).links);
    for (const Item &item : program.items()) {
      if (item.kind == Item::Opaque ||
          (barriersOnly && item.kind == Item::Work))
        writer.addBarrier(item.begin, item.op->getLoc());
      // A region ends with a barrier of its own.
      if (item.kind == Item::Opaque && item.op->getNumRegions() == 0)
        writer.addBarrier(item.end, item.op->getLoc());
    }
    writer.addTail();
  }
};

} // namespace
} // namespace tilewright
