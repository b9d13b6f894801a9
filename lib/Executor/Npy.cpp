//===- Npy.cpp - NumPy's file format --------------------------------------===//

#include "tilewright/Executor/Npy.h"
#include "tilewright/Executor/Elements.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

namespace tilewright::exec {
namespace {

constexpr StringLiteral kMagic = "\x93NUMPY";

/// NumPy's letter for the kind of a type.
char kindOf(Type type) {
  if (type.isIntOrIndex())
    return type.isUnsignedInteger() ? 'u' : 'i';
  return type.isF16() || type.isF32() || type.isF64() ? 'f' : 'V';
}

StringRef field(StringRef header, StringRef pattern) {
  SmallVector<StringRef, 2> groups;
  return llvm::Regex(pattern).match(header, &groups) ? groups[1] : "?";
}

} // namespace

llvm::Expected<NpyArray> parseNpy(StringRef bytes, Type type) {
  auto fail = [](const Twine &why) { return llvm::createStringError(why); };
  if (!bytes.starts_with(kMagic) || bytes.size() < 12)
    return fail("it is not a .npy file");
  size_t start =
      bytes[6] == 1
          ? 10 + llvm::support::endian::read16le(bytes.data() + 8)
          : 12 + size_t(llvm::support::endian::read32le(bytes.data() + 8));
  StringRef header = bytes.take_front(start),
            text = header.drop_front(10).ltrim('\0');

  int64_t size = Element(type).bytes();
  StringRef found = field(text, "'descr': *'([^']*)'");
  std::string wanted = llvm::formatv("{0}{1}", kindOf(type), size);
  StringRef plain = found.ltrim("<|=");
  if (plain != wanted && (wanted[0] != 'V' || plain != "u" + wanted.substr(1)))
    return fail("its elements are '" + found + "', but the kernel expects '<" +
                wanted + "'");
  if (field(text, "'fortran_order': *([A-Za-z]*)") != "False")
    return fail("it is not in C order");
  std::optional<int64_t> total = size;
  for (StringRef part :
       llvm::split(field(text, "'shape': *\\(([^)]*)\\)"), ',')) {
    uint32_t extent = 1;
    if (!total ||
        (!part.trim().empty() && part.trim().getAsInteger(10, extent)))
      return fail("its shape is malformed");
    total = llvm::checkedMul<int64_t>(*total, extent);
  }
  if (total != static_cast<int64_t>(bytes.size() - header.size()))
    return fail("its size does not match its shape");
  return NpyArray{header.str(), bytes.drop_front(header.size()).str()};
}

std::string makeNpyHeader(Type type, int64_t count) {
  constexpr size_t kSize = 128, kPrefix = 10;
  std::string header =
      llvm::formatv("{0}\x01?{1}?{{'descr': '<{2}{3}', 'fortran_order': False, "
                    "'shape': ({4},)}",
                    kMagic, char(kSize - kPrefix), kindOf(type),
                    Element(type).bytes(), count);
  header[7] = header[9] = '\0';
  header.resize(kSize - 1, ' ');
  return header + '\n';
}

} // namespace tilewright::exec
