//===- Fifos.h - Tiles on their way between cores -------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_FIFOS_H
#define TILEWRIGHT_TRANSFORMS_RAISE_FIFOS_H

#include "CoreRaiser.h"

#include <deque>
#include <map>

namespace tilewright::raising {

/// A kernel's FIFOs, with a variable for each position in each.
class Fifos {
public:
  /// A FIFO's id, whether it goes from cube to vector, and a sub-block.
  using Channel = std::tuple<uint32_t, bool, int>;
  using Queues = std::map<Channel, std::deque<Type>>;

  Fifos(int subBlocks, Variables &variables, OpBuilder &builder)
      : subBlocks(subBlocks), variables(variables), builder(builder) {}

  /// Raises `op`, or returns false if it must wait for another core.
  bool transfer(CoreRaiser &core, pto::FifoOpInterface op);

  /// The types of the tiles on their way. Paths that join must agree in them.
  Queues queues;

private:
  void push(CoreRaiser &core, pto::FifoOpInterface op,
            ArrayRef<Channel> channels);
  /// Takes a sub-block's part of a tile, or joins the parts of all.
  void pop(CoreRaiser &core, pto::FifoOpInterface op,
           ArrayRef<Channel> channels);
  Value dequeue(const Channel &channel);
  Variable slot(const Channel &channel, size_t position, Type type);

  int subBlocks;
  Variables &variables;
  OpBuilder &builder;
  std::map<std::tuple<Channel, size_t, const void *>, Variable> slots;
};

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_FIFOS_H
