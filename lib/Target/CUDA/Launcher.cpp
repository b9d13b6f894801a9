//===- Launcher.cpp - The host function that launches a kernel ------------===//

#include "Launcher.h"
#include "Expressions.h"
#include "KernelWriter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::cuda {

/// A kernel may use this much shared memory without asking.
constexpr int64_t kDefaultSharedBytes = int64_t(48) * 1024;

/// The prelude's `minimum` and `maximum` are for the device alone.
static std::string hostExpression(Operation *op,
                                  ArrayRef<std::string> operands) {
  if (!isa<arith::MinSIOp, arith::MaxSIOp>(op))
    return *expression(op, operands);
  return llvm::formatv("{0} {2} {1} ? {0} : {1}", operands[0], operands[1],
                       isa<arith::MinSIOp>(op) ? "<" : ">");
}

static void writeFallback(func::FuncOp function, Fallback fallback,
                          raw_ostream &stream) {
  DenseMap<Value, std::string> texts;
  texts[fallback.test.getArgument(0)] = "tw::i64(blocks)";
  std::string arguments;
  for (auto [position, given] : llvm::enumerate(function.getArguments())) {
    std::string name = nameFor(given, position);
    arguments += name + ", ";
    Value own = fallback.test.getArgument(position + 1);
    texts[own] = typeName(own.getType()) + "(" + name + ")";
  }
  int count = 0;
  for (Operation &op : fallback.test.front().without_terminator()) {
    std::string text = hostExpression(
        &op, llvm::map_to_vector(op.getOperands(),
                                 [&](Value value) { return texts.at(value); }));
    if (!isa<arith::ConstantOp>(op)) {
      std::string name = "test" + std::to_string(count++);
      stream << llvm::formatv("  const {0} {1} = {2};\n",
                              typeName(op.getResult(0).getType()), name, text);
      text = name;
    }
    texts[op.getResult(0)] = text;
  }
  stream << llvm::formatv(
      "  if ({0})\n    return {1}_launch(blocks, {2}stream);\n",
      texts.at(fallback.test.front().back().getOperand(0)),
      identifier(fallback.kernel.getName()), arguments);
}

void writeLauncher(func::FuncOp function, const KernelInfo &info, bool isPublic,
                   std::optional<Fallback> fallback, raw_ostream &stream) {
  auto nameOf = [&](unsigned position) {
    return nameFor(function.getArgument(position), position);
  };
  std::string parameters, addresses;
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes())) {
    parameters += hostTypeName(type) + " " + nameOf(position) + ", ";
    addresses += "&" + nameOf(position) + ", ";
  }
  std::string launched = "blocks";
  if (int64_t most = tile::Config::of(function).persistent) {
    addresses += "&blocks, ";
    launched = llvm::formatv("blocks < {0} ? blocks : {0}", most);
  }
  stream << llvm::formatv(
      "\n#ifndef __CUDACC_RTC__\n"
      "{2} cudaError_t {0}_launch(int blocks, {1}cudaStream_t stream) "
      "{{\n"
      "  if (blocks <= 0)\n"
      "    return blocks ? cudaErrorInvalidValue : cudaSuccess;\n",
      identifier(function.getName()), parameters,
      isPublic ? "extern \"C\"" : "static");
  if (fallback)
    writeFallback(function, *fallback, stream);
  if (info.span > 1)
    stream << llvm::formatv("  if (blocks > INT32_MAX / {0})\n"
                            "    return cudaErrorInvalidConfiguration;\n"
                            "  blocks *= {0};\n",
                            info.span);
  if (info.sharedBytes > kDefaultSharedBytes)
    stream << llvm::formatv(
        "  if (cudaError_t error = cudaFuncSetAttribute(\n"
        "          {0}, cudaFuncAttributeMaxDynamicSharedMemorySize, {1}))\n"
        "    return error;\n",
        info.symbol, info.sharedBytes);
  for (auto [number, map] : llvm::enumerate(info.maps)) {
    stream << llvm::formatv(
        "  tw::TensorMap map{0} = {{};\n"
        "  if (cudaError_t error = tw::describe(map{0}, {1}, tw::u64({2}){3}, "
        "{4}, {5}, {6}, {7}))\n"
        "    return error;\n",
        number, nameOf(map.pointer), map.strideFactor,
        map.strideParameter ? " * " + nameOf(*map.strideParameter) : "",
        map.elementBytes, map.boxRows, map.rows, map.cols);
    addresses += llvm::formatv("&map{0}, ", number);
  }
  stream << llvm::formatv(
      "  void *arguments[] = {{{0}nullptr};\n"
      "  return cudaLaunchKernel({1}, {4}, {2}, arguments, {3}, stream);\n"
      "}\n#endif\n",
      addresses, info.symbol, info.threads, info.sharedBytes, launched);
}

} // namespace tilewright::cuda
