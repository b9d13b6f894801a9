//===- Mutator.cpp - Edits a program by words and lines -------------------===//
//
// A change to one byte hardly ever leaves a program that verifies, and only
// those reach the passes.
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"

#include "llvm/ADT/StringExtras.h"

#include <random>

using llvm::StringRef;

namespace {

constexpr StringRef kNumbers =
    "0 1 -1 2 3 4 7 8 16 17 31 32 33 64 128 256 512 1024 4096 65536 16777216 "
    "2147483647 2147483648 -2147483648 4294967296 4611686018427387904 "
    "9223372036854775807 -9223372036854775808 ?";
/// Words that can stand for one another.
constexpr std::array<StringRef, 4> kFamilies = {
    "i1 i4 i8 ui8 si8 i16 ui16 i32 ui32 i64 i128 index f16 bf16 f32 f64 "
    "f8E5M2 !pto.hif8 !pto.f4E2M1x2 vector<2xi32> tensor<2xf32>",
    "vec mat left right acc bias scaling gm", "row_major col_major none_box",
    "arith.addi arith.subi arith.muli arith.divsi arith.divui arith.remsi "
    "arith.remui arith.minsi arith.maxsi arith.andi arith.shli arith.shrsi "
    "arith.ceildivsi arith.floordivsi"};

bool isNamePart(char c) {
  return llvm::isAlnum(c) || c == '_' || c == '.' || c == '#';
}

class Editor {
public:
  Editor(StringRef text, unsigned seed) : text(text), random(seed) {}

  std::string edit() {
    split();
    if (!tokens.empty())
      chance(3) ? editLines() : editWords();
    return llvm::join(tokens, "");
  }

private:
  bool chance(unsigned oneIn) { return random() % oneIn == 0; }
  StringRef pick(llvm::ArrayRef<StringRef> all) {
    return all[random() % all.size()];
  }
  StringRef pickWord(StringRef words) {
    return pick(llvm::to_vector(llvm::split(words, ' ')));
  }

  /// Cuts `8x16xf32` into its five parts too.
  void split() {
    for (StringRef rest = text; !rest.empty();
         rest = rest.drop_front(tokens.back().size())) {
      bool isCross = rest[0] == 'x' && !tokens.empty() &&
                     (llvm::isDigit(tokens.back()[0]) || tokens.back() == "?");
      size_t length = 1;
      if (llvm::isDigit(rest[0]))
        length = rest.find_if_not(llvm::isDigit);
      else if (!isCross &&
               (isNamePart(rest[0]) || StringRef("%!@").contains(rest[0])))
        length = rest.find_if_not(isNamePart, 1);
      tokens.push_back(rest.take_front(length));
    }
  }

  /// Another of its kind, or empty.
  StringRef replacementFor(StringRef word) {
    if (llvm::isDigit(word[0]) || word == "?")
      return pickWord(kNumbers);
    for (StringRef family : kFamilies)
      if (llvm::is_contained(llvm::split(family, ' '), word))
        return pickWord(family);
    if (word.size() < 2)
      return {};
    StringRef start = word.take_front(llvm::isAlpha(word[0]) ? 4 : 1);
    llvm::SmallVector<StringRef> others;
    for (StringRef other : tokens)
      if (other != word && other.starts_with(start))
        others.push_back(other);
    return others.empty() ? "" : pick(others);
  }

  void editWords() {
    for (int tries = 0; tries < 100; ++tries) {
      StringRef &word = tokens[random() % tokens.size()];
      StringRef next = replacementFor(word);
      // Values are most of the words, and numbers find more.
      if (next.empty() || (word[0] == '%' && chance(2)))
        continue;
      if (!StringRef("%!@").contains(word[0]) && chance(2))
        std::ranges::replace(tokens, StringRef(word), next);
      word = next;
      return;
    }
  }

  void editLines() {
    std::vector<std::string> lines;
    for (StringRef line : llvm::split(text, '\n'))
      lines.push_back(line.str() + '\n');
    size_t at = random() % lines.size(), to = random() % lines.size();
    size_t end = std::min(lines.size() - 1, at + random() % 4);
    switch (random() % 5) {
    case 0:
      lines[at].clear();
      break;
    case 1:
      lines[to] += lines[at];
      break;
    case 2:
      std::swap(lines[at], lines[chance(2) ? end : to]);
      break;
    default:
      lines[at].insert(0, openRegion());
      lines[end] += "}\n";
    }
    text = llvm::join(lines, "");
    tokens = {text};
  }

  /// The first line of a loop or a branch, with the values that it needs.
  std::string openRegion() {
    std::string name = "%n" + std::to_string(random() % 1000), line;
    for (const char *suffix : {"a", "b", "c"})
      line += name + suffix + " = arith.constant " +
              pickWord(chance(4) ? kNumbers : "0 1 1 2 4").str() + " : index ";
    if (chance(2))
      line += name + "d = pto.get_block_idx " + name + "e = arith.index_cast " +
              name + "d : i64 to index ";
    else
      line += name + "e = arith.addi " + name + "b, " + name + "c : index ";
    if (chance(2))
      return line + "scf.for " + name + " = " + name + "a to " + name +
             "e step " + name + "c {\n";
    return line + name + " = arith.cmpi slt, " + name + "a, " + name +
           "e : index scf.if " + name + " {\n";
  }

  std::string text;
  std::minstd_rand random;
  std::vector<StringRef> tokens;
};

} // namespace

size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t capacity,
                               unsigned seed) {
  if (seed % BYTE_EDITS_ONE_IN == 0)
    return LLVMFuzzerMutate(data, size, capacity);
  std::string text = Editor({data, size}, seed).edit();
  return text.copy(data, capacity);
}
