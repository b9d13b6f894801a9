//===- Fifos.cpp - FIFOs between the cube and vector cores ----------------===//
//
// Each end is a `TPipe` object. The two must have the same type, so that comes
// from both functions.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"

#include "llvm/ADT/SetVector.h"

#include <map>

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The flags between a cube core and its vector cores. Each direction of a FIFO
/// takes two.
constexpr int64_t kCrossCoreFlags = 16;

struct FifoUse {
  int64_t flags = 0;
  bool splits = false;
};

/// The function, and those that its imports link it with, however indirectly.
SetVector<Operation *> withPeers(func::FuncOp function) {
  SmallVector<std::pair<Operation *, Operation *>> links;
  function->getParentOp()->walk([&](ImportReservedBufferOp import) {
    links.emplace_back(import->getParentOfType<func::FuncOp>(),
                       import.findReserve()->getParentOfType<func::FuncOp>());
  });
  SetVector<Operation *> group;
  group.insert(function);
  for (size_t i = 0; i < group.size(); ++i)
    for (auto [a, b] : links)
      if (a == group[i] || b == group[i])
        group.insert(a == group[i] ? b : a);
  return group;
}

std::map<int64_t, FifoUse> surveyFifos(func::FuncOp function) {
  std::map<int64_t, FifoUse> uses;
  for (Operation *member : withPeers(function))
    member->walk([&](Operation *op) {
      if (auto init = dyn_cast<FifoInitOpInterface>(op)) {
        FifoUse &use = uses[init.getId()];
        use.flags =
            std::max<int64_t>(use.flags, init.getDirMask() == 3 ? 4 : 2);
        auto nosplit = op->getAttrOfType<BoolAttr>("nosplit");
        use.splits |= nosplit && !nosplit.getValue();
      } else if (auto transfer = dyn_cast<FifoOpInterface>(op)) {
        uses[transfer.getId()].splits |= transfer.getSplit() != 0;
      }
    });
  return uses;
}

} // namespace

/// On a5, a FIFO that is not split reaches the first vector core only.
bool Lowering::needsOneVectorCore() {
  if (file.arch != hw::Arch::A5 || core != KernelKind::Vector || !usesFifos)
    return false;
  auto isSubBlock = [](Value v) {
    return getIdentity(v) == Identity::SubBlock;
  };
  return llvm::none_of(source.getArguments(), isSubBlock) &&
         !source.walk([](GetSubBlockIdxOp) { return WalkResult::interrupt(); })
              .wasInterrupted() &&
         llvm::none_of(surveyFifos(source),
                       [](const auto &use) { return use.second.splits; });
}

void Lowering::declareFifo(FifoInitOpInterface op) {
  std::map<int64_t, FifoUse> uses = surveyFifos(source);
  FifoUse own = uses[op.getId()];
  int64_t firstFlag = 0;
  for (auto [id, use] : uses)
    firstFlag += id < op.getId() ? use.flags : 0;
  if (firstFlag + own.flags > kCrossCoreFlags)
    fail() << "needs flags " << firstFlag << " to " << firstFlag + own.flags - 1
           << " between the cores, but there are " << kCrossCoreFlags;

  Fifo fifo = {names.numbered("Fifo"), names.numbered("fifo"), op->getBlock()};
  line("using " + fifo.type + " = TPipe<" +
       commaSeparated({integer(firstFlag),
                       enumerator("Direction", op.getDirMask() - 1,
                                  {"DIR_C2V", "DIR_V2C", "DIR_BOTH"}),
                       integer(op.getSlotSize()), integer(op.getDepth()),
                       integer(op.getLocalSlotNum().value_or(op.getDepth())),
                       boolean(!own.splits)}) +
       ">;");
  Expr ring = "nullptr";
  if (Value first = op->getOperand(0); isa<PtrType>(first.getType()))
    ring = expr(first);
  auto base = [&](Value buffer) { return buffer ? expr(buffer) : integer(0); };
  construct(fifo.type, fifo.name,
            {ring, base(op.getC2vConsumerBuf()), base(op.getV2cConsumerBuf())});
  fifos[op.getId()] = std::move(fifo);
}

bool Lowering::lowerFifo(Operation *op) {
  if (auto init = dyn_cast<FifoInitOpInterface>(op)) {
    declareFifo(init);
    return true;
  }
  auto transfer = dyn_cast<FifoOpInterface>(op);
  if (!transfer)
    return false;
  Fifo fifo = fifos.lookup(transfer.getId());
  if (!fifo.scope || !fifo.scope->findAncestorOpInBlock(*op)) {
    fail() << "is outside the region that initialises its FIFO";
    return true;
  }
  Value tile;
  if (transfer.getAction() == FifoAction::Push) {
    tile = op->getOperand(0);
  } else if (transfer.getAction() == FifoAction::Pop) {
    tile = op->getResult(0);
    declareTile(tile,
                {tileType(tile).getSpec(), tileType(tile).getGeometry(), {}});
  }
  constexpr std::array callees = {"TPUSH", "TPOP", "TFREE"};
  Call lowered = {callees[static_cast<size_t>(transfer.getAction())],
                  {fifo.name},
                  {fifo.type}};
  if (tile) {
    lowered.arguments.push_back(expr(tile));
    lowered.templateArguments.push_back(tileAlias(tile));
  }
  lowered.templateArguments.push_back(
      enumerator("TileSplitAxis", transfer.getSplit(),
                 {"TILE_NO_SPLIT", "TILE_UP_DOWN", "TILE_LEFT_RIGHT",
                  "TILE_UP_DOWN_ODD", "TILE_LEFT_RIGHT_ODD"}));
  call(lowered);
  return true;
}

} // namespace tilewright::ascend
