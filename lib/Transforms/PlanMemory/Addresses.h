//===- Addresses.h - Writes a plan into the IR ----------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_ADDRESSES_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_ADDRESSES_H

#include "FunctionPlan.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {

/// Refuses the addresses that are not constants, and that no plan can respect.
LogicalResult checkAddresses(const MemoryTrace &trace);

/// `function` is the one that was planned, or its clone by `mapping`.
void writeAddresses(FunctionOpInterface function, const FunctionPlan &plan,
                    const IRMapping &mapping = {});

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_ADDRESSES_H
