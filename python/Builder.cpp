//===- Builder.cpp - Building IR from Python ------------------------------===//
//
// Ops are added where the builder stands, at the location that it was last
// given. An op with regions takes a function for each, which gets the region's
// arguments and gives what it yields. `_core.pyi` describes each method.
//
// Types, attributes and values mean something only to the builder that made
// them, and only while it lives.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "tilewright/Graph/Index.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

namespace tilewright::python {
namespace {

using Values = std::vector<Value>;
using Types = std::vector<Type>;
using Extents = std::vector<std::variant<int64_t, Value>>;

Values listOf(ValueRange values) { return {values.begin(), values.end()}; }

class IRBuilder : public OwnModule {
public:
  IRBuilder()
      : context(compiler.getContext()), builder(context),
        loc(builder.getUnknownLoc()) {
    context->loadDialect<arith::ArithDialect, func::FuncDialect,
                         scf::SCFDialect, tile::TileDialect>();
    module = ModuleOp::create(loc);
    builder.setInsertionPointToEnd(module->getBody());
  }

  void locate(const std::string &name, const std::string &file, unsigned line) {
    loc = file.empty() ? builder.getUnknownLoc()
                       : FileLineColLoc::get(context, file, line, 1);
    loc = NameLoc::get(builder.getStringAttr(name), loc);
  }

  void rename(Value value) const { value.setLoc(loc); }
  void replace(Value old, Value value) const { old.replaceAllUsesWith(value); }
  nb::object before(Value mark, const nb::callable &body) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(mark.getDefiningOp());
    return body();
  }
  void sweep() {
    module->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isa<arith::ArithDialect>(op->getDialect()) && op->use_empty())
        op->erase();
    });
  }

  Attribute attribute(const std::string &text) {
    Attribute parsed = parseAttribute(text, context);
    check(success(parsed != nullptr));
    return parsed;
  }
  Type scalarType(const std::string &name) {
    Type type = parseType(name, context);
    check(success(type != nullptr));
    return type;
  }
  Type tensorType(const std::vector<std::optional<int64_t>> &shape,
                  Type element) const {
    return RankedTensorType::get(
        llvm::map_to_vector(
            shape,
            [](auto size) { return size.value_or(ShapedType::kDynamic); }),
        element);
  }
  Type pointerType(Type element) const {
    return tile::PtrType::get(context, element);
  }

  Attribute fastMath(const std::string &flags) {
    return arith::FastMathFlagsAttr::get(
        context, known(arith::symbolizeFastMathFlags(flags), flags));
  }
  Attribute indexingMap(unsigned loops,
                        const std::vector<std::optional<unsigned>> &axes) {
    auto results = llvm::map_to_vector(axes, [&](auto loop) {
      return loop ? builder.getAffineDimExpr(*loop)
                  : builder.getAffineConstantExpr(0);
    });
    return AffineMapAttr::get(AffineMap::get(loops, 0, results, context));
  }
  Attribute sizeMap(const std::vector<unsigned> &symbols,
                    const std::vector<graph::Index> &sizes);

  Values create(const std::string &name, const Values &operands,
                const Types &results, const nb::dict &attributes);
  Value constant(Type type, const nb::handle &number);
  Value compare(const std::string &predicate, Value a, Value b);
  Value fill(Value scalar, Value tensor) {
    context->loadDialect<linalg::LinalgDialect>();
    return linalg::FillOp::create(builder, loc, scalar, tensor).getResult(0);
  }
  Value slice(Type type, Value source, const Extents &offsets,
              const Extents &sizes, const Extents &strides);
  Value generic(const Values &inputs, Value start,
                const std::vector<Attribute> &maps,
                const std::vector<bool> &reduces, const nb::callable &body,
                const nb::dict &attributes);

  Values loop(Value begin, Value end, Value step, const Values &starts,
              const nb::callable &body);
  Values loopWhile(const Values &starts, const nb::callable &condition,
                   const nb::callable &body);
  Values branch(Value condition, const Types &results, const nb::callable &yes,
                const nb::callable &no);
  void function(const std::string &name, const Types &parameters,
                const std::vector<nb::dict> &attributes,
                const nb::callable &body);
  void program(const nb::callable &body);
  void addKernel(const std::string &text, const std::string &symbol);

  std::string text() {
    check(verify(*module));
    return printModule(*module);
  }

private:
  template <typename T>
  static T known(std::optional<T> found, const std::string &name) {
    if (!found)
      throw Error("the builder knows no '" + name + "'");
    return *found;
  }
  Attribute convert(const nb::handle &value);
  NamedAttrList convertAll(const nb::dict &attributes);
  /// Calls `body` to fill a new block. It takes the block's arguments, and
  /// gives a list of values. Leaves the builder at the block's end.
  Values fillBlock(Region &region, TypeRange types, const nb::callable &body);

  MLIRContext *context;
  OpBuilder builder;
  Location loc;
};

