//===- Launcher.cpp - The host function that launches a kernel ------------===//

#include "Launcher.h"
#include "Expressions.h"
#include "KernelWriter.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::cuda {

/// A kernel may use this much shared memory without asking.
constexpr int64_t kDefaultSharedBytes = int64_t(48) * 1024;

void writeLauncher(func::FuncOp function, const KernelInfo &info, bool isPublic,
                   raw_ostream &stream) {
  auto nameOf = [&](unsigned position) {
    return nameFor(function.getArgument(position), position);
  };
  std::string parameters, addresses;
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes())) {
    parameters += hostTypeName(type) + " " + nameOf(position) + ", ";
    addresses += "&" + nameOf(position) + ", ";
  }
  stream << llvm::formatv(
      "\n#ifndef __CUDACC_RTC__\n"
      "{2} cudaError_t {0}_launch(int blocks, {1}cudaStream_t stream) "
      "{{\n"
      "  if (blocks <= 0)\n"
      "    return blocks ? cudaErrorInvalidValue : cudaSuccess;\n",
      identifier(function.getName()), parameters,
      isPublic ? "extern \"C\"" : "static");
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
        "{4}, {5}))\n"
        "    return error;\n",
        number, nameOf(map.pointer), map.strideFactor,
        map.strideParameter ? " * " + nameOf(*map.strideParameter) : "",
        map.elementBytes, map.boxRows);
    addresses += llvm::formatv("&map{0}, ", number);
  }
  stream << llvm::formatv(
      "  void *arguments[] = {{{0}nullptr};\n"
      "  return cudaLaunchKernel({1}, blocks, {2}, arguments, {3}, stream);\n"
      "}\n#endif\n",
      addresses, info.symbol, info.threads, info.sharedBytes);
}

} // namespace tilewright::cuda
