//===- Spelling.cpp - The library's names for types and enumerators -------===//

#include "Spelling.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

StringRef integerName(IntegerType type) {
  bool isUnsigned = type.isUnsigned();
  switch (type.getWidth()) {
  case 1:
    return "bool";
  case 8:
    return isUnsigned ? "uint8_t" : "int8_t";
  case 16:
    return isUnsigned ? "uint16_t" : "int16_t";
  case 32:
    return isUnsigned ? "uint32_t" : "int32_t";
  case 64:
    return isUnsigned ? "uint64_t" : "int64_t";
  default:
    return {};
  }
}

StringRef spaceName(const TileSpec &spec) {
  // The scales of microscaled products have memories of their own.
  if (spec.space == AddressSpace::Scaling && holdsScales(spec))
    return spec.boxLayout == BoxLayout::RowMajor ? "ScaleLeft" : "ScaleRight";
  constexpr std::array names = {"Vec", "Mat",  "Left",   "Right",
                                "Acc", "Bias", "Scaling"};
  return names[static_cast<size_t>(spec.space)];
}

std::string extentList(StringRef name, ArrayRef<Expr> entries) {
  std::string text = name.str();
  for (const Expr &entry : entries)
    text.append(&entry == entries.begin() ? "<" : ", ")
        .append(entry.constant >= 0 ? entry.text : "-1");
  return text + ">";
}

} // namespace

StringRef scalarName(Type type) {
  return llvm::TypeSwitch<Type, StringRef>(type)
      .Case([](IndexType) { return "int64_t"; })
      .Case(&integerName)
      .Case([](Float32Type) { return "float"; })
      .Case([](Float16Type) { return "half"; })
      .Case([](BFloat16Type) { return "bfloat16_t"; })
      .Case([](Float64Type) { return "double"; })
      .Case([](Float8E4M3FNType) { return "float8_e4m3_t"; })
      .Case([](Float8E5M2Type) { return "float8_e5m2_t"; })
      .Case([](HiF8Type) { return "hifloat8_t"; })
      .Case([](F8E8M0Type) { return "float8_e8m0_t"; })
      .Case([](F4E1M2x2Type) { return "float4_e1m2x2_t"; })
      .Case([](F4E2M1x2Type) { return "float4_e2m1x2_t"; })
      // These two are the vendor compiler's, and not the library's.
      .Case([](HiF8x2Type) { return "hifloat8x2_t"; })
      .Case([](BF16x2Type) { return "bfloat16x2_t"; })
      .Default(StringRef());
}

std::string pointerName(Type elementType, AddressSpace space) {
  constexpr std::array qualifiers = {"__ubuf__", "__cbuf__", "__ca__",
                                     "__cb__",   "__cc__",   "__biasbuf__",
                                     "__fbuf__", "__gm__"};
  return (Twine(qualifiers[static_cast<size_t>(space)]) + " " +
          scalarName(elementType) + "*")
      .str();
}

TileSpec declarable(TileSpec spec) {
  for (int64_t *extent : {&spec.validRows, &spec.validCols})
    if (*extent == 0)
      *extent = TileSpec::kDynamic;
  return spec;
}

int64_t valuesPerElement(const TileSpec &spec, unsigned dimension) {
  return spec.space == AddressSpace::Vec && isPacked(spec.elementType) &&
                 runsAlongRows(spec) == (dimension == 1)
             ? 2
             : 1;
}

std::string tileName(const TileSpec &spec) {
  auto extent = [&](int64_t given, unsigned dimension) {
    return integer(given == TileSpec::kDynamic
                       ? given
                       : given * valuesPerElement(spec, dimension));
  };
  return "Tile<" +
         commaSeparated(
             {("TileType::" + spaceName(spec)).str(),
              scalarName(spec.elementType).str(), extent(spec.rows, 0),
              extent(spec.cols, 1),
              enumerator("BLayout", spec.blockLayout, {"RowMajor", "ColMajor"}),
              extent(spec.validRows, 0), extent(spec.validCols, 1),
              enumerator("SLayout", spec.boxLayout,
                         {"NoneBox", "RowMajor", "ColMajor"}),
              integer(spec.fractal),
              enumerator("PadValue", spec.pad, {"Null", "Zero", "Max", "Min"}),
              enumerator("CompactMode", spec.compact,
                         {"Null", "Normal", "RowPlusOne"})}) +
         ">";
}

std::string tileNickname(const TileSpec &spec) {
  StringRef element = scalarName(spec.elementType);
  element.consume_back("_t");
  return (spaceName(spec) + "_" + element + "_" + Twine(spec.rows) + "x" +
          Twine(spec.cols))
      .str();
}

std::string viewName(Type elementType, ArrayRef<Expr> shape,
                     ArrayRef<Expr> strides, ViewLayout layout) {
  return "GlobalTensor<" +
         commaSeparated({scalarName(elementType).str(),
                         extentList("pto::Shape", shape),
                         extentList("pto::Stride", strides),
                         enumerator("pto::Layout", layout,
                                    {"ND", "DN", "NZ", "MX_A_ZZ", "MX_B_NN",
                                     "MX_A_ND"})}) +
         ">";
}

Expr enumerator(StringRef scope, Phase value) {
  return enumerator(scope, value, {"Unspecified", "Partial", "Final"});
}

Expr enumerator(CmpMode value) {
  return "CmpMode::" + stringifyEnum(value).upper();
}

Expr enumerator(ReluMode value) {
  return enumerator("ReluPreMode", value, {"NoRelu", "NormalRelu"});
}

Expr enumerator(AtomicType value) {
  return enumerator("AtomicType", value, {"AtomicNone", "AtomicAdd"});
}

} // namespace tilewright::ascend
