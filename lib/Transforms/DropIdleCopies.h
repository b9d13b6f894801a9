//===- DropIdleCopies.h - Removes copies of a tile onto itself ------------===//

#ifndef TILEWRIGHT_TRANSFORMS_DROPIDLECOPIES_H
#define TILEWRIGHT_TRANSFORMS_DROPIDLECOPIES_H

#include "tilewright/Support/LLVM.h"

namespace tilewright {

void dropIdleCopies(Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_DROPIDLECOPIES_H
