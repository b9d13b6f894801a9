//===- Communication.cpp - Transfers between ranks, and by the DMA engine -===//

#include "Families.h"
#include "tilewright/Dialect/PTO/AsyncOps.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "tilewright/Dialect/PTO/ViewTerms.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

constexpr StringLiteral kEngine = "pto::comm::DmaEngine::SDMA";
/// The format's default for the size of one request to the engine.
constexpr int64_t kRequestBytes = 32768;
/// The size that the library chooses for its prefetches.
constexpr int64_t kPrefetchBytes = int64_t(64) << 20;

std::string routineOf(Operation *op) {
  StringRef name = op->getName().stripDialect();
  name.consume_front("comm.");
  return "pto::comm::" + name.upper();
}

/// The routines copy whatever the layout, as rows through a row-major tile.
Expr rowsOf(Lowering &to, Value view) {
  return to.globalTensor(view, {}, ViewLayout::ND);
}

/// Adds the op's tiles to the call, in order. The routine moves as many columns
/// as they have valid, whatever `view` has, and can take a smaller last step
/// only if their valid shape is dynamic. It leaves that step's shape in them.
void addStaging(Lowering &to, Operation *op, Value view, Call &call) {
  SmallVector<TileView, 3> tiles;
  for (Value tile : llvm::make_filter_range(op->getOperands(), isTile)) {
    TileView own = to.view(tile);
    tiles.push_back(own.isRowMajor() ? own : own.transposed());
  }
  TileView model =
      *llvm::min_element(tiles, [](const TileView &a, const TileView &b) {
        return a.spec.rows * a.spec.cols < b.spec.rows * b.spec.cols;
      });
  Term rows = countRows(view), cols = countColumns(view);
  bool isOneStep = (rows <= model.rows && cols <= model.cols).isCertain();
  if (!isOneStep)
    model = model.dynamic();
  model = model.withValid(minimum(model.rows, rows), minimum(model.cols, cols));
  for (const TileView &tile : tiles) {
    model.handle = tile.handle;
    Expr object = to.object(model);
    if (!isOneStep && object.text == to.expr(tile.handle).text)
      object =
          to.construct(to.tileAlias(model), to.freshName("staging"), object);
    call.arguments.push_back(object);
  }
}

void peerCopy(Lowering &to, Operation *op, Value src, Value dst,
              ArrayRef<Expr> parameters = {}) {
  to.when(countElements(src) != 0, [&] {
    Call call = {routineOf(op), {rowsOf(to, dst), rowsOf(to, src)}};
    call.templateArguments.assign(parameters.begin(), parameters.end());
    addStaging(to, op, src, call);
    to.call(call);
  });
}

/// The group is an array, so its views must have one C++ type.
template <typename Op>
Call collective(Lowering &to, Op op) {
  Type type = op.getGroup().front().getType();
  auto members = llvm::map_to_vector(
      op.getGroup(), [&](Value view) { return to.packView(view, type); });
  std::string array = to.freshName("ranks"), element = to.typeName(type);
  to.line(element + " " + array + "[] = " + braced(members).text + ";");
  std::string group = to.construct(
      "pto::comm::ParallelGroup<" + element + ">", to.freshName("group"),
      {array, integer(std::ssize(members)), integer(op.getRoot())});
  // The format takes an own view that is too small, which the routine would
  // overrun. So that stops the kernel, and is no error here.
  Value own = op->getOperand(0);
  int64_t ranks =
      isa<CommGatherOp, CommScatterOp>(op) ? std::ssize(members) : 1;
  if (Term fits =
          countElements(own) >= countElements(op.getGroup().front()) * ranks;
      !fits.isCertain())
    to.require(to.expr(fits), "its own view to hold all that the group has");
  // The simulator wants the root's own view to be of that type too.
  Call call = {routineOf(op),
               {group, own.getType() == type
                           ? to.construct(element, to.nameFor(own, "view"),
                                          to.packView(own, type))
                           : rowsOf(to, own)}};
  addStaging(to, op, op.getGroup().front(), call);
  return call;
}

Expr bytesAt(Lowering &to, Value pointer) {
  return castTo("__gm__ uint8_t*", to.expr(pointer));
}

