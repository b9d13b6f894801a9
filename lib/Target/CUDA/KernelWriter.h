//===- KernelWriter.h - Writes what one block does ------------------------===//

#ifndef TILEWRIGHT_TARGET_CUDA_KERNELWRITER_H
#define TILEWRIGHT_TARGET_CUDA_KERNELWRITER_H

#include "tilewright/Dialect/Tile/RingOps.h"
#include "tilewright/Target/CUDA/Emit.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::cuda {

/// The name of a parameter or value. The number makes it unique, and no
/// keyword.
std::string nameFor(Value value, size_t number);

/// A combiner's identity, and a lambda that applies it.
std::pair<std::string, std::string> combination(tile::Combiner combiner,
                                                Type element);

/// The element of `source` that a broadcast puts at `(i, j)`.
StringRef broadcastIndex(Value source);

class KernelWriter {
public:
  /// `mayMoveRegisters` allows `setmaxnreg`, by which producer warps give their
  /// registers to the consumers. All functions of a kernel must agree on it.
  KernelWriter(func::FuncOp function, bool mayMoveRegisters);

  /// Writes a device function that takes the block, the function's parameters
  /// and its maps.
  FailureOr<KernelInfo> write(StringRef symbol, raw_ostream &stream);

private:
  template <typename... Args>
  void line(const char *format, Args &&...args) {
    llvm::raw_string_ostream(body).indent(2 * depth)
        << llvm::formatv(false, format, std::forward<Args>(args)...) << '\n';
  }
  const std::string &name(Value value);
  std::string alias(StringRef prefix, const std::string &definition);
  std::string type(Value value);
  /// The type of a tile with the layout of `tile`, and other elements.
  std::string tileType(Value tile, StringRef element);
  std::string view(tile::ViewAttr attribute);
  /// Each name, after a comma.
  std::string list(ValueRange values);
  std::string window(Operation *op);
  std::string element(Value value) {
    return tile::isTile(value) ? name(value) + "(i, j)" : name(value);
  }

  void declare(ValueRange values, ValueRange initial = {});
  void assign(ValueRange to, ValueRange from);
  /// Defines each element of `result` by an expression over (i, j).
  void define(Value result, const std::string &text);
  LogicalResult writeBlock(Block &block, ValueRange yieldTo);
  LogicalResult writeControlFlow(Operation *op);
  LogicalResult writeValueOp(Operation *op);
  /// A reduction or a scan, by the prelude's function `callee`.
  template <typename Op>
  LogicalResult writeCombining(Op op, StringRef callee);

  // Each of these says whether it knew the op.
  bool writeWholeTileOp(Operation *op);
  bool writeFromBytes(Value result);
  bool writePairOp(Value result);
  bool writeOrderingOp(Operation *op);
  bool writeGlobalOp(Operation *op);
  bool writeSharedOp(Operation *op);
  bool writeRingOp(Operation *op);

  LogicalResult writeWarpSpecialize(tile::WarpSpecializeOp op);
  /// The type of the shape of an op's tensor maps, and a list of their names.
  std::pair<std::string, std::string> mapFor(Operation *op);
  void writeFill(tile::FillOp op);
  void writeMma(tile::MmaOp op);
  std::string placeInShared(BufferOpInterface op);

  func::FuncOp function;
  bool mayMoveRegisters, usesWarpGroups;
  /// The threads of the block, without its producer warps.
  int64_t threads;
  KernelInfo info;
  /// If it spans a cluster: the first op of its body in which the blocks meet.
  Operation *firstToMeet = nullptr;
  unsigned depth = 0;
  std::string body, aliasText;
  DenseMap<Value, std::unique_ptr<std::string>> names;
  llvm::StringMap<std::string> aliases;
};

} // namespace tilewright::cuda

#endif // TILEWRIGHT_TARGET_CUDA_KERNELWRITER_H
