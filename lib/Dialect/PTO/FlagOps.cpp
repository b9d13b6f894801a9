//===- FlagOps.cpp - Ordering between a core's pipes ----------------------===//

#include "tilewright/Dialect/PTO/FlagOps.h"
#include "OpSupport.h"
#include "tilewright/Support/Values.h"

namespace tilewright::pto {
namespace {

LogicalResult verifyFlag(FlagOpInterface op) {
  if (op.getSrcPipe() == Pipe::All || op.getDstPipe() == Pipe::All)
    return op.emitOpError("needs two pipes; PIPE_ALL is for barriers");
  if (std::optional<int64_t> id = constantOf(op.getEvent());
      id && (*id < 0 || *id >= hw::kEventIds))
    return op.emitOpError("needs an event from 0 to ")
           << hw::kEventIds - 1 << ", but has " << *id;
  return success();
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/FlagOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerFlagOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/FlagOps.cpp.inc"
      >();
}

Attribute eventNumber(EventAttr event) {
  return Builder(event.getContext())
      .getIndexAttr(static_cast<int64_t>(event.getValue()));
}

Pipe pipeOfWork(Attribute work) {
  if (auto pipe = dyn_cast<PipeAttr>(work))
    return pipe.getValue();
  auto named = dyn_cast<SyncOpTypeAttr>(work);
  switch (named ? named.getValue() : cast<PipeEventTypeAttr>(work).getValue()) {
    using enum Work;
  case Load:
    return Pipe::MTE2;
  case StoreVec:
    return Pipe::MTE3;
  case MatToLeft:
  case MatToBias:
    return Pipe::MTE1;
  case StoreAcc:
  case MatToScaling:
  case VecToMat:
    return Pipe::FIX;
  case Matmul:
    return Pipe::M;
  case MatToVec:
  case Vector:
  case VectorWait:
    return Pipe::V;
  }
  llvm_unreachable("unknown kind of work");
}

} // namespace tilewright::pto