Attribute IRBuilder::sizeMap(const std::vector<unsigned> &symbols,
                             const std::vector<graph::Index> &sizes) {
  auto renumber = [&](graph::Atom atom) -> graph::Index {
    atom.number = llvm::find(symbols, atom.number) - symbols.begin();
    return atom;
  };
  auto results = llvm::map_to_vector(sizes, [&](const graph::Index &size) {
    return graph::toAffine(size.replace(renumber), context);
  });
  return AffineMapAttr::get(
      AffineMap::get(0, symbols.size(), results, context));
}

Attribute IRBuilder::convert(const nb::handle &value) {
  if (value.is_none() || nb::isinstance<nb::bool_>(value))
    return builder.getUnitAttr();
  if (nb::isinstance<nb::int_>(value))
    return builder.getI64IntegerAttr(nb::cast<int64_t>(value));
  if (nb::isinstance<nb::str>(value))
    return builder.getStringAttr(nb::cast<std::string>(value));
  if (nb::isinstance<nb::tuple>(value))
    return builder.getDenseI64ArrayAttr(nb::cast<std::vector<int64_t>>(value));
  if (!nb::isinstance<nb::list>(value))
    return nb::cast<Attribute>(value);
  SmallVector<Attribute> all;
  for (nb::handle each : value)
    all.push_back(convert(each));
  return builder.getArrayAttr(all);
}

NamedAttrList IRBuilder::convertAll(const nb::dict &attributes) {
  NamedAttrList all;
  for (auto [name, value] : attributes)
    if (!value.is_none() && value.ptr() != Py_False)
      all.set(nb::cast<std::string>(name), convert(value));
  return all;
}

Values IRBuilder::create(const std::string &name, const Values &operands,
                         const Types &results, const nb::dict &attributes) {
  context->getOrLoadDialect(StringRef(name).split('.').first);
  OperationState state(
      loc, known(RegisteredOperationName::lookup(name, context), name),
      operands, results, convertAll(attributes));
  return listOf(builder.create(state)->getResults());
}

Value IRBuilder::constant(Type type, const nb::handle &number) {
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(
        builder, loc, builder.getFloatAttr(type, nb::cast<double>(number)));
  APInt bits(64, PyLong_AsUnsignedLongLongMask(nb::int_(number).ptr()));
  if (!type.isIndex())
    bits = bits.trunc(type.getIntOrFloatBitWidth());
  return arith::ConstantOp::create(builder, loc,
                                   builder.getIntegerAttr(type, bits));
}

Value IRBuilder::compare(const std::string &predicate, Value a, Value b) {
  using namespace arith;
  if (isa<FloatType>(a.getType()))
    return CmpFOp::create(builder, loc,
                          known(symbolizeCmpFPredicate(predicate), predicate),
                          a, b);
  return CmpIOp::create(
      builder, loc, known(symbolizeCmpIPredicate(predicate), predicate), a, b);
}

Value IRBuilder::slice(Type type, Value source, const Extents &offsets,
                       const Extents &sizes, const Extents &strides) {
  auto mixed = [&](const Extents &extents) {
    return llvm::map_to_vector(extents, [&](const auto &each) -> OpFoldResult {
      if (const auto *number = std::get_if<int64_t>(&each))
        return builder.getIndexAttr(*number);
      return std::get<Value>(each);
    });
  };
  context->loadDialect<tensor::TensorDialect>();
  return tensor::ExtractSliceOp::create(
      builder, loc, cast<RankedTensorType>(type), source, mixed(offsets),
      mixed(sizes), mixed(strides));
}

Values IRBuilder::fillBlock(Region &region, TypeRange types,
                            const nb::callable &body) {
  Location own = loc;
  Block *block = builder.createBlock(&region, {}, types,
                                     SmallVector<Location>(types.size(), own));
  auto results =
      nb::cast<Values>(body(*nb::cast(listOf(block->getArguments()))));
  loc = own;
  return results;
}

Value IRBuilder::generic(const Values &inputs, Value start,
                         const std::vector<Attribute> &maps,
                         const std::vector<bool> &reduces,
                         const nb::callable &body, const nb::dict &attributes) {
  context->loadDialect<linalg::LinalgDialect>();
  SmallVector<utils::IteratorType> loops;
  for (bool isReduction : reduces)
    loops.push_back(isReduction ? utils::IteratorType::reduction
                                : utils::IteratorType::parallel);
  auto op = linalg::GenericOp::create(
      builder, loc, start.getType(), inputs, start,
      llvm::map_to_vector(
          maps,
          [](Attribute map) { return cast<AffineMapAttr>(map).getValue(); }),
      loops, nullptr, convertAll(attributes));
  OpBuilder::InsertionGuard guard(builder);
  auto elements = llvm::map_to_vector(op->getOperandTypes(), [](Type type) {
    return getElementTypeOrSelf(type);
  });
  Values yielded = fillBlock(op.getRegion(), elements, body);
  linalg::YieldOp::create(builder, loc, yielded);
  return op.getResult(0);
}