void buildSession(Lowering &to, BuildAsyncSessionOp op) {
  Call call = {"pto::comm::BuildAsyncSession",
               {to.expr(op.getScratch()), bytesAt(to, op.getWorkspace()),
                to.declareObject(op.getSession(), {}),
                integer(op.getSyncId().value_or(0)),
                braced({integer(op.getBlockBytes().value_or(kRequestBytes)),
                        integer(op.getCommBlockOffset().value_or(0)),
                        integer(op.getQueueNum().value_or(1))})},
               {kEngine.str()}};
  if (op.getChannelGroupIdx())
    call.arguments.push_back(
        castTo("uint32_t", integer(*op.getChannelGroupIdx())));
  to.call(call);
}

/// Left to itself, the first prefetch would open the session with a scratch
/// tile at address 0.
void makeContext(Lowering &to, MakePrefetchContextOp op) {
  Expr workspace = bytesAt(to, op.getWorkspace());
  std::string context = to.declareObject(op, workspace);
  if (!op.getTmp()) {
    to.fail() << "requires explicit tmp";
    return;
  }
  to.onSimulator(nullptr, [&] {
    to.call({"pto::comm::BuildAsyncSession",
             {to.expr(op.getTmp()), workspace, context + ".session", integer(0),
              braced({integer(kPrefetchBytes), integer(0), integer(1)})},
             {kEngine.str()}});
  });
}

} // namespace

bool lowerCommunication(Lowering &to, Operation *op) {
  auto signalArguments = [&](auto signal,
                             const Expr &how) -> SmallVector<Expr, 4> {
    Value words = signal.getSignal();
    return {to.globalTensor(asSignedWords(to.globalView(words)),
                            to.nameFor(words, "view")),
            to.expr(signal.getValue()), how};
  };
  auto comparison = [&](auto signal) {
    return signalArguments(signal, "pto::comm::WaitCmp::" +
                                       stringifyEnum(signal.getCmp()).upper());
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TPutOp put) {
        SmallVector<Expr, 1> parameters;
        if (put.getAtomicType() == AtomicType::Add)
          parameters.push_back(enumerator(AtomicType::Add));
        peerCopy(to, op, put.getSrc(), put.getDst(), parameters);
      })
      .Case([&](TGetOp get) { peerCopy(to, op, get.getSrc(), get.getDst()); })
      .Case<TBroadcastOp, CommGatherOp, CommScatterOp>(
          [&](auto given) { to.call(collective(to, given)); })
      .Case([&](TReduceOp reduce) {
        Call call = collective(to, reduce);
        call.arguments.push_back(enumerator("pto::comm::ReduceOp",
                                            reduce.getReduceOp(),
                                            {"Sum", "Max", "Min"}));
        to.call(call);
      })
      .Case([&](TNotifyOp notify) {
        // The signal must not overtake the data that it announces.
        to.call({"pipe_barrier", {"PIPE_ALL"}});
        to.call({routineOf(op),
                 signalArguments(notify, enumerator("pto::comm::NotifyOp",
                                                    notify.getNotifyOp(),
                                                    {"AtomicAdd", "Set"}))});
      })
      .Case([&](TWaitOp wait) { to.call({routineOf(op), comparison(wait)}); })
      .Case([&](TTestOp test) {
        to.declare(test, callOf(routineOf(op), comparison(test)));
      })
      .Case([&](BuildAsyncSessionOp build) { buildSession(to, build); })
      .Case<TPutAsyncOp, TGetAsyncOp>([&](auto copy) {
        to.declare(copy, callOf(routineOf(op) + "<" + kEngine + ">",
                                {to.globalTensor(copy.getDst()),
                                 to.globalTensor(copy.getSrc()),
                                 to.expr(copy.getSession())}));
      })
      .Case<WaitAsyncEventOp, TestAsyncEventOp>([&](auto query) {
        to.declare(query, member(to.expr(query.getEvent()),
                                 isa<WaitAsyncEventOp>(op) ? "Wait" : "Test",
                                 to.expr(query.getSession())));
      })
      .Case([&](MakePrefetchContextOp make) { makeContext(to, make); })
      // The prefetches change the session, so this must not be a copy.
      .Case([&](GetPrefetchSessionOp get) {
        to.alias(get, to.expr(get.getState()).text + ".session");
      })
      .Case([&](TPrefetchAsyncOp prefetch) {
        to.declare(prefetch, callOf("TPREFETCH_ASYNC",
                                    {to.globalTensor(prefetch.getSrc()),
                                     to.expr(prefetch.getState())}));
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
