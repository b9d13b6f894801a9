//===- ScalarState.cpp - Arrays and structs on the stack, and printing ----===//

#include "Families.h"
#include "tilewright/Dialect/PTO/AggregateOps.h"
#include "tilewright/Dialect/PTO/DebugOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

void declareArray(Lowering &to, Value array, StringRef element,
                  ArrayRef<int64_t> shape) {
  std::string name = to.nameFor(array, "array");
  Expr declarator = name;
  for (int64_t extent : shape)
    declarator = subscript(declarator, integer(extent));
  to.line(element + " " + declarator.text + ";");
  to.alias(array, name);
}

Expr element(Lowering &to, Value array, ValueRange indices) {
  Expr result = to.expr(array);
  for (Value index : indices)
    result = subscript(result, to.expr(index));
  return result;
}

/// A struct never leaves its scope, so its type needs no name.
std::string structDefinition(Lowering &to, Type type) {
  auto aggregate = dyn_cast<StructType>(type);
  if (!aggregate)
    return to.typeName(type);
  std::string text = "struct {";
  for (auto [index, field] : llvm::enumerate(aggregate.getFields()))
    text +=
        " " + structDefinition(to, field) + " f" + std::to_string(index) + ";";
  return text + " }";
}

Expr field(Lowering &to, Value aggregate, ArrayRef<int64_t> path) {
  std::string text = to.expr(aggregate).text;
  for (int64_t index : path)
    text += ".f" + std::to_string(index);
  return text;
}

/// The words that PyPTO replaces in the text are hidden from it.
Expr stringLiteral(StringRef value) {
  std::string text = "\"";
  llvm::raw_string_ostream stream(text);
  for (auto [index, c] : llvm::enumerate(value)) {
    StringRef rest = value.drop_front(index);
    if (c == '"' || c == '\\' || c == '\n')
      stream << '\\' << (c == '\n' ? 'n' : c);
    else if (!llvm::isPrint(c) || rest.starts_with("??") ||
             rest.starts_with("Tensor") || rest.starts_with("AICORE"))
      stream << llvm::format("\\%03o", static_cast<unsigned char>(c));
    else
      stream << c;
  }
  return text + '"';
}

void printTile(Lowering &to, TPrintOp op) {
  Call call = {"TPRINT", {to.argument(op.getSrc())}};
  // With staging, the routine would print that too, though it has not filled
  // it.
  if (op.getStaging() && tileType(op.getSrc()).getSpace() != AddressSpace::Vec)
    call.arguments.push_back(to.globalTensor(op.getStaging(), op.getSrc()));
  if (std::optional<PrintFormat> format = op.getPrintFormat())
    call.templateArguments = {enumerator(
        "PrintFormat", *format,
        {"Width8_Precision4", "Width8_Precision2", "Width10_Precision6"})};
  // Other builds of the library do not declare it.
  to.line("#if defined(_DEBUG) || defined(__CPU_SIM)");
  to.call(call);
  to.line("#endif");
}

} // namespace

bool lowerScalarState(Lowering &to, Operation *op) {
  auto set = [&](const Expr &place, Value value) {
    to.line(place.text + " = " + to.expr(value).text + ";");
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](DeclareLocalArrayOp array) {
        declareArray(to, array, to.typeName(array.getType().getElementType()),
                     array.getType().getShape());
      })
      .Case([&](LocalArrayGetOp get) {
        to.declare(get, element(to, get.getArray(), get.getIndices()));
      })
      .Case([&](LocalArraySetOp put) {
        set(element(to, put.getArray(), put.getIndices()), put.getValue());
      })
      .Case([&](DeclareEventIdArrayOp array) {
        declareArray(to, array, "int64_t", array.getType().getSize());
      })
      .Case([&](EventIdArrayGetOp get) {
        to.declare(get, element(to, get.getArray(), get.getIndex()));
      })
      .Case([&](EventIdArraySetOp put) {
        set(element(to, put.getArray(), put.getIndex()), put.getValue());
      })
      .Case([&](DeclareStructOp aggregate) {
        to.alias(aggregate,
                 to.construct(structDefinition(to, aggregate.getType()),
                              to.nameFor(aggregate, "fields"), {}));
      })
      .Case([&](StructGetOp get) {
        to.declare(get, field(to, get.getAggregate(), get.getPath()));
      })
      .Case([&](StructSetOp put) {
        set(field(to, put.getAggregate(), put.getPath()), put.getValue());
      })
      .Case([&](TPrintOp print) { printTile(to, print); })
      .Case([&](PrintOp print) {
        Type type = print.getValue().getType();
        Expr value = to.expr(print.getValue());
        // A variadic call converts neither a narrow float nor a literal.
        if (isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32)
          value = castTo("float", value);
        else if (value.constant)
          value = castTo(to.typeName(type), value);
        to.call({"cce::printf", {stringLiteral(print.getFormat()), value}});
      })
      .Case([&](TrapOp) { to.call({"trap", {}}); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
