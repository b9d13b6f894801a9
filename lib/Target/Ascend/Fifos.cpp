//===- Fifos.cpp - FIFOs between the cube and vector cores ----------------===//
//
// Each end is a `TPipe` object. The two must have the same type, so that comes
// from both functions.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "tilewright/Dialect/PTO/FifoLinks.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/PipeOps.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The library tells the producer of free slots by the number of pops so far.
/// That is right only if each pop is freed before the next.
bool freesOutOfStep(FifoInitOpInterface init, const FifoLink &link) {
  Block *popped = nullptr;
  for (const FifoEnd &end : link.ends)
    for (FifoOpInterface use : end.uses) {
      // A pop that loads a tile from global memory frees the slot itself.
      if (end.init != init || use.isProducer() ||
          (!isDirect(init) && (!use.getEntry() || isTile(use.getEntry()))))
        continue;
      bool pops = use.getAction() == FifoAction::Pop;
      if (popped != (pops ? nullptr : use->getBlock()))
        return true;
      popped = pops ? use->getBlock() : nullptr;
    }
  return false;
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

/// The simulator pops into memory of its own, of which it can make no view. A
/// tile that is done with before the next pop can lie at the reserve's start.
bool needsAddress(FifoOpInterface pop) {
  Value tile = pop.getEntry();
  Operation *last = pop;
  for (Operation *user : tile.getUsers()) {
    Operation *own = pop->getBlock()->findAncestorOpInBlock(*user);
    if (!own || own->hasTrait<OpTrait::IsTerminator>())
      return false;
    last = last->isBeforeInBlock(own) ? own : last;
  }
  for (Operation *op = pop; op != last; op = op->getNextNode())
    if (contains(op->getNextNode(), [&](Operation *inner) {
          auto other = dyn_cast<FifoOpInterface>(inner);
          return other && other.getId() == pop.getId() &&
                 other.getAction() == FifoAction::Pop;
        }))
      return false;
  return llvm::any_of(tile.getUsers(), llvm::IsaPred<WindowOpInterface>);
}

} // namespace

bool Lowering::needsOneVectorCore() {
  return isA5() && usesFifos && FifoLinks(source).usesOneVectorCore(source);
}

void Lowering::declareFifo(FifoInitOpInterface op) {
  FifoLinks links(op);
  const FifoLink &link = links.of(op);
  if (!link.firstFlag)
    fail() << "finds too few free flags between the cores";
  Type received;
  for (FifoOpInterface pop : link.getTransfers(FifoAction::Pop))
    if (pop.isCubeToVector())
      received = elementTypeOf(pop.getEntry().getType());

  Value slots = isDirect(op) ? Value() : op.getGlobalSlots();
  Expr direction = enumerator("Direction", op.getDirMask() - 1,
                              {"DIR_C2V", "DIR_V2C", "DIR_BOTH"});
  Fifo fifo = {names.numbered("Fifo"), names.numbered("fifo"), op->getBlock(),
               received};
  line("using " + fifo.type + " = TPipe<" +
       commaSeparated({integer(link.firstFlag.value_or(0)),
                       direction.text + (slots && isA5() ? "_GM" : ""),
                       integer(op.getSlotSize()), integer(op.getDepth()),
                       integer(op.getLocalSlotNum().value_or(op.getDepth())),
                       boolean(!link.splits())}) +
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
  if (freesOutOfStep(op, link)) {
    fifo.freed = names.unique(fifo.name + "_freed");
    line("[[maybe_unused]] uint32_t " + fifo.freed + " = 0;");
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

/// `plain` is the library's own call, which is always right on the simulator.
void Lowering::lowerFree(FifoOpInterface op, const Fifo &fifo,
                         const Call &plain) {
  auto simulated = [&] { call(plain); };
  // The pop of a tile from global memory has told the producer already. a3's
  // call knows that, but a5's would tell it again.
  if (!op.getEntry() && !isDirect(op.findInit()))
    return isA5() ? onSimulator(simulated, [] {}) : simulated();
  if (fifo.freed.empty())
    return simulated();
  Call free = {fifo.name + ".cons.free", {}};
  if (isA5())
    free.templateArguments = {plain.templateArguments.back()};
  onSimulator(simulated, [&] {
    when(callOf(fifo.type + "::shouldNotifyFree", Expr(fifo.freed + "++")),
         [&] { call(free); });
  });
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
    if (isNew && op.isCubeToVector() && needsAddress(op)) {
      Call assign = {"TASSIGN",
                     {object(view(entry)), expr(init.getC2vConsumerBuf())}};
      onSimulator([&] { call(assign); }, [] {});
    }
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
  if (op.getAction() == FifoAction::Free)
    return lowerFree(op, *fifo, lowered);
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
