//===- Writer.cpp - Writes links and remedies into the IR -----------------===//

#include "Writer.h"
#include "tilewright/Dialect/PTO/FlagOps.h"
#include "tilewright/Dialect/PTO/SyncOps.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {
namespace {

using namespace sync;

constexpr StringLiteral kTailHintAttrName = "pto.auto_sync_tail_hint";

/// The nearest item that is not a flag, before or after a point of the scope.
const Item *neighbourOf(const Scope &scope, Point point, bool before) {
  ArrayRef<const Item *> items = scope.items;
  size_t count =
      std::ranges::lower_bound(items, point, {}, &Item::begin) - items.begin();
  while (before ? count > 0 : count < items.size())
    if (const Item *item = items[before ? --count : count++];
        item->kind != Item::Flag)
      return item;
  return nullptr;
}

bool isFullBarrier(const Item *item) {
  return item && item->kind == Item::Barrier && item->first == Pipe::All;
}

/// Whether no pipe can be busy at a point, once the boundaries have barriers.
bool isIdle(const Scope &scope, Point point) {
  const Item *previous = neighbourOf(scope, point, /*before=*/true);
  return previous ? isFullBarrier(previous) || previous->isBoundary()
                  : !scope.parent;
}

class Writer {
public:
  explicit Writer(const PipeProgram &program)
      : program(program), builder(program.root().region->getContext()),
        loc(builder.getUnknownLoc()), places(program.numPoints()) {
    findPlaces(program.root());
  }

  void write(ArrayRef<Link> links, const Actions &actions) {
    for (auto [point, here] : llvm::enumerate(actions))
      for (Action action : here) {
        moveTo(point);
        loc = links[action.link].target->op->getLoc();
        write(action.kind, links[action.link]);
      }
  }

  void addBoundaries() {
    for (const Item &item : program.items()) {
      if (item.isBoundary() && !isIdle(*item.parent, item.begin))
        addBarrier(item.begin, item.op->getLoc());
      // A region ends with a barrier of its own.
      if (item.kind == Item::Opaque && item.op->getNumRegions() == 0 &&
          !isFullBarrier(neighbourOf(*item.parent, item.end, /*before=*/false)))
        addBarrier(item.end, item.op->getLoc());
    }
  }

  /// Lets the pipes finish before the core goes on to anything else.
  void addTail() {
    Operation *owner = program.root().region->getParentOp();
    auto hint = owner->getAttrOfType<StringAttr>(kTailHintAttrName);
    if (!hint || hint != "mte3-to-s-event0")
      return addBarrier(program.root().end, owner->getLoc());
    if (endsWithHintedTail())
      return;
    moveTo(program.root().end);
    loc = owner->getLoc();
    write(Action::Local, {Link::Local, Pipe::MTE3, Pipe::S, {}, {}});
  }

private:
  /// Before an op or, with none, at the end of the region.
  struct InsertionPoint {
    Region *region = nullptr;
    Operation *before = nullptr;
  };

  void addBarrier(Point point, Location at) {
    moveTo(point);
    pto::BarrierOp::create(builder, at, Pipe::All);
  }

  bool endsWithHintedTail() const {
    ArrayRef<const Item *> items = program.root().items;
    return items.size() >= 2 &&
           llvm::all_of(items.take_back(2), [&](const Item *item) {
             auto flag = dyn_cast<pto::FlagOpInterface>(item->op);
             return flag && flag.getSrcPipe() == Pipe::MTE3 &&
                    flag.getDstPipe() == Pipe::S &&
                    flag.sets() == (item != items.back());
           });
  }

  void findPlaces(const Scope &scope) {
    Block *block = scope.region->empty() ? nullptr : &scope.region->front();
    bool hasOps = block && !block->empty();
    places[scope.end] = {scope.region, hasOps && block->mightHaveTerminator()
                                           ? block->getTerminator()
                                           : nullptr};
    if (!scope.parent && program.endsBefore())
      places[scope.end].before = program.endsBefore();
    places[scope.begin] =
        scope.items.empty() ? places[scope.end]
                            : InsertionPoint{scope.region, scope.items[0]->op};
    for (const Item *item : scope.items) {
      Operation *op = item->op;
      places[item->begin] = {op->getParentRegion(), op};
      places[item->end] = {op->getParentRegion(), op->getNextNode()};
      if (item->kind == Item::Enter)
        places[item->end] = {&op->getRegion(0),
                             &op->getRegion(0).front().front()};
      else if (item->kind == Item::Leave)
        places[item->begin] = {&op->getRegion(0)};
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
  std::vector<InsertionPoint> places;
  DenseMap<int64_t, Value> constants;
  DenseMap<std::tuple<Block *, TypeID, Value, Value>, Value> computed;
  /// For each loop, the op before which its events are computed.
  DenseMap<Operation *, Operation *> tops;
};

} // namespace

void writeLinks(const PipeProgram &program, ArrayRef<Link> links,
                bool withTail) {
  Writer writer(program);
  Actions actions = listActions(program, links);
  writer.write(links, actions);
  writer.addBoundaries();
  const Scope &root = program.root();
  if (withTail && (!isIdle(root, root.end) || !actions[root.end].empty()))
    writer.addTail();
}

void writeRemedy(const Remedy &remedy, Value condition) {
  OpBuilder builder(remedy.before);
  Location loc = remedy.before->getLoc();
  if (condition) {
    auto branch = scf::IfOp::create(builder, loc, condition);
    branch->setDiscardableAttr(kIfOverlapAttrName, builder.getUnitAttr());
    builder.setInsertionPointToStart(branch.thenBlock());
  }
  // A transfer must have ended before its lines are dropped, and lines that are
  // written back must have arrived before a transfer starts.
  if (remedy.refreshes)
    pto::FenceOp::create(builder, loc, pto::FenceScope::GM);
  if (remedy.refreshes || remedy.writesBack)
    pto::CacheInvalidOp::create(
        builder, loc, Value(),
        builder.getAttr<pto::AddressSpaceAttr>(pto::AddressSpace::GM));
  else
    pto::BarrierOp::create(builder, loc, Pipe::All);
  if (remedy.writesBack)
    pto::FenceOp::create(builder, loc, pto::FenceScope::GM);
}

bool followsBarrier(const Item &item) {
  return isFullBarrier(neighbourOf(*item.parent, item.begin, /*before=*/true));
}

} // namespace tilewright
