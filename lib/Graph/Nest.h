//===- Nest.h - A segment as one nest of loops ----------------------------===//
//
// Ops, views and intermediate tensors are gone. What is left is a set of loop
// variables, and scalar expressions over them, from loads to stores. Each
// expression knows the variables that it depends on, and so its own extents,
// whatever it is broadcast to later.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_GRAPH_NEST_H
#define TILEWRIGHT_GRAPH_NEST_H

#include "Ops.h"
#include "Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright::graph {

/// A result, or why there is none.
template <typename T>
class Refusable : public std::optional<T> {
public:
  Refusable(T value) : std::optional<T>(std::move(value)) {}
  Refusable(const char *why) : why(why) {}

  const char *reason() const { return why; }

private:
  const char *why = nullptr;
};

/// `0 <= value < extent`.
struct Bound {
  Index value, extent;

  auto operator<=>(const Bound &) const = default;
};
using Guard = std::vector<Bound>;

/// A position in `Nest::nodes`. Operands come before their users.
using NodeId = unsigned;

struct Node {
  enum Kind : uint8_t {
    /// `attribute`.
    Constant,
    /// `argument`.
    Scalar,
    /// `index`, as a number.
    Position,
    /// Whether `guard` holds.
    Inside,
    /// Element `index` of `buffer`, where `guard` holds.
    Load,
    /// The op `name`, whose attributes are `attribute`.
    Compute,
    /// The fold of its operand over `reduced`.
    Reduce,
    /// The prefix folds of its operand `along` a variable, by the combiner that
    /// `attribute` names.
    Scan,
    /// Its operand's values over `reduced`, in ascending order `along` another
    /// variable. Without that one, it is just the least.
    Sort,
    /// The sum of its first operand over the first few values of `reduced`.
    /// `BucketOperand` lists its operands.
    BucketSum,
    /// The mean of its values over `reduced`, weighted by the softmax of its
    /// scores. `AttendOperand` lists its operands. If it has an `attribute`, a
    /// row with no weight gives zeros.
    Attend,
    /// Of its operand, an `Attend` that is split into parts: the greatest
    /// score,
    /// and the sum of the weights at that score.
    Peak,
    Total,
    /// Its operand. Where that is false, the kernel fails with `attribute`.
    Check
  };

  Kind kind;
  Type type;
  /// For an index or a guard, the nodes that give its data.
  SmallVector<NodeId, 3> operands = {};
  Attribute attribute = {};
  std::optional<OperationName> name = {};
  Value argument = {};
  unsigned buffer = 0;
  Index index = {};
  Guard guard = {};
  tile::Combiner combiner = {};
  Variables reduced = 0;
  /// The variable that counts through a scan's, a sort's or a bucket sum's
  /// results, or an `Attend`'s columns, if there are several.
  Variables along = 0;
  /// It was written as a product of matrices.
  bool isContraction = false;
  /// Those that it depends on.
  Variables variables = 0;

  /// An op that has no attributes.
  template <typename Op>
  static Node of(Type type, ArrayRef<NodeId> operands) {
    MLIRContext *context = type.getContext();
    return {.kind = Compute,
            .type = type,
            .operands = llvm::to_vector<3>(operands),
            .attribute = DictionaryAttr::get(context),
            .name = OperationName(Op::getOperationName(), context)};
  }
  /// Nodes with equal keys have equal values, unless they reduce.
  using Key =
      std::tuple<std::array<const void *, 4>, std::vector<Index>, Guard>;
  Key key() const;

  bool isOrdered() const {
    return kind == Scan || kind == Sort || kind == BucketSum;
  }
  template <typename Op>
  bool is() const {
    return name && name->getTypeID() == TypeID::get<Op>();
  }
  /// Whether a `Compute` has the fast-math flag.
  bool allows(arith::FastMathFlags flag) const;
};

/// The operands of a `BucketSum`: a term of the bucket, where the bucket starts
/// among all the terms, how many it has, and the bucket of each of all of them.
enum BucketOperand : uint8_t { kTerm, kStart, kCount, kOwner };

/// The operands of an `Attend`. Those after the value are there only if it is
/// masked: the bias, the positions of the row and of the key, and the spans.
enum AttendOperand : uint8_t {
  kScore,
  kValue,
  kBias,
  kRow,
  kKey,
  kFirst,
  kFirstClear,
  kLastClear,
  kLast
};

struct Buffer {
  /// Null for partial results, which are the nest's own.
  Value tensor;
  Type element;
  Index begin, end;
};

struct Store {
  unsigned buffer;
  Index address;
  /// It writes once for each of their values.
  Variables variables;
  NodeId value;
  bool isUpdate = false;
};

struct Nest {
  /// Larger kernels spill, and compile slowly.
  static constexpr size_t kMostNodes = 768;

  /// `stored` are the results that others need. An update always stores.
  static Refusable<Nest> of(ArrayRef<Operation *> ops, ArrayRef<Value> stored,
                            const Tensors &tensors);

  /// Fills in what follows from the rest of the node.
  NodeId add(Node node);
  /// Removes the nodes that no store or check needs, and puts the rest in
  /// order.
  void prune();
  /// Makes one variable of each two that every index steps through as one.
  void coalesce();

  /// Gives the `sources`, and all that is made of them, a new variable with one
  /// value. Tensor cores need tiles of several rows and columns, even if only
  /// one of them exists.
  unsigned addUnitAxis(ArrayRef<NodeId> sources);
  /// The first node of a kind, or null.
  const Node *find(Node::Kind kind) const;
  /// Whether it has a scan, a sort or a bucket sum.
  bool isOrdered() const {
    return llvm::any_of(nodes, std::mem_fn(&Node::isOrdered));
  }
  /// Whether it loads a large argument of the graph for a matmul.
  bool isWeights(const Node &node) const;
  /// Whether one of its updates may write the memory of `buffer`.
  bool mayUpdate(const Buffer &buffer) const;
  /// For each node, how many reductions must follow each other to give it.
  /// Scans and sorts count too.
  SmallVector<unsigned> levels() const;
  int64_t most(Variables variables) const {
    return tensors->most(space.volume(variables));
  }
  /// What must move to and from memory.
  int64_t bytes() const;

  const Tensors *tensors;
  Location loc;
  /// It is of one op, and so cannot be cut.
  bool isAlone = false;
  Space space = {};
  std::vector<Node> nodes = {};
  SmallVector<Buffer> buffers = {};
  SmallVector<Store> stores = {};
  /// The nodes of the kind `Check`.
  SmallVector<NodeId> checks = {};
};

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_NEST_H
