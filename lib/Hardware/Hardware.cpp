//===- Hardware.cpp - What each architecture offers -----------------------===//

#include "tilewright/Hardware/Hardware.h"

namespace tilewright::hw {
namespace {

constexpr int64_t kKiB = 1024;

constexpr std::array<std::string_view, kNumSpaces> kSpaceNames = {
    "vec",  "mat",     "left",   "right",       "acc",
    "bias", "scaling", "shared", "left_scales", "right_scales"};

constexpr Target kA3 = {.arch = Arch::A3,
                        .name = "a3",
                        .memories = {{/*vec*/ {192 * kKiB, 32},
                                      /*mat*/ {512 * kKiB, 32},
                                      /*left*/ {64 * kKiB, 512},
                                      /*right*/ {64 * kKiB, 512},
                                      /*acc*/ {128 * kKiB, 512},
                                      /*bias*/ {1 * kKiB, 64},
                                      /*scaling*/ {2 * kKiB, 128}}},
                        .hiddenScratchOffset = 184 * kKiB,
                        .hiddenScratchSize = 8 * kKiB};

constexpr Target kA5 = {.arch = Arch::A5,
                        .name = "a5",
                        .memories = {{/*vec*/ {248 * kKiB, 32},
                                      /*mat*/ {512 * kKiB, 32},
                                      /*left*/ {64 * kKiB, 512},
                                      /*right*/ {64 * kKiB, 512},
                                      /*acc*/ {256 * kKiB, 512},
                                      /*bias*/ {4 * kKiB, 64},
                                      /*scaling*/ {4 * kKiB, 128},
                                      /*shared*/ {},
                                      /*left_scales*/ {4 * kKiB, 32},
                                      /*right_scales*/ {4 * kKiB, 32}}}};

constexpr Target gpu(Arch arch, std::string_view name, int64_t sharedBytes) {
  Target target{arch, name, {}};
  target.memories[static_cast<unsigned>(Space::Shared)] = {sharedBytes, 128};
  return target;
}

constexpr std::array kTargets = {kA3,
                                 kA5,
                                 gpu(Arch::SM80, "sm_80", 163 * kKiB),
                                 gpu(Arch::SM86, "sm_86", 99 * kKiB),
                                 gpu(Arch::SM89, "sm_89", 99 * kKiB),
                                 gpu(Arch::SM90, "sm_90", 227 * kKiB),
                                 gpu(Arch::SM100, "sm_100", 227 * kKiB),
                                 gpu(Arch::SM120, "sm_120", 99 * kKiB)};

} // namespace

const Target &getTarget(Arch arch) {
  return kTargets[static_cast<unsigned>(arch)];
}

std::optional<Arch> parseArch(std::string_view name) {
  if (name == "a2")
    return Arch::A3;
  if (name == "sm_90a")
    return Arch::SM90;
  for (const Target &target : kTargets)
    if (target.name == name)
      return target.arch;
  return std::nullopt;
}

int64_t tileAlignment(Space space) {
  Arch arch = space == Space::Shared ? Arch::SM90 : Arch::A5;
  return getTarget(arch).memory(space).alignment;
}

std::string_view spaceName(Space space) {
  return kSpaceNames[static_cast<unsigned>(space)];
}

std::optional<Space> parseSpace(std::string_view name) {
  for (unsigned i = 0; i < kNumSpaces; ++i)
    if (kSpaceNames[i] == name)
      return static_cast<Space>(i);
  return std::nullopt;
}

} // namespace tilewright::hw