Values IRBuilder::loop(Value begin, Value end, Value step, const Values &starts,
                       const nb::callable &body) {
  auto op = scf::ForOp::create(builder, loc, begin, end, step, starts);
  SmallVector<Type> types(op.getBody()->getArgumentTypes());
  op.getBody()->erase();
  OpBuilder::InsertionGuard guard(builder);
  Values yielded = fillBlock(op.getRegion(), types, body);
  scf::YieldOp::create(builder, loc, yielded);
  return listOf(op.getResults());
}

Values IRBuilder::loopWhile(const Values &starts, const nb::callable &condition,
                            const nb::callable &body) {
  auto op =
      scf::WhileOp::create(builder, loc, ValueRange(starts).getTypes(), starts);
  OpBuilder::InsertionGuard guard(builder);
  Value holds = fillBlock(op.getBefore(), op.getResultTypes(), condition).at(0);
  scf::ConditionOp::create(builder, loc, holds, op.getBeforeArguments());
  Values yielded = fillBlock(op.getAfter(), op.getResultTypes(), body);
  scf::YieldOp::create(builder, loc, yielded);
  return listOf(op.getResults());
}

Values IRBuilder::branch(Value condition, const Types &results,
                         const nb::callable &yes, const nb::callable &no) {
  auto op = scf::IfOp::create(builder, loc, results, condition, false, false);
  OpBuilder::InsertionGuard guard(builder);
  for (auto [region, arm] : llvm::zip(op->getRegions(), std::array{yes, no})) {
    Values yielded = fillBlock(region, {}, arm);
    scf::YieldOp::create(builder, loc, yielded);
  }
  return listOf(op.getResults());
}

void IRBuilder::function(const std::string &name, const Types &parameters,
                         const std::vector<nb::dict> &attributes,
                         const nb::callable &body) {
  auto op = func::FuncOp::create(builder, loc, name,
                                 builder.getFunctionType(parameters, {}));
  op.setAllArgAttrs(llvm::map_to_vector(attributes, [&](const nb::dict &each) {
    return convertAll(each).getDictionary(context);
  }));
  OpBuilder::InsertionGuard guard(builder);
  Values results = fillBlock(op.getBody(), parameters, body);
  func::ReturnOp::create(builder, loc, results);
  op.setType(
      builder.getFunctionType(parameters, ValueRange(results).getTypes()));
}

void IRBuilder::program(const nb::callable &body) {
  auto op = tile::ProgramOp::create(builder, loc, nullptr, false, {}, {});
  OpBuilder::InsertionGuard guard(builder);
  fillBlock(op.getRegion(), {}, body);
}

void IRBuilder::addKernel(const std::string &text, const std::string &symbol) {
  Block parsed;
  check(parseSourceString(text, &parsed, context));
  SymbolTable::setSymbolName(&parsed.front(), symbol);
  parsed.front().moveBefore(module->getBody(), module->getBody()->begin());
}

} // namespace

void bindBuilder(nb::module_ &module) {
  // NOLINTBEGIN(bugprone-unused-raii): making each one registers its type.
  nb::class_<Type>(module, "Type");
  nb::class_<Attribute>(module, "Attribute");
  nb::class_<Value>(module, "Value");
  nb::class_<OwnModule>(module, "Module");
  // NOLINTEND(bugprone-unused-raii)
  nb::class_<IRBuilder, OwnModule>(module, "Builder")
      .def(nb::init<>())
      .def("locate", &IRBuilder::locate)
      .def("rename", &IRBuilder::rename)
      .def("replace", &IRBuilder::replace)
      .def("before", &IRBuilder::before)
      .def("sweep", &IRBuilder::sweep)
      .def("attribute", &IRBuilder::attribute)
      .def("scalar_type", &IRBuilder::scalarType)
      .def("tensor_type", &IRBuilder::tensorType)
      .def("pointer_type", &IRBuilder::pointerType)
      .def("symbol",
           [](IRBuilder &self, const std::string &name) -> Attribute {
             return FlatSymbolRefAttr::get(self.compiler.getContext(), name);
           })
      .def("fast_math", &IRBuilder::fastMath)
      .def("indexing_map", &IRBuilder::indexingMap)
      .def("size_map", &IRBuilder::sizeMap)
      .def("create", &IRBuilder::create)
      .def("constant", &IRBuilder::constant)
      .def("compare", &IRBuilder::compare)
      .def("fill", &IRBuilder::fill)
      .def("slice", &IRBuilder::slice)
      .def("generic", &IRBuilder::generic)
      .def("loop", &IRBuilder::loop)
      .def("loop_while", &IRBuilder::loopWhile)
      .def("branch", &IRBuilder::branch)
      .def("function", &IRBuilder::function)
      .def("program", &IRBuilder::program)
      .def("add_kernel", &IRBuilder::addKernel)
      .def("__str__", &IRBuilder::text);
}

} // namespace tilewright::python
