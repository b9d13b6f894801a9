//===- ProgramOps.h - Programs of launches --------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_H
#define TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/IR/BuiltinOps.h"

#define GET_OP_FWD_DEFINES
#include "tilewright/Dialect/Tile/ProgramOps.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/ProgramOps.h.inc"

#endif // TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_H
