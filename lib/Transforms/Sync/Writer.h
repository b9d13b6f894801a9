//===- Writer.h - Writes links and remedies into the IR -------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_SYNC_WRITER_H
#define TILEWRIGHT_TRANSFORMS_SYNC_WRITER_H

#include "tilewright/Sync/Remedies.h"

namespace tilewright {

/// Writes the links' flags and barriers, and a barrier on all pipes at each
/// boundary that lacks one. With `withTail`, the program's end gets one too.
void writeLinks(const sync::PipeProgram &program, ArrayRef<sync::Link> links,
                bool withTail);

/// With a `condition`, the remedy is inside a branch on it.
void writeRemedy(const sync::Remedy &remedy, Value condition = {});

/// Whether a barrier on all pipes comes before the item, with only flags
/// between the two.
bool followsBarrier(const sync::Item &item);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_SYNC_WRITER_H
