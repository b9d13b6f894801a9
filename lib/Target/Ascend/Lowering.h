//===- Lowering.h - From one pto function to one EmitC function -----------===//
//
// One walk over the source builds the new function. Functions, loops, branches
// and calls become EmitC's ops. Values do not: its printer would number them,
// with no way to keep a name. So a value is an `Expr`, which reaches EmitC as a
// literal, and a declaration is one `emitc.verbatim`.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_LOWERING_H
#define TILEWRIGHT_TARGET_ASCEND_LOWERING_H

#include "Expr.h"
#include "Helpers.h"
#include "NameTable.h"
#include "Spelling.h"

#include "mlir/Dialect/EmitC/IR/EmitC.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::pto {
class TCIOp;
class TCvtOp;
class TFillPadOp;
class TMovOp;
class TStoreOp;
} // namespace tilewright::pto

namespace tilewright::ascend {

/// What the functions of one output file share.
struct FileState {
  hw::Arch arch = hw::Arch::A3;
  /// The identifier of each symbol.
  DenseMap<StringRef, std::string> functionNames;
  HelperSet helpers;
};

/// What is known about the `Tile` object of a handle.
struct TileObject {
  /// Its C++ type. The library takes strides from the extents, so those of a
  /// window may exceed the handle's own.
  pto::TileSpec spec;
  Geometry geometry;
  /// Absent if only the object knows.
  std::optional<Expr> address;
};

/// A view of global memory. It becomes a `GlobalTensor` where it is used, since
/// the layout that the library wants depends on the tile at the other end.
struct View {
  Expr data;
  Type elementType;
  SmallVector<Expr, 2> shape, strides;
  std::optional<pto::ViewLayout> layout;
};

/// A variable that control flow assigns.
struct Variable {
  Value value;
  std::string name;
};

/// A call of the library.
struct Call {
  std::string callee;
  SmallVector<Expr, 4> arguments;
  SmallVector<Expr, 0> templateArguments = {};
};

/// A `TPipe` object.
struct Fifo {
  std::string type, name;
  Block *scope = nullptr;
};

/// An error sets a flag that ends the walk after the present op, so most
/// methods return nothing. Each `lower...` method of a family returns whether
/// the op is one of that family.
class Lowering {
public:
  Lowering(func::FuncOp source, FileState &file, const OpBuilder &builder);

  /// Builds the function at the builder's position. Null after an error.
  emitc::FuncOp run();

private:
  // Lowering.cpp: the walk, values and statements.
  void lowerBlock(Block &block);
  void lower(Operation *op);
  InFlightDiagnostic fail();
  std::string typeName(Type type);
  std::string aliasOf(const pto::TileSpec &spec);
  std::string nameFor(Value value, StringRef stem);
  Expr expr(Value value);
  SmallVector<Expr, 4> exprs(ValueRange range);
  /// Gives a pure value its expression, through a constant if that reads
  /// better.
  void define(Value value, Expr expr);
  /// Evaluates the expression here and now.
  void declare(Value value, const Expr &expr);
  /// Declares an object, and returns its name.
  std::string construct(StringRef type, std::string name,
                        ArrayRef<Expr> arguments);
  Expr helper(Helper which, StringRef type, ArrayRef<Expr> arguments);
  Value literal(const Expr &expr, Type type);
  void line(const Twine &text, ValueRange arguments = {});
  void call(const Call &call);
  emitc::IfOp makeIf(const Expr &condition, bool withElse);
  void when(const Expr &condition, function_ref<void()> body);

  // Function.cpp: signatures, and what surrounds a body.
  void survey();
  emitc::FuncOp declareFunction();
  void lowerBody(emitc::FuncOp function);
  void onCore(std::optional<pto::KernelKind> core, function_ref<void()> body);
  void resetVectorMask();
  void bindParameters(Block &entry);
  void lowerReturn(Operation *op, Block &entry);
  void lowerCall(func::CallOp op);

