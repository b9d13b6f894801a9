//===- Cursor.h - A nest's values, at one position of a tile --------------===//

#ifndef TILEWRIGHT_GRAPH_CURSOR_H
#define TILEWRIGHT_GRAPH_CURSOR_H

#include "Nest.h"

#include <variant>

namespace tilewright::graph {

/// A function that is being built. It gains a parameter when one is first used.
class KernelBuilder {
public:
  /// The position of one of the nest's buffers, or a scalar of the graph.
  using Argument = std::variant<unsigned, Value>;

  explicit KernelBuilder(const Nest &nest);

  Value parameter(Argument argument);

  const Nest &nest;
  /// For each node of the nest, how many reductions in a row lead to it.
  SmallVector<unsigned> levels;
  OwningOpRef<func::FuncOp> function;
  SmallVector<Argument> arguments;
  /// How many blocks it needs, over the atoms of `space`.
  Index blocks;
  Space space;
};

/// How a variable runs along one axis of a tile.
struct Axis {
  std::optional<unsigned> variable;
  int64_t extent = 1;
  /// The distance between neighbours in a tile. With 8, the first tile has
  /// positions 0, 8, 16..., and the second 1, 9, 17...
  int64_t step = 1;
  /// The address of position 0, if the axis is peeled: tiles then start up to
  /// `run` - 1 positions early, where the address is a multiple of `run`.
  std::optional<Index> peeledTo = {};
  int64_t run = 1;

  Variables set() const { return setOf(variable); }
};

/// Builds each node once, as a tile that has only the axes that it depends on.
class Cursor {
public:
  /// How loads and stores are made.
  struct Style {
    /// Without `from` where they can be. Only such loads feed tensor cores
    /// through `cp.async` or TMA.
    bool prefersPadded = false;
    /// Only if their rows are aligned.
    bool needsAlignment = false;
    bool transposes = false;
    /// A peeled axis starts at or after its first element.
    bool isPastHead = false;
    /// No later pass loads the same elements.
    bool readsOnce = false;
    /// Each tile starts at a multiple of its width, and neighbouring columns
    /// may share an element, as weights of four bits share a byte.
    bool groupsColumns = false;
    /// The variable that counts parts, on which no load depends.
    Variables parts = 0;
    /// Those that change from step to step before the rows do.
    Variables beforeRows = 0;
  };

  Cursor(KernelBuilder &kernel, const OpBuilder &builder,
         std::array<Axis, 2> axes, Style style);
  /// One for the inside of a loop. Nodes up to `hoistedLevel` that do not
  /// depend on the loop are left to `outer`, which must build before the loop.
  Cursor(Cursor &outer, const OpBuilder &builder,
         std::optional<unsigned> hoistedLevel);

  /// The positions that a tile takes over some variables.
  Index steps(Variables variables) const;
  /// Moves to one of those. Other variables stay where they are.
  void moveTo(Variables variables, Value step);
  /// Sets where a tile starts along one variable.
  void place(unsigned variable, Value start, Value isFirst);
  /// Moves the start of a peeled axis back, to be aligned where `rows` is.
  void peel(const Cursor &rows);
  Value shiftOf(const Axis &axis) const;

  Value get(NodeId id);
  /// A node that is the same all over the tile, as a scalar. A producer warp
  /// can compute that again, as it cannot a tile's element. The node must have
  /// been built.
  Value uniform(NodeId id) const;
  void define(NodeId id, Value tile) { values[id] = tile; }
  /// Starts those of a node's loads that are wanted, by their variables.
  void preload(NodeId id, function_ref<bool(Variables)> isWanted,
               DenseSet<NodeId> &seen);
  /// The node with the axes of `variables`, and `padding` past their ends.
  Value padded(NodeId id, Variables variables, TypedAttr padding);
  /// Where `once` is not at its first value, nothing is stored.
  void store(const Store &store, Variables once);
  void check(NodeId id);

  RankedTensorType typeOf(Variables variables, Type element) const;
  Value broadcast(Value tile, Variables variables);
  Value splat(RankedTensorType type, TypedAttr value);
  Value scalar(const Index &index) const;
  Variables bound() const { return placed; }

  OpBuilder builder;
  tile::IndexBuilder index;
  std::array<Axis, 2> axes;
  Style style;

private:
  /// The positions [first, last) along an axis. They may lie outside the tile.
  struct Range {
    Value first, last;
  };
  struct Box {
    Value offset;
    std::array<Value, 2> strides;
    std::array<Range, 2> ranges;
    int64_t alignment = 1;
    bool isTransposed = false, startsInside = false;
  };

  /// An index in which the column is only divided by powers of two.
  struct Grouped {
    /// What has no column in it, and what is the same all across a tile.
    Index rest, start = {};
    /// What each bit of a column's position in its tile adds.
    SmallVector<int64_t, 8> weights = {};
  };

  Variables varying() const;
  std::optional<Grouped> groupedOf(const Index &value) const;
  /// What each column adds to the first, in 32 bits.
  Value offsetsOf(const Grouped &grouped);
  /// Loads each element once, and repeats it. Null if that does not suit.
  Value loadGrouped(const Node &node);
  Value divide(Value dividend, Value divisor, const Index &known) const;
  /// Whether it moves by even steps through a tile.
  bool isLinear(const Index &value) const;
  /// None if the tile is always whole along the axis.
  std::optional<Range> rangeOf(unsigned axis);
  std::optional<Box> boxOf(const Index &address, const Guard &guard,
                           Variables variables);
  bool isPadded(const Box &box, Type element) const;
  Value load(const Node &node);
  Value compute(const Node &node);

  /// Integers of 64 bits, in a tile with the axes of `variables`.
  Value spread(const Index &value, Variables variables);
  /// The same, for a value that is used as a number and not as an address.
  Value position(const Index &value, Variables variables);
  Value holds(const Guard &guard, Variables variables);
  /// Whether each position exists, or null if all do.
  Value exists(Variables variables);
  Value both(Value a, Value b, Variables variables);

  KernelBuilder &kernel;
  const Nest &nest;
  Cursor *outer = nullptr;
  std::optional<unsigned> hoistedLevel;
  Variables placed = 0;
  DenseMap<unsigned, Value> starts, firsts;
  DenseMap<NodeId, Value> values;
  mutable DenseMap<NodeId, Value> uniforms;
};

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_CURSOR_H
