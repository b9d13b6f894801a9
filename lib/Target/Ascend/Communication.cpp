//===- Communication.cpp - Transfers between ranks, and by the DMA engine -===//

#include "Families.h"
#include "tilewright/Dialect/PTO/AsyncOps.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

constexpr StringLiteral kEngine = "pto::comm::DmaEngine::SDMA";
/// The format's default for the size of one request to the engine.
constexpr int64_t kBlockBytes = 32768;

std::string routineOf(Operation *op) {
  StringRef name = op->getName().stripDialect();
  name.consume_front("comm.");
  return "pto::comm::" + name.upper();
}

/// The routines copy whatever the layout, as rows through a row-major tile.
Expr rowsOf(Lowering &to, Value view, Value staging) {
  return to.globalTensor(view, staging, ViewLayout::ND);
}

template <typename Op>
void addStaging(Lowering &to, Op op, Call &call) {
  call.arguments.push_back(to.expr(op.getPing()));
  if (op.getPong())
    call.arguments.push_back(
        to.object(to.view(op.getPong()).like(to.view(op.getPing()))));
}

template <typename Op>
Call peerCopy(Lowering &to, Op op) {
  Call call = {routineOf(op),
               {rowsOf(to, op.getDst(), op.getPing()),
                rowsOf(to, op.getSrc(), op.getPing())}};
  addStaging(to, op, call);
  return call;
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
  // The simulator wants the root's own view to be of that type too.
  Value own = op->getOperand(0);
  Call call = {routineOf(op),
               {group, own.getType() == type
                           ? to.construct(element, to.nameFor(own, "view"),
                                          to.packView(own, type))
                           : rowsOf(to, own, op.getPing())}};
  addStaging(to, op, call);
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
                braced({integer(op.getBlockBytes().value_or(kBlockBytes)),
                        integer(op.getCommBlockOffset().value_or(0)),
                        integer(op.getQueueNum().value_or(1))})},
               {kEngine.str()}};
  if (op.getChannelGroupIdx())
    call.arguments.push_back(
        castTo("uint32_t", integer(*op.getChannelGroupIdx())));
  to.call(call);
}

} // namespace

bool lowerCommunication(Lowering &to, Operation *op) {
  auto signalArguments = [&](auto signal,
                             const Expr &how) -> SmallVector<Expr, 4> {
    return {to.globalTensor(signal.getSignal()), to.expr(signal.getValue()),
            how};
  };
  auto comparison = [&](auto signal) {
    return signalArguments(signal, "pto::comm::WaitCmp::" +
                                       stringifyEnum(signal.getCmp()).upper());
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TPutOp put) {
        Call call = peerCopy(to, put);
        if (put.getAtomicType() == AtomicType::Add)
          call.templateArguments = {enumerator(AtomicType::Add)};
        to.call(call);
      })
      .Case([&](TGetOp get) { to.call(peerCopy(to, get)); })
      .Case<TBroadcastOp, CommGatherOp, CommScatterOp>(
          [&](auto given) { to.call(collective(to, given)); })
      .Case([&](TReduceOp reduce) {
        Call call = collective(to, reduce);
        call.arguments.insert(
            &call.arguments[2],
            to.object(
                to.view(reduce.getAcc()).like(to.view(reduce.getPing()))));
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
      .Case([&](MakePrefetchContextOp make) {
        to.declareObject(make, bytesAt(to, make.getWorkspace()));
      })
      // The first prefetch opens the session, so this must not be a copy.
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
