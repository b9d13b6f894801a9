//===- FlowWalk.h - A forward analysis over all paths ---------------------===//

#ifndef TILEWRIGHT_SYNC_FLOWWALK_H
#define TILEWRIGHT_SYNC_FLOWWALK_H

#include "PipeState.h"
#include "tilewright/Sync/SyncPlan.h"

namespace tilewright::sync {

/// Carries a `PipeState` through a program. Of the program's own flags it
/// follows only those that are paired, so that every path has the same flags
/// set at a point.
class FlowWalk {
public:
  explicit FlowWalk(const PipeProgram &program) : program(program) {}
  virtual ~FlowWalk() = default;

protected:
  /// The state before the first item.
  PipeState initialState();
  /// Goes over an outermost item until the states of its loops settle. Returns
  /// false if the walk was stopped.
  bool settle(const Item &item, PipeState &state);
  /// Settles each outermost item in turn.
  void walkAll();

  /// Does what happens at a point.
  virtual void act(Point point, PipeState &state) {}
  virtual void visit(const Item &item, PipeState &state);
  void visitScope(const Scope &scope, PipeState &state);
  /// Does a link's action. One that is not `enabled` orders nothing.
  static void perform(Action action, const Link &link, bool enabled,
                      PipeState &state);

  const PipeProgram &program;
  /// Set by a visitor to end `settle` early.
  bool stopped = false;
  /// No loop of the present outermost item has gone round yet.
  bool firstRound = false;

private:
  void visitLoop(const Item &loop, PipeState &state);

  /// For each loop, the states in which it has gone round again.
  DenseMap<const Item *, PipeState> repeated;
  bool grew = false;
};

/// The outermost loop around `target` that does not hold the bit's claim, or
/// else `target`. Whatever orders the two can be put before that.
const Item &outermostWithout(const Item &target, unsigned bit);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_FLOWWALK_H
