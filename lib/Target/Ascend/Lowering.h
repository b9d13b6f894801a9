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
#include "Pitches.h"
#include "Spelling.h"
#include "TileView.h"

#include "mlir/Dialect/EmitC/IR/EmitC.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::ascend {

/// What the functions of one output file share.
struct FileState {
  hw::Arch arch = hw::Arch::A3;
  /// The identifier of each symbol.
  DenseMap<StringRef, std::string> functionNames;
  NameTable names;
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

/// The object of a function's parameter or result, of which only the type is
/// known.
TileObject asParameter(pto::TileBufType type);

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
  /// The elements of the tiles that the vector core pops, or null.
  Type received;
  /// The variable that holds the scale of its pushes, if they have one, and the
  /// type of the tile if that is a tile's address.
  std::string scale = {};
  std::optional<pto::TileSpec> scaleTile = {};
  /// The variable that counts its frees, if the library's count would be wrong.
  std::string freed = {};
};

/// An error sets a flag that ends the walk after the present op, so most
/// methods return nothing.
class Lowering {
public:
  Lowering(func::FuncOp source, FileState &file, const OpBuilder &builder);

  /// Builds the function at the builder's position. Null after an error.
  emitc::FuncOp run();

  // What the families of ops in Families.h work with.

  InFlightDiagnostic fail();
  bool isA5() const { return file.arch == hw::Arch::A5; }
  std::string typeName(Type type);
  /// An identifier for the value: its own name, or else a numbered `stem`.
  std::string nameFor(Value value, StringRef stem);
  std::string freshName(StringRef stem) { return names.numbered(stem); }

  Expr expr(Value value);
  Expr expr(const Term &term);
  SmallVector<Expr, 4> exprs(ValueRange range);
  /// As `expr`, but a view becomes a `GlobalTensor`.
  Expr argument(Value value);
  /// Says that the text stands for the value.
  void alias(Value value, Expr expr) { values[value] = std::move(expr); }
  /// Evaluates the expression here and now.
  void declare(Value value, const Expr &expr);
  /// Each declares an object, and returns its name.
  std::string declareObject(Value value, ArrayRef<Expr> arguments);
  std::string construct(StringRef type, std::string name,
                        ArrayRef<Expr> arguments);
  void line(const Twine &text, ValueRange arguments = {});
  void call(const Call &call);
  /// An error if the condition is known to fail, and a test if it may. `what`
  /// completes "expects".
  void require(const Term &condition, const Twine &what);
  void require(const Expr &condition, const Twine &what);
  /// Each writes `body` once, under a condition or in a loop.
  void when(const Expr &condition, function_ref<void()> body);
  void when(const Term &condition, function_ref<void()> body,
            function_ref<void()> otherwise = nullptr);
  void repeat(const Term &count, StringRef counter,
              function_ref<void(const Expr &)> body);
  /// Writes the first body for the CPU simulator, if there is one, and the
  /// second for the hardware.
  void onSimulator(function_ref<void()> simulated, function_ref<void()> real);
  /// Guards the present op, unless all around it runs on one kind of core.
  void onOwnCore(function_ref<void()> body);
  void resetVectorMask();

  TileObject tile(Value handle) const { return tiles.lookup(handle); }
  std::string tileAlias(Value handle) { return aliasOf(tile(handle).spec); }
  Expr addressOf(Value handle);
  /// The handle as the present op is to see it.
  TileView view(Value handle) const {
    return pitches.adjust(ownView(handle, current), current);
  }
  const Pitches &getPitches() const { return pitches; }
  /// Demands that two handles start at one address. `why` completes "since".
  void expectSameStart(Value first, Value second, StringRef why);
  /// The handle's own object if that will do, and otherwise a new one.
  Expr object(const TileView &view);
  std::string tileAlias(const TileView &view) { return aliasOf(view.spec); }

  View globalView(Value view) const { return views.lookup(view); }
  /// A pointer, or where a view starts.
  Expr pointerOf(Value value);
  /// Declares the `GlobalTensor` for moving data between a view and `tile`,
  /// which may be null.
  Expr globalTensor(Value view, Value tile = {},
                    std::optional<pto::ViewLayout> layout = {});
  Expr globalTensor(View view, std::string name,
                    const pto::TileSpec &tile = {});
  /// Declares the `GlobalTensor` of a view as it is, which has a layout.
  Expr declareTensor(View view, std::string name);
  /// The view, as a `GlobalTensor` of `typeName(type)`.
  Expr packView(Value view, Type type);

private:
  // Each `lower...` that returns a `bool` says whether the op is of its family.

