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
#include "tilewright/Dialect/PTO/LoweredPipeOps.h"
#include "tilewright/Dialect/PTO/PipeOps.h"

#include "llvm/ADT/SetVector.h"

#include <map>

namespace tilewright::ascend {
namespace {

using namespace pto;

struct FifoUse {
  int64_t flags = 0;
  bool splits = false;
  /// The elements of the tiles that the vector core pops.
  Type received;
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
        use.splits |= init.getNosplit() == false;
      } else if (auto transfer = dyn_cast<FifoOpInterface>(op)) {
        FifoUse &use = uses[transfer.getId()];
        use.splits |= transfer.getSplit() != 0;
        if (transfer.getAction() == FifoAction::Pop &&
            transfer.isCubeToVector())
          use.received = elementTypeOf(transfer.getEntry().getType());
      }
    });
  return uses;
}

Expr epilogueType(PushEpilogueAttr epilogue) {
  return "FixpipeParams<" +
         commaSeparated(
             {enumerator("LayoutMode_t", epilogue.getLayout(),
                         {"NZ2ND", "NZ2DN", "NZ2NZ"}),
              enumerator("QuantMode_t", epilogue.getQuant(),
                         {"NoQuant", "F322F16", "F322BF16", "REQ8", "VREQ8",
                          "DEQF16", "VDEQF16", "QS322BF16_PRE",
                          "VQS322BF16_PRE", "QF322B8_PRE", "VQF322B8_PRE",
                          "QF322F16_PRE", "QF322BF16_PRE", "QF322HIF8_PRE",
                          "QF322FP8_PRE"}),
              enumerator(epilogue.getRelu())}) +
         ">";
}

} // namespace

/// On a5, a FIFO that is not split reaches the first vector core only.
bool Lowering::needsOneVectorCore() {
  if (!isA5() || !usesFifos)
    return false;
  auto isSubBlock = [](Value v) {
    return getIdentity(v) == Identity::SubBlock;
  };
  WalkResult divides = source.walk([](Operation *op) {
    auto transfer = dyn_cast<FifoOpInterface>(op);
    return WalkResult(failure(isa<GetSubBlockIdxOp>(op) ||
                              (transfer && transfer.getSubBlock())));
  });
  return llvm::none_of(source.getArguments(), isSubBlock) &&
         !divides.wasInterrupted() &&
         llvm::none_of(surveyFifos(source),
                       [](const auto &use) { return use.second.splits; });
}

void Lowering::declareFifo(FifoInitOpInterface op) {
  std::map<int64_t, FifoUse> uses = surveyFifos(source);
  FifoUse own = uses[op.getId()];
  int64_t firstFlag = 0;
  for (auto [id, use] : uses)
    firstFlag += id < op.getId() ? use.flags : 0;
  if (auto given = op->getAttrOfType<IntegerAttr>("flag_base"))
    firstFlag = given.getInt();
  if (firstFlag + own.flags > hw::kCrossCoreFlags)
    fail() << "needs flags " << firstFlag << " to " << firstFlag + own.flags - 1
           << " between the cores, but there are " << hw::kCrossCoreFlags;

  // a5 goes through global memory only if it is told to.
  Value slots = op.getGlobalSlots();
  if (slots && isA5() && !isa<InitializeL2G2LPipeOp>(op) &&
      !isa<TensorViewType>(slots.getType()))
    slots = {};
  Expr direction = enumerator("Direction", op.getDirMask() - 1,
                              {"DIR_C2V", "DIR_V2C", "DIR_BOTH"});
  Fifo fifo = {names.numbered("Fifo"), names.numbered("fifo"), op->getBlock(),
               own.received};
  line("using " + fifo.type + " = TPipe<" +
       commaSeparated({integer(firstFlag),
                       direction.text + (slots && isA5() ? "_GM" : ""),
                       integer(op.getSlotSize()), integer(op.getDepth()),
                       integer(op.getLocalSlotNum().value_or(op.getDepth())),
                       boolean(!own.splits)}) +
       ">;");
  auto base = [&](Value buffer) { return buffer ? expr(buffer) : integer(0); };
  onOwnCore([&] {
    construct(fifo.type, fifo.name,
              {slots ? pointerOf(slots) : "nullptr",
               base(op.getC2vConsumerBuf()), base(op.getV2cConsumerBuf())});
  });
  if (PushEpilogueAttr epilogue = op.getEpilogue();
      epilogue && getKernelKind(op) != KernelKind::Vector &&
      (epilogue.scalesByScalar() || epilogue.scalesByVector())) {
    fifo.scale = names.unique(fifo.name + "_scale");
    line((epilogue.scalesByScalar() ? "float " : "uint64_t ") + fifo.scale +
         " = 0;");
  }
  fifos[op] = std::move(fifo);
}

