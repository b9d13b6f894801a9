//===- Variables.h - Turns mutable state into SSA values ------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_VARIABLES_H
#define TILEWRIGHT_TRANSFORMS_RAISE_VARIABLES_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"

#include <memory>

namespace tilewright::raising {

using Variable = unsigned;

/// Variables that are read and written while IR is built. Those that change
/// inside a branch or a loop become its results and carried values.
class Variables {
public:
  Variables(OpBuilder &builder, Location loc);
  Variables(const Variables &) = delete;
  Variables &operator=(const Variables &) = delete;
  ~Variables();

  Variable declare(Type type);
  /// Undefined until it is written.
  Value read(Variable variable);
  void write(Variable variable, Value value);
  Value undefined(Type type);

  using Body = function_ref<LogicalResult()>;
  LogicalResult buildIf(Location loc, Value condition, Body then,
                        Body otherwise);
  LogicalResult buildFor(Location loc, Value lower, Value upper, Value step,
                         function_ref<LogicalResult(Value index)> body);
  /// `test` returns the condition, or null if it fails.
  LogicalResult buildWhile(Location loc, function_ref<Value()> test, Body body);

private:
  using Values = llvm::MapVector<Variable, Value>;
  /// The ops of a region that is being built, and what they did to variables.
  struct Scope {
    /// In a loop, a variable's value on entry is not known until the end.
    bool isLoop = false;
    std::unique_ptr<Block> block;
    Values written, onEntry;
  };

  /// Builds `body` in a new scope, and returns that.
  Scope *capture(bool isLoop, Body body);
  /// The variables' values at the end of a scope.
  SmallVector<Value> finalValues(Scope &scope, ArrayRef<Variable> variables);
  /// Moves a scope's ops to `block`, where `values` are those on entry.
  void install(Scope &scope, Block *block, ArrayRef<Variable> variables,
               ValueRange values);
  static SmallVector<Variable> writtenIn(ArrayRef<Scope *> scopes);
  SmallVector<Value> readAll(ArrayRef<Variable> variables);
  void writeAll(ArrayRef<Variable> variables, ValueRange values);
  Value placeholder(Type type);

  OpBuilder &builder;
  Location loc;
  SmallVector<Type> types;
  Block placeholders;
  SmallVector<std::unique_ptr<Scope>> allScopes;
  SmallVector<Scope *> open;
};

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_VARIABLES_H