  // Lowering.cpp: the walk, values and statements.
  void lowerBlock(Block &block);
  void lower(Operation *op);
  std::string aliasOf(const pto::TileSpec &spec);
  /// Gives a pure value its expression, through a constant if that reads
  /// better.
  void define(Value value, Expr expr);
  Expr helper(Helper which, StringRef type, ArrayRef<Expr> arguments);
  Value literal(const Expr &expr, Type type);
  emitc::IfOp makeIf(const Expr &condition, bool withElse);
  void checkGuards(pto::TargetOpInterface op);

  // Function.cpp: signatures, and what surrounds a body.
  void survey();
  emitc::FuncOp declareFunction();
  void lowerBody(emitc::FuncOp function);
  void bindParameters(Block &entry);
  void lowerReturn(Operation *op);
  /// Whether a result is returned before the function's last statement.
  bool returnsEarly() { return core || !source.getBody().hasOneBlock(); }
  void lowerCall(func::CallOp op);
  void lowerSection(pto::SectionOpInterface op);
  void onCore(std::optional<pto::KernelKind> core, function_ref<void()> body);
  void onVectorCores(function_ref<void()> body);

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

  // Branches.cpp
  void lowerBranches();

  // Arithmetic.cpp
  bool lowerArithmetic(Operation *op);
  Expr constant(Attribute value);
  std::optional<Expr> integerArithmetic(Operation *op);
  std::optional<Expr> realArithmetic(Operation *op);
  std::optional<Expr> conversion(Operation *op);

  // Handles.cpp
  bool lowerHandle(Operation *op);
  void declareTile(Value handle, TileObject object);
  /// The type that all users of a new handle want it to have, or else `spec`.
  pto::TileSpec suitUsers(Value handle, const pto::TileSpec &spec) const;
  TileView ownView(Value handle, Operation *user) const;
  void declareWindow(Operation *op);
  Expr validExtent(Value extent);
  /// What a handle's object says its valid rows, or columns, are.
  Expr readValid(Value handle, unsigned dimension);
  /// `extent` gives each valid extent that the type leaves open.
  std::string constructTile(const pto::TileSpec &spec, Value handle,
                            function_ref<Expr(unsigned)> extent);

  // Global.cpp
  bool lowerGlobal(Operation *op);
  /// Declares a view that FIFO ops point at one slot after another. `slots` is
  /// the FIFO's memory, or null.
  void declareSlot(Value view, Value slots);
  /// The `GlobalTensor` type that can hold any view of a type.
  std::string anyViewName(Type type);
  View unpackView(const Expr &object, Type type);

  // Fifos.cpp
  bool lowerFifo(Operation *op);
  void declareFifo(pto::FifoInitOpInterface op);
  Fifo *findFifo(pto::FifoInitOpInterface init);
  void lowerTransfer(pto::FifoOpInterface op);
  void lowerFree(pto::FifoOpInterface op, const Fifo &fifo, const Call &plain);
  void setScale(Operation *op, uint32_t id);
  void loadScale(const Fifo &fifo, pto::PushEpilogueAttr epilogue);
  bool needsOneVectorCore();

  func::FuncOp source;
  FileState &file;
  OpBuilder builder;
  /// The op being lowered.
  Operation *current;
  bool hasFailed = false;

  /// The core that runs all of the function, if one does.
  std::optional<pto::KernelKind> core;
  /// Whether ops for both kinds of core stand side by side, outside sections.
  bool mixesCores = false;
  bool storesScalars = false;
  bool usesFifos = false;

  /// The parameters through which several results go out.
  ValueRange resultReferences;

  Pitches pitches;
  NameTable names;
  DenseMap<Value, Expr> values;
  DenseMap<Value, TileObject> tiles;
  DenseMap<Value, View> views;
  DenseMap<Operation *, Fifo> fifos;
  /// In order of first use.
  SmallVector<std::pair<pto::TileSpec, std::string>, 0> aliases;
};

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_LOWERING_H
