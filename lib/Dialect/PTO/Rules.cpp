//===- Rules.cpp - The vocabulary of the verifiers ------------------------===//

#include "Rules.h"

#include "llvm/ADT/StringExtras.h"

namespace tilewright::pto {
namespace {

std::string describe(Kinds kinds) {
  static constexpr std::array kNames = {"i8",  "i16",          "i32",
                                        "i64", "f16",          "bf16",
                                        "f32", "8-bit floats", "4-bit floats"};
  SmallVector<StringRef> names;
  for (auto [bit, name] : llvm::enumerate(kNames))
    if (kinds >> bit & 1)
      names.push_back(name);
  StringRef last = names.pop_back_val();
  return names.empty() ? last.str()
                       : llvm::join(names, ", ") + " or " + last.str();
}

std::string validShapeOf(Value tile) {
  TileSpec spec = tileType(tile).getSpec();
  auto extent = [](int64_t value) {
    return value == TileSpec::kDynamic ? "?" : std::to_string(value);
  };
  return extent(spec.validRows) + "x" + extent(spec.validCols);
}

bool mayBeEqual(int64_t a, int64_t b) {
  return a == b || a == TileSpec::kDynamic || b == TileSpec::kDynamic;
}

} // namespace

Kinds kindOf(Type type) {
  if (type.isInteger() && elementBytes(type))
    return kI8 << llvm::Log2_64(elementBytes(type));
  if (isa<Float8E4M3FNType, Float8E5M2Type, Float8E8M0FNUType, HiF8Type,
          F8E8M0Type>(type))
    return kF8;
  if (isPacked(type))
    return kF4;
  if (type.isF32())
    return kF32;
  if (type.isBF16())
    return kBF16;
  return type.isF16() ? kF16 : 0;
}

Rules &Rules::onlyOn(hw::Arch arch) {
  return expect(getTarget(op).arch == arch, "exists on ",
                StringRef(hw::getTarget(arch).name),
                " only, but the target is ", StringRef(getTarget(op).name));
}

Rules &Rules::space(Value tile, StringRef role, ArrayRef<AddressSpace> spaces) {
  broken =
      broken || (isTile(tile) && failed(verifySpace(op, tile, role, spaces)));
  return *this;
}

Rules &Rules::vectors(ArrayRef<Value> tiles) {
  broken =
      broken ||
      failed(verifyVectorTiles(op, llvm::filter_to_vector<4>(tiles, isTile)));
  return *this;
}

Rules &Rules::elements(Value value, StringRef role, Kinds kinds) {
  if (!value || (kindOf(elementOf(value)) & kinds))
    return *this;
  return expect(false, "expects ", role, " to hold ", describe(kinds),
                ", but has ", elementOf(value));
}

Rules &Rules::elements(Value value, StringRef role, Kinds onA3, Kinds onA5) {
  Kinds kinds = isA3(op) ? onA3 : onA5;
  if (!value || (kindOf(elementOf(value)) & kinds))
    return *this;
  return expect(false, "expects ", role, " to hold ", describe(kinds), " on ",
                StringRef(getTarget(op).name), ", but has ", elementOf(value));
}

Rules &Rules::sameElements(Value value, StringRef role, Value other,
                           StringRef otherRole) {
  if (!value || !other)
    return *this;
  return expect(elementOf(value) == elementOf(other), "expects ", role,
                " to hold ", elementOf(other), " as ", otherRole,
                " does, but has ", elementOf(value));
}

Rules &Rules::rowMajor(Value tile, StringRef role) {
  if (!isTile(tile))
    return *this;
  TileSpec spec = tileType(tile).getSpec();
  return expect(isRowMajor(tile), "expects ", role,
                " to be row_major and none_box, but it is ",
                stringifyEnum(spec.blockLayout), " and ",
                stringifyEnum(spec.boxLayout));
}

Rules &Rules::validShape(Value tile, StringRef role, int64_t rows,
                         int64_t cols) {
  if (!tile || (mayBeEqual(tileType(tile).getSpec().validRows, rows) &&
                mayBeEqual(tileType(tile).getSpec().validCols, cols)))
    return *this;
  return expect(false, "expects ", role, " to have a valid shape of ", rows,
                "x", cols, ", but it has ", validShapeOf(tile));
}

Rules &Rules::sameValidShape(Value tile, StringRef role, Value other,
                             StringRef otherRole) {
  if (!tile || !other)
    return *this;
  TileSpec a = tileType(tile).getSpec(), b = tileType(other).getSpec();
  if (mayBeEqual(a.validRows, b.validRows) &&
      mayBeEqual(a.validCols, b.validCols))
    return *this;
  return expect(false, "expects ", role, " to have the valid shape of ",
                otherRole, ", ", validShapeOf(other), ", but it has ",
                validShapeOf(tile));
}

Rules &Rules::covers(Value tile, StringRef role, int64_t rows, int64_t cols) {
  if (!tile)
    return *this;
  return expect(validRows(tile) >= rows && validCols(tile) >= cols, "expects ",
                role, " to have a valid shape of at least ", rows, "x", cols,
                ", but it has ", validRows(tile), "x", validCols(tile));
}

Rules &Rules::fullOrEmpty(Value tile, StringRef role) {
  return expect((validRows(tile) == 0) == (validCols(tile) == 0), "expects ",
                role,
                " to have a valid shape of 0x0 or of at least 1x1, but it has ",
                validRows(tile), "x", validCols(tile));
}

Rules &Rules::holds(Value tmp, TileBufType needed) {
  if (!tmp || !needed)
    return *this;
  int64_t given = tileType(tmp).getGeometry().footprint();
  int64_t wanted = needed.getGeometry().footprint();
  return space(tmp, "tmp", AddressSpace::Vec)
      .expect(given >= wanted, "expects a tmp of at least ", wanted,
              " bytes, but it has ", given);
}

Rules &Rules::regionsFit() {
  broken = broken || failed(verifyRegionsFit(op));
  return *this;
}

Rules &Rules::extents(Value view, StringRef role, bool mayBeDynamic) {
  for (int64_t extent : viewShape(view))
    expect(extent > 0 || (mayBeDynamic && ShapedType::isDynamic(extent)),
           "expects ", role, " to have positive",
           mayBeDynamic ? "" : ", static", " extents, but it is ",
           view.getType());
  return *this;
}

} // namespace tilewright::pto