Fifo *Lowering::findFifo(FifoInitOpInterface init) {
  auto found = fifos.find(init);
  if (found != fifos.end() &&
      found->second.scope->findAncestorOpInBlock(*current))
    return &found->second;
  fail() << "is outside the region that initialises its FIFO";
  return nullptr;
}

/// The core has one register for scales, which any other FIFO or move may have
/// changed. So each FIFO keeps its own in a variable, and each push loads it.
void Lowering::setScale(Operation *op, uint32_t id) {
  FifoInitOpInterface init;
  source.walk([&](FifoInitOpInterface other) {
    if (other.getId() == id && fifos.contains(other) &&
        !fifos[other].scale.empty())
      init = other;
  });
  Value scale = op->getOperand(0);
  bool isVector = isa<TileBufType>(scale.getType());
  if (!init || init.getEpilogue().scalesByVector() != isVector) {
    fail() << "expects an earlier FIFO " << id << " that takes such a scale";
    return;
  }
  Fifo *fifo = findFifo(init);
  if (!fifo)
    return;
  line(fifo->scale + " = " + (isVector ? addressOf(scale) : expr(scale)).text +
       ";");
  if (isVector)
    fifo->scaleTile = tiles[scale].spec;
}

void Lowering::loadScale(const Fifo &fifo, PushEpilogueAttr epilogue) {
  if (epilogue.scalesByScalar())
    return call({"SET_QUANT_SCALAR",
                 {fifo.scale},
                 {fifo.received ? typeName(fifo.received) : "int8_t"}});
  if (!fifo.scaleTile) {
    fail() << "expects a set_quant_vector before it";
    return;
  }
  TileSpec spec = *fifo.scaleTile;
  spec.validRows = spec.rows;
  spec.validCols = spec.cols;
  std::string factors = construct(aliasOf(spec), freshName("factors"), {});
  call({"TASSIGN", {factors, fifo.scale}});
  call({"SET_QUANT_VECTOR", {factors}});
}

void Lowering::lowerTransfer(FifoOpInterface op) {
  FifoInitOpInterface init = op.findInit();
  Fifo *fifo = findFifo(init);
  if (!fifo)
    return;
  constexpr std::array callees = {"TPUSH", "TPOP", "TFREE", "TALLOC"};
  Call lowered = {
      callees[static_cast<size_t>(op.getAction())], {fifo->name}, {fifo->type}};
  Value entry = op.getEntry();
  bool isNew = op->getNumResults() == 1;
  if (auto type = entry ? dyn_cast<TileBufType>(entry.getType()) : nullptr) {
    if (isNew)
      declareTile(entry, {type.getSpec(), type.getGeometry(), {}});
    lowered.arguments.push_back(object(view(entry)));
    lowered.templateArguments.push_back(tileAlias(view(entry)));
  } else if (entry) {
    if (isNew)
      declareSlot(entry, init.getGlobalSlots());
    Expr tensor = values.contains(entry) ? expr(entry) : globalTensor(entry);
    if (!values.contains(entry) && (op.getAction() == FifoAction::Alloc ||
                                    op.getAction() == FifoAction::Pop))
      fail() << "can redirect only a view that declare_global made";
    lowered.arguments.push_back(tensor);
    lowered.templateArguments.push_back(callOf("decltype", tensor));
  }
  if (op.getSubBlock())
    lowered.arguments.push_back(castTo("int32_t", expr(op.getSubBlock())));

  PushEpilogueAttr epilogue = init.getEpilogue();
  if (epilogue && op.getAction() == FifoAction::Push && op.isCubeToVector()) {
    if (!fifo->scale.empty())
      loadScale(*fifo, epilogue);
    lowered.templateArguments.push_back(epilogueType(epilogue));
  } else {
    lowered.templateArguments.push_back(
        enumerator("TileSplitAxis", op.getSplit(),
                   {"TILE_NO_SPLIT", "TILE_UP_DOWN", "TILE_LEFT_RIGHT",
                    "TILE_UP_DOWN_ODD", "TILE_LEFT_RIGHT_ODD"}));
  }
  call(lowered);
}

bool Lowering::lowerFifo(Operation *op) {
  if (auto init = dyn_cast<FifoInitOpInterface>(op))
    declareFifo(init);
  else if (auto transfer = dyn_cast<FifoOpInterface>(op))
    lowerTransfer(transfer);
  else if (auto scalar = dyn_cast<SetQuantScalarOp>(op))
    setScale(op, scalar.getId());
  else if (auto vector = dyn_cast<SetQuantVectorOp>(op))
    setScale(op, vector.getId());
  else
    return false;
  return true;
}

} // namespace tilewright::ascend
