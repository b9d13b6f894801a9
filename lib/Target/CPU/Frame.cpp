//===- Frame.cpp - One thread's state -------------------------------------===//

#include "Frame.h"

namespace tilewright::cpu {
namespace {

bool overlap(const exec::Argument &a, const exec::Argument &b) {
  return std::less()(a.data, b.data + b.bytes) &&
         std::less()(b.data, a.data + a.bytes);
}

} // namespace

Frame::Frame(const Code &code, int64_t blocks,
             ArrayRef<exec::Argument> arguments, function_ref<bool()> mustStop)
    : code(code), mustStop(mustStop), registers(code.homes.size()),
      scratch(code.scratchBytes / kScratchAlignment) {
  for (auto [each, home] : llvm::zip(registers, code.homes)) {
    // No step writes to a constant.
    auto *data = const_cast<std::byte *>(home.constant.data());
    if (home.operand.isWord()) {
      data = reinterpret_cast<std::byte *>(&each.word);
      llvm::copy(home.constant, data);
    } else if (home.constant.empty()) {
      data = reinterpret_cast<std::byte *>(scratch.data()) + home.offset;
    }
    each.view = each.home =
        View::dense(data, home.operand.shape, home.operand.width());
  }

  word(code.blocks.id) = blocks;
  for (auto [parameter, given] : llvm::zip(code.parameters, arguments)) {
    if (parameter.scalar)
      parameter.scalar->storeArgument(view(parameter.operand).data,
                                      given.scalar);
    else
      word(parameter.operand.id) = buffers.size();
    bool isStable = true;
    for (auto [other, memory] : llvm::zip(code.parameters, arguments))
      isStable &= !other.isWritten || !overlap(given, memory);
    buffers.push_back({given.data, given.bytes, isStable});
  }
}

std::optional<Fault> Frame::runBlock(int64_t block) {
  word(code.block.id) = block;
  return run(code.steps) ? std::nullopt : std::move(fault);
}

bool Frame::fail(Operation *op, const Twine &message) {
  fault = {op,
           (message + " (in block " + Twine(integer(code.block)) + ")").str()};
  return false;
}

} // namespace tilewright::cpu
