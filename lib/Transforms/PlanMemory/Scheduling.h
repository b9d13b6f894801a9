//===- Scheduling.h - A function, as the timeline model sees it -----------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_SCHEDULING_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_SCHEDULING_H

#include "SpaceModel.h"
#include "tilewright/Timeline/Schedule.h"

namespace tilewright {

/// The schedule numbers spaces by their place in `models`, and buffers as each
/// model's problem does. A buffer with no model is where its address says.
/// An op's source is its step.
timeline::Schedule buildSchedule(Region &body, const MemoryTrace &trace,
                                 ArrayRef<SpaceModel> models,
                                 bool withFlags = false);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_SCHEDULING_H
