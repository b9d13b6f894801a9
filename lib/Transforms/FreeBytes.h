//===- FreeBytes.h - Whether there is room for a tile of our own ----------===//

#ifndef TILEWRIGHT_TRANSFORMS_FREEBYTES_H
#define TILEWRIGHT_TRANSFORMS_FREEBYTES_H

#include "tilewright/Support/LLVM.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {

/// Something that keeps the planner from knowing which bytes of `vec` are free.
struct Obstacle {
  Location loc;
  StringRef note;
};

std::optional<Obstacle> findObstacle(FunctionOpInterface function);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_FREEBYTES_H
