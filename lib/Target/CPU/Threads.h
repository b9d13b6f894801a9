//===- Threads.h - Sharing work with a pool of threads --------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_THREADS_H
#define TILEWRIGHT_TARGET_CPU_THREADS_H

#include "tilewright/Support/LLVM.h"

namespace tilewright::cpu {

/// Calls `work` here, and on up to `threads - 1` others that come free before
/// this call of it returns. So each call must be able to do all of the work.
/// While it waits for the others, it calls `poll` now and then.
void runTogether(int64_t threads, function_ref<void()> work,
                 function_ref<void()> poll);

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_THREADS_H
