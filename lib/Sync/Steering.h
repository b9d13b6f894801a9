//===- Steering.h - The scalars that decide which flags are used ----------===//

#ifndef TILEWRIGHT_SYNC_STEERING_H
#define TILEWRIGHT_SYNC_STEERING_H

#include "tilewright/Sync/PipeProgram.h"

#include <map>

namespace tilewright::sync {

/// Finds the values that event ids, slots and branches around flags depend on,
/// such as the `i` of `wait_flag(i % 2)`. Those *steer* the synchronisation, so
/// the static check follows their concrete values, and ignores all others.
class Steering {
public:
  explicit Steering(const PipeProgram &program);

  /// Whether anything steered from `point` on depends on the value.
  bool matters(Value value, Point point) const {
    auto found = lastUse.find(value);
    return found != lastUse.end() && found->second >= point;
  }
  /// Whether a branch's condition, or a loop's counter, steers.
  bool steers(const Item &item) const { return steering.contains(item.op); }
  /// After this many iterations, all that a loop steers is in the same phase.
  int64_t period(const Item &loop) const {
    return periods.lookup_or(loop.op, 1);
  }

private:
  /// For each flag, the sets less the waits. None if that depends on the path.
  using Balance = std::optional<std::map<pto::Flag, int>>;

  Balance scan(const Scope &scope);
  void follow(Value value, const Item &user);

  DenseMap<Operation *, const Item *> items;
  DenseMap<Value, Point> lastUse;
  DenseSet<Operation *> steering;
  DenseMap<Operation *, int64_t> periods;
};

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_STEERING_H
