//===- Cores.h - Which kind of core runs an op ----------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_CORES_H
#define TILEWRIGHT_DIALECT_PTO_CORES_H

#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright::pto {

/// The kind of core that alone can run the op, if one can. In a function that
/// has ops of both kinds, every other op runs on both, unless a section or the
/// function states a kind.
std::optional<KernelKind> coreOf(Operation *op);

/// Whether the function has ops or sections for each kind of core.
bool mixesCores(Operation *function);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_CORES_H
