//===- Bytecode.cpp - The versions of the bytecode ------------------------===//
//
// Version 1 carries no number. Version 2 has more attributes on some ops, which
// list them as `addedAttributes`.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace tilewright::pto {
namespace {

constexpr uint64_t kVersion = 2;

struct Versions : BytecodeDialectInterface {
  explicit Versions(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t number = 0;
    if (failed(reader.readVarInt(number)))
      return nullptr;
    if (number == kVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError("this is version ")
        << number << " of the pto bytecode, and the latest known is "
        << kVersion;
    return nullptr;
  }
};

/// The order in which MLIR stores an op's attributes.
SmallVector<StringAttr> storedNames(OperationName op) {
  SmallVector<StringAttr> names(op.getAttributeNames());
  llvm::sort(names,
             [](StringAttr a, StringAttr b) { return a.compare(b) < 0; });
  return names;
}

} // namespace

void PTODialect::registerBytecode() { addInterfaces<Versions>(); }

LogicalResult readAttributes(DialectBytecodeReader &reader,
                             OperationState &state, ArrayRef<StringRef> added) {
  bool isFirstVersion = failed(reader.getDialectVersion<PTODialect>());
  for (StringAttr name : storedNames(state.name)) {
    Attribute value;
    if (isFirstVersion && llvm::is_contained(added, name.getValue()))
      continue;
    if (failed(reader.readOptionalAttribute(value)))
      return failure();
    if (value)
      state.addAttribute(name, value);
  }
  return state.name.verifyInherentAttrs(state.attributes,
                                        [&] { return reader.emitError(); });
}

void writeAttributes(DialectBytecodeWriter &writer, Operation *op) {
  for (StringAttr name : storedNames(op->getName()))
    writer.writeOptionalAttribute(op->getAttr(name));
}

} // namespace tilewright::pto
