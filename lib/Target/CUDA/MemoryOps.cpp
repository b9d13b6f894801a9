//===- MemoryOps.cpp - Writes ops on global and shared memory -------------===//

#include "Expressions.h"
#include "KernelWriter.h"
#include "SharedRuns.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cuda {
namespace {

using namespace tile;
using llvm::formatv;

/// Of a clipped load or store. Zero means that columns are not neighbours.
template <typename Op>
uint32_t alignmentOf(Op op) {
  return constantOf(op.getColStride()) == 1 ? op.getAlignment() : 0;
}

} // namespace

std::string KernelWriter::placeInShared(BufferOpInterface op) {
  Allocation allocation = op.getAllocation();
  int64_t offset = constantOf(allocation.address).value_or(0);
  info.sharedBytes = std::max(info.sharedBytes, offset + allocation.size);
  return formatv("shared + {0}", offset);
}

bool KernelWriter::writeGlobalOp(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](LoadOp load) {
        line("{0} {1};", type(load), name(load));
        if (!load.isClipped())
          return line("tw::load({0}, {1});", name(load), window(op));
        line("tw::loadClipped<{0}, {1}>({2}, {3}{4}, {5});", alignmentOf(load),
             load.getOnce(), name(load), window(op),
             list(op->getOperands().take_back(4)), name(load.getBase()));
      })
      .Case([&](StoreOp store) {
        if (!store.isClipped())
          return line("tw::{0}({1}, {2});",
                      store.getAccumulate() ? "accumulate" : "store",
                      name(store.getValue()), window(op));
        line("tw::storeClipped<{0}>({1}, {2}{3});", alignmentOf(store),
             name(store.getValue()), window(op),
             list({store.getFirstRow(), store.getFirstCol()}));
      })
      .Case([&](AssertOp check) {
        line("tw::check({0}, {1});", name(check.getCondition()),
             stringLiteral(check.getMessage()));
      })
      .Case([&](LoadEachOp load) {
        line("{0} {1};", type(load), name(load));
        line("tw::loadEach({0}{1});", name(load), list(op->getOperands()));
      })
      .Case([&](StoreEachOp store) {
        std::string lambda;
        if (std::optional<Combiner> combiner = store.getCombiner())
          lambda =
              ", " + combination(*combiner,
                                 store.getValue().getType().getElementType())
                         .second;
        line("tw::storeEach({0}{1}{2});", name(store.getBase()),
             list(op->getOperands().drop_front()), lambda);
      })
      .Case([&](LoadScalarOp load) {
        define(load, formatv("{0}[{1}]", name(load.getBase()),
                             name(load.getOffset())));
      })
      .Case([&](ArriveOp arrive) {
        define(arrive, formatv("tw::arrive<{0}>({1} + {2}, {3})", threads,
                               name(arrive.getBase()), name(arrive.getOffset()),
                               arrive.getCount()));
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

bool KernelWriter::writeSharedOp(Operation *op) {
  auto publish = [&] {
    if (usesWarpGroups)
      line("tw::fenceProxies();");
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](MaxSharedOp max) {
        line("tw::maxShared<{0}>({1}{2});", view(max.getView()),
             name(max.getBuffer()), list(op->getOperands().drop_front()));
      })
      .Case([&](AllocSharedOp alloc) { define(alloc, placeInShared(alloc)); })
      .Case([&](SlotOp slot) {
        define(slot, formatv("{0} + int({1}) * {2}", name(slot.getRing()),
                             name(slot.getIndex()), slot.getType().getBytes()));
      })
      .Case([&](WriteSharedOp write) {
        std::optional<int64_t> first;
        if (write.getRect().empty())
          first = 0;
        line("tw::writeShared<{0}, {1}>({2}, {3}{4});", view(write.getView()),
             sharedWidth(write.getValue(), write.getView(), first),
             name(write.getBuffer()), name(write.getValue()),
             list(write.getRect()));
        publish();
      })
      .Case([&](ReadSharedOp read) {
        auto [width, repeats] = runOf(read);
        line("{0} {1};", type(read), name(read));
        line("tw::readShared<{0}, {1}{2}>({3}, {4}{5});", view(read.getView()),
             width, repeats > 1 ? formatv(", {0}", repeats).str() : "",
             name(read), name(read.getBuffer()), list(read.getOrigin()));
      })
      .Case([&](CopyAsyncOp copy) {
        line("if ({0}) tw::copyAsync<{1}, {2}>({3}, {4});",
             name(copy.getEnabled()), view(copy.getView()), threads,
             name(copy.getBuffer()), window(op));
      })
      .Case([&](CommitOp) { line("tw::commitCopies();"); })
      .Case([&](WaitOp wait) {
        line("tw::waitForCopies<{0}>();", wait.getPending());
        publish();
      })
      .Case([&](BarrierOp) {
        line(info.span > 1 ? "tw::clusterBarrier();" : "tw::barrier<{0}>();",
             threads);
      })
      .Case([&](MmaOp mma) { writeMma(mma); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::cuda
