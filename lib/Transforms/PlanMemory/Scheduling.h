//===- Scheduling.h - A function, as the timeline model sees it -----------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_SCHEDULING_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_SCHEDULING_H

#include "SpaceModel.h"
#include "tilewright/Timeline/Schedule.h"

namespace tilewright {

/// The schedule numbers spaces by their place in `models`, and buffers as each
/// model's problem does.
timeline::Schedule buildSchedule(Region &body, const MemoryTrace &trace,
                                 ArrayRef<SpaceModel> models);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_SCHEDULING_H
