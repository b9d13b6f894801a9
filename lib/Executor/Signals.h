//===- Signals.h - Signals and barriers between cores ---------------------===//

#ifndef TILEWRIGHT_EXECUTOR_SIGNALS_H
#define TILEWRIGHT_EXECUTOR_SIGNALS_H

#include "Clock.h"
#include "Crew.h"

#include <deque>
#include <map>

namespace tilewright::exec {

/// What an op that sends or awaits a signal does on its target.
struct Signal {
  /// The first three are the modes of the chip's scheduler, FFTS, in order. It
  /// passes a signal on once all the senders have given theirs.
  enum Scope : uint8_t {
    /// From all the cores of one kind in the launch, to the same cores.
    AllBlocks,
    /// From both vector cores of a block, to the same cores.
    VectorCores,
    /// From a cube core to both its vector cores, or from both to the cube.
    OtherKind,
    /// On a5, between a cube core and one vector core. The cube core adds 16 to
    /// an id to name the second.
    Direct,
    /// The op has a mode that FFTS lacks.
    Unknown
  };
  bool sets;
  /// A wait takes any signal with its id that came through FFTS, or else any
  /// that came directly.
  Scope scope;
  pto::Pipe pipe;
  OpFoldResult id;
};

/// Empty for any other op.
std::optional<Signal> describeSignal(Operation *op);

/// The counters of the signals between the cores that run at one time.
class Signals {
public:
  Signals(const Crew &crew, int64_t blocks) : crew(crew), blocks(blocks) {}

  /// Returns the most signals that any receiver now has with this id.
  size_t send(CoreId from, Signal::Scope scope, int64_t id, Token token);
  /// Takes the oldest signal, if one has arrived. It has a token from each
  /// sender.
  std::optional<SmallVector<Token, 2>> take(CoreId core, Signal::Scope scope,
                                            int64_t id);
  /// The tokens of the cores that have reached one round of a `syncall`.
  /// `barrier` tells apart those that count separately.
  SmallVector<Token, 0> &arrivals(int64_t barrier, int64_t round) {
    return rounds[{barrier, round}];
  }

private:
  SmallVector<CoreId, 2> coresOf(int64_t block, pto::KernelKind kind) const;

  const Crew &crew;
  int64_t blocks;
  /// What each core has sent, while FFTS waits for the other senders.
  std::map<std::tuple<CoreId, Signal::Scope, int64_t>, std::deque<Token>> sent;
  /// By receiver, whether they came directly, and id.
  std::map<std::tuple<CoreId, bool, int64_t>, std::deque<SmallVector<Token, 2>>>
      received;
  std::map<std::pair<int64_t, int64_t>, SmallVector<Token, 0>> rounds;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_SIGNALS_H
