//===- GraphLauncher.cpp - The host function that runs a graph ------------===//

#include "Expressions.h"
#include "KernelWriter.h"
#include "Launcher.h"
#include "tilewright/Dialect/Graph/GraphDialect.h"

#include "llvm/ADT/StringExtras.h"

namespace tilewright::cuda {
namespace {

using llvm::formatv;

class GraphWriter {
public:
  GraphWriter(func::FuncOp host, raw_ostream &stream)
      : host(host), stream(stream) {}

  LogicalResult write();

private:
  void writeHeading();
  void write(graph::AllocOp op);
  void write(graph::LaunchOp op);
  std::string text(AffineExpr size) const {
    return graph::infix(size, symbols, "/");
  }
  void attempt(const std::string &call) {
    stream << formatv("  if (cudaError_t error = {0})\n    return error;\n",
                      call);
  }
  void refuseIf(const std::string &condition, StringRef error) {
    stream << formatv("  if ({0})\n    return {1};\n", condition, error);
  }

  func::FuncOp host;
  raw_ostream &stream;
  DenseMap<Value, std::string> names;
  SmallVector<std::string> symbols;
};

void GraphWriter::writeHeading() {
  SmallVector<std::string> parameters, addresses;
  auto declare = [&](Value value, const std::string &name) {
    names.try_emplace(value, name);
    parameters.push_back(hostTypeName(value.getType()) + " " + name);
    if (isa<tile::PtrType>(value.getType()))
      addresses.push_back("tw::u64(" + name + ")");
    if (value.getType().isIndex())
      symbols.push_back(name);
  };
  for (BlockArgument argument : host.getArguments())
    declare(argument, nameFor(argument, argument.getArgNumber()));
  for (OpOperand &result : host.front().back().getOpOperands())
    declare(result.get(), formatv("result{0}", result.getOperandNumber()));
  parameters.emplace_back("cudaStream_t stream");
  stream << formatv("\n#ifndef __CUDACC_RTC__\n"
                    "extern \"C\" cudaError_t {0}_launch({1}) {{\n",
                    identifier(host.getName()), llvm::join(parameters, ", "));
  if (!addresses.empty())
    refuseIf(formatv("({0}) % 16", llvm::join(addresses, " | ")),
             "cudaErrorMisalignedAddress");
  for (Value size : graph::sizesOf(host)) {
    auto bound = host.getArgAttrOfType<IntegerAttr>(
        cast<BlockArgument>(size).getArgNumber(), graph::kBoundAttrName);
    refuseIf(formatv("tw::u64({0}) > {1}", names[size],
                     bound ? bound.getValue().getLimitedValue() : INT64_MAX),
             "cudaErrorInvalidValue");
  }
}

void GraphWriter::write(graph::AllocOp op) {
  std::string name = formatv("temporary{0}", names.size());
  if (!names.try_emplace(op, name + ".first").second)
    return;
  ArrayRef<AffineExpr> layout = op.getLayout().getResults();
  size_t rank = layout.size() / 2;
  AffineExpr end = layout.back() + 1;
  for (size_t axis = 0; axis < rank; ++axis)
    end = end + (layout[axis] - 1) * layout[rank + axis];
  stream << formatv(
      "  tw::Temporary<{0}> {1}(stream);\n",
      hostTypeName(cast<tile::PtrType>(op.getType()).getElementType()), name);
  attempt(formatv("{0}.allocate({1})", name, text(end)));
}

void GraphWriter::write(graph::LaunchOp op) {
  std::string blocks = text(op.getBlocks().getResult(0)), arguments;
  if (!op.getBlocks().isConstant())
    refuseIf(blocks + " > INT32_MAX", "cudaErrorInvalidConfiguration");
  for (Value argument : op.getArguments())
    arguments += names[argument] + ", ";
  attempt(formatv("{0}_launch(int({1}), {2}stream)", identifier(op.getKernel()),
                  blocks, arguments));
}

LogicalResult GraphWriter::write() {
  if (auto opaque = host.getOps<graph::OpaqueOp>(); !opaque.empty())
    return (*opaque.begin()).emitOpError("has no CUDA form");
  if (!llvm::all_of(host.getResultTypes(), llvm::IsaPred<tile::PtrType>) ||
      llvm::any_of(host.getArgumentTypes(), llvm::IsaPred<NoneType>))
    return host.emitError("must take tensors and numbers, and return tensors");
  writeHeading();
  for (Operation &op : host.front()) {
    if (auto require = dyn_cast<graph::RequireOp>(op))
      refuseIf(text(require.getSizes().getResult(0)) +
                   " != " + text(require.getSizes().getResult(1)),
               "cudaErrorInvalidValue");
    else if (auto alloc = dyn_cast<graph::AllocOp>(op))
      write(alloc);
    else if (auto launch = dyn_cast<graph::LaunchOp>(op))
      write(launch);
  }
  Operation &last = host.front().back();
  AffineMap ends =
      last.getAttrOfType<AffineMapAttr>(graph::kEndsAttrName).getValue();
  for (auto [number, result] : llvm::enumerate(last.getOperands()))
    if (std::string own = formatv("result{0}", number); names[result] != own)
      attempt(formatv("tw::copy({0}, {1}, {2}, stream)", own, names[result],
                      text(ends.getResult(number))));
  stream << "  return cudaSuccess;\n}\n#endif\n";
  return success();
}

} // namespace

LogicalResult writeGraphLauncher(func::FuncOp host, raw_ostream &stream) {
  return GraphWriter(host, stream).write();
}

} // namespace tilewright::cuda
