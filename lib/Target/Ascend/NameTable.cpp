//===- NameTable.cpp - From the source's names to C++ identifiers ---------===//
//
// A variable may hide a library's identifier, unless the output uses that, but
// nothing can hide a macro. The headers' macros cannot all be known, so names
// that look like one get an underscore too.
//
//===----------------------------------------------------------------------===//

#include "NameTable.h"
#include "Helpers.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"

namespace tilewright::ascend {
namespace {

constexpr StringLiteral kReservedWords =
    // Keywords.
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char char8_t char16_t char32_t class co_await co_return co_yield compl "
    "concept const const_cast consteval constexpr constinit continue decltype "
    "default delete do double dynamic_cast else enum explicit export extern "
    "false float for friend goto if inline int long mutable namespace new "
    "noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires restrict return short signed sizeof "
    "static static_assert static_cast struct switch template this thread_local "
    "throw true try typedef typeid typename typeof union unsigned using "
    "virtual void volatile wchar_t while xor xor_eq "
    // Macros and globals of the C library and of the compilers.
    "aicore alloca assert block_idx block_num errno i386 linux main "
    "math_errhandling offsetof sa_handler sched_priority st_atime st_ctime "
    "st_mtime stderr stdin stdout unix NULL NAN INFINITY EOF "
    // What the output uses.
    "AICORE GlobalTensor Layout Shape Stride Tile TileType TPipe bfloat16_t "
    "bfloat16x2_t cache_line_t cce comm dcci dsb event_t ffts_cross_core_sync "
    "float4_e1m2x2_t float4_e2m1x2_t float8_e4m3_t float8_e5m2_t float8_e8m0_t "
    "get_block_idx getFFTSMsg get_block_num get_buf get_subblockdim "
    "get_ctrl get_l2_cache_offset sbitset0 sbitset1 set_ctrl "
    "get_subblockid half hifloat8_t hifloat8x2_t int8_t int16_t int32_t "
    "int64_t pipe_barrier pto rls_buf set_ffts_base_addr set_flag "
    "set_intra_block set_mask_norm set_vector_mask size_t std trap uint8_t "
    "uint16_t uint32_t uint64_t uintptr_t wait_flag wait_flag_dev "
    "wait_intra_block "
    // Its global enumerators, beside which no function can be declared.
    "DSB_ALL DSB_DDR DSB_UB ENTIRE_DATA_CACHE EVENT_ID0 EVENT_ID1 EVENT_ID2 "
    "EVENT_ID3 EVENT_ID4 EVENT_ID5 EVENT_ID6 EVENT_ID7 PIPE_ALL PIPE_FIX "
    "PIPE_M PIPE_MTE1 PIPE_MTE2 PIPE_MTE3 PIPE_S PIPE_V SINGLE_CACHE_LINE "
    // What PyPTO's edits and wrapper use.
    "ChipTensor Tensor kernel_entry";

bool isReserved(StringRef name) {
  static const DenseSet<StringRef> words = [] {
    auto all = llvm::split(kReservedWords, ' ');
    return DenseSet<StringRef>(all.begin(), all.end());
  }();
  return words.contains(name);
}

/// An identifier, which does not start as the implementation's or a helper's
/// do.
std::string toIdentifier(StringRef wanted) {
  std::string name = wanted.str();
  for (char &c : name)
    c = llvm::isAlnum(c) ? c : '_';
  if (name.starts_with("__") ||
      (name.size() > 1 && name[0] == '_' && llvm::isUpper(name[1])))
    name.erase(0, name.find_first_not_of('_'));
  if (name.empty() || llvm::isDigit(name[0]) ||
      name.starts_with(std::string_view(kHelperPrefix)))
    name.insert(0, "n_");
  return name;
}

} // namespace

bool NameTable::isThePrinters(StringRef name) const {
  char letter = name.front();
  StringRef number = name.drop_front();
  return (letter == 'v' ||
          (letter >= 'i' && unsigned(letter - 'i') < loopDepth)) &&
         !number.empty() && number[0] != '0' &&
         llvm::all_of(number, llvm::isDigit);
}

std::string NameTable::variable(StringRef wanted) {
  std::string name = toIdentifier(wanted);
  // The library's types and instructions start with a capital, as macros do.
  if (llvm::isUpper(name[0]) || isReserved(name) || isThePrinters(name))
    name += '_';
  return unique(name);
}

std::string NameTable::function(StringRef wanted) {
  std::string name = toIdentifier(wanted);
  return unique(isReserved(name) ? name + '_' : name);
}

bool NameTable::take(StringRef name) {
  return taken.try_emplace(name).second &&
         !(outer && outer->taken.contains(name));
}

std::string NameTable::unique(StringRef wanted) {
  std::string name = wanted.str();
  while (!take(name))
    name =
        (wanted + (wanted.ends_with("_") ? "" : "_") + Twine(++taken[wanted]))
            .str();
  return name;
}

std::string NameTable::numbered(StringRef stem) {
  return unique((stem + Twine(counters[stem]++)).str());
}

} // namespace tilewright::ascend