  // ControlFlow.cpp
  bool lowerControlFlow(Operation *op);
  void lowerFor(scf::ForOp op);
  void lowerIf(scf::IfOp op);
  void lowerWhile(scf::WhileOp op);
  /// Says that the variable `name` holds `value`, laid out like `model` if that
  /// is given, and otherwise as its type says.
  void bind(Value value, const std::string &name, Value model = {});
  std::string variableType(Value value);
  /// `from`, as the variable that holds `to` needs it.
  Expr passed(Value from, Value to);
  SmallVector<Variable> declareVariables(ValueRange held, ValueRange models,
                                         bool initialise);
  void assign(ArrayRef<Variable> variables, ValueRange from);

  // Arithmetic.cpp
  bool lowerArithmetic(Operation *op);
  Expr constant(Attribute value);
  std::optional<Expr> integerArithmetic(Operation *op);
  std::optional<Expr> realArithmetic(Operation *op);
  std::optional<Expr> conversion(Operation *op);

  // Handles.cpp
  bool lowerHandle(Operation *op);
  void declareTile(Value handle, TileObject object);
  void declareWindow(Operation *op);
  /// The handle's bytes as an object of `model`'s type and valid shape, if
  /// their strides allow that. Otherwise its own object.
  Expr retyped(Value handle, Value model);
  Expr addressOf(Value handle);
  Expr validExtent(Value extent);
  std::string tileAlias(Value handle) { return aliasOf(tiles[handle].spec); }

  // Global.cpp
  bool lowerGlobal(Operation *op);
  /// Declares the `GlobalTensor` for moving data between the view and `tile`,
  /// which may be null.
  Expr globalTensor(Value view, Value tile = {});
  /// The `GlobalTensor` type that can hold any view of a type.
  std::string anyViewName(Type type);
  Expr packView(const View &view, Type type);
  View unpackView(const Expr &object, Type type);

  // Instructions.cpp
  bool lowerInstruction(Operation *op);
  /// The call that the rule for regular ops gives.
  Call instruction(Operation *op);
  /// The same, for a routine that has a parameter for scratch even on a target
  /// that never touches it.
  Call withScratch(Operation *op);
  /// The same, for a routine whose simulator takes tiles of one type only.
  Call ofOneType(Operation *op);
  void callWithOptionalScratch(Value tmp, const Call &without,
                               const Call &with);
  void lowerConvert(pto::TCvtOp op);
  void lowerSequence(pto::TCIOp op);
  void lowerFillPad(pto::TFillPadOp op);
  void lowerMove(pto::TMovOp op);
  void lowerStore(pto::TStoreOp op);
  Expr scalarFor(Value scalar, Value tile);
  Expr flatOffset(Value tile, Value offset);
  void expectDense(Value tile, StringRef what);

  // Synchronisation.cpp
  bool lowerSynchronisation(Operation *op);
  bool lowerCommunication(Operation *op);
  void flushScalarStores(Operation *terminator);

  // Fifos.cpp
  bool lowerFifo(Operation *op);
  void declareFifo(pto::FifoInitOpInterface op);
  bool needsOneVectorCore();

  func::FuncOp source;
  FileState &file;
  OpBuilder builder;
  /// The op being lowered.
  Operation *current;
  bool hasFailed = false;

  /// The core that runs all of the function, if one does.
  std::optional<pto::KernelKind> core;
  /// Whether ops for both kinds of core stand side by side.
  bool mixesCores = false;
  bool storesScalars = false;
  bool usesFifos = false;

  NameTable names;
  DenseMap<Value, Expr> values;
  DenseMap<Value, TileObject> tiles;
  DenseMap<Value, View> views;
  DenseMap<int64_t, Fifo> fifos;
  /// In order of first use.
  SmallVector<std::pair<pto::TileSpec, std::string>, 0> aliases;
};

/// The kind of core that has the memories of the op's tiles, if it has any.
std::optional<pto::KernelKind> coreOfTiles(Operation *op);

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_LOWERING_H
