//===- GPU.cpp - What NVIDIA's GPUs offer ---------------------------------===//

#include "tilewright/Hardware/GPU.h"

namespace tilewright::hw {
namespace {

using enum MmaInstruction::Scope;

constexpr std::array<MmaInstruction, 7> kMmaInstructions = {{
    {Warp, "f16", "f32", "f16", "f32", 16, 16, 8, 16},
    {Warp, "bf16", "f32", "bf16", "f32", 16, 16, 8, 16},
    {Warp, "f32", "f32", "tf32", "f32", 32, 16, 8, 8},
    {Warp, "i8", "i32", "s8", "s32", 8, 16, 8, 32},
    {WarpGroup, "f16", "f32", "f16", "f32", 16, kWarpGroupRows, 8, 16},
    {WarpGroup, "bf16", "f32", "bf16", "f32", 16, kWarpGroupRows, 8, 16},
    {WarpGroup, "f32", "f32", "tf32", "f32", 32, kWarpGroupRows, 8, 8},
}};

} // namespace

GPUFeatures featuresOf(Arch arch) {
  // Blackwell has TMA, PDL and clusters too, but our use of them is tuned and
  // tested on Hopper alone.
  bool isHopper = arch == Arch::SM90;
  return {.hasTMA = isHopper,
          .hasPDL = isHopper,
          .hasWgmma = isHopper,
          .clusterBlocks = isHopper ? kClusterBlocks : 1};
}

const MmaInstruction *findMma(MmaInstruction::Scope scope,
                              std::string_view operand) {
  for (const MmaInstruction &each : kMmaInstructions)
    if (each.scope == scope && each.operand == operand)
      return &each;
  return nullptr;
}

const MmaInstruction *findMma(MmaInstruction::Scope scope,
                              int64_t operandBits) {
  for (const MmaInstruction &each : kMmaInstructions)
    if (each.scope == scope && each.operandBits == operandBits)
      return &each;
  return nullptr;
}

} // namespace tilewright::hw
