//===- ConvertRules.cpp - The library's conversions -----------------------===//

#include "ElementwiseRules.h"

namespace tilewright::pto {
namespace {

/// The library's names for element types, as bits. It tells apart what `Kinds`
/// does not.
enum Number : uint16_t {
  I8 = 1 << 0,
  U8 = 1 << 1,
  I16 = 1 << 2,
  U16 = 1 << 3,
  I32 = 1 << 4,
  U32 = 1 << 5,
  I64 = 1 << 6,
  F16 = 1 << 7,
  BF16 = 1 << 8,
  F32 = 1 << 9,
  E4M3 = 1 << 10,
  E5M2 = 1 << 11,
  HiF8 = 1 << 12,
  E2M1 = 1 << 13,
  E1M2 = 1 << 14
};

/// Zero for a type that the library converts neither from nor to.
unsigned numberOf(Type type) {
  bool isUnsigned = type.isUnsignedInteger();
  switch (kindOf(type)) {
  case kI8:
    return isUnsigned ? U8 : I8;
  case kI16:
    return isUnsigned ? U16 : I16;
  case kI32:
    return isUnsigned ? U32 : I32;
  case kI64:
    return isUnsigned ? 0 : I64;
  case kF16:
    return F16;
  case kBF16:
    return BF16;
  case kF32:
    return F32;
  case kF4:
    return isa<F4E2M1x2Type>(type) ? E2M1 : E1M2;
  default:
    if (isa<Float8E4M3FNType, Float8E5M2Type>(type))
      return isa<Float8E5M2Type>(type) ? E5M2 : E4M3;
    return isa<HiF8Type>(type) ? HiF8 : 0;
  }
}

/// What one call converts a type to. For any other pair, a3's routine does
/// nothing, and a5's does not build.
struct Targets {
  unsigned from, onBoth, onA3, onA5;
};
constexpr std::array<Targets, 12> kTargets = {{
    {F32, F32 | F16 | BF16 | I16 | I32 | I64, 0, E4M3 | E5M2 | HiF8},
    {F16, F32 | I32 | I16 | I8 | U8, 0, HiF8},
    {BF16, F32 | I32, 0, F16 | E2M1 | E1M2},
    {I8, F16, 0, I16 | I32},
    {U8, F16, 0, U16},
    {I16, F16 | F32, 0, U8 | I32 | U32},
    {I32, F32 | I16 | I64, F16, U16 | U8},
    {U32, 0, 0, U8 | I16 | U16},
    {I64, F32 | I32, 0, 0},
    {E4M3 | E5M2 | HiF8, 0, 0, F32},
    {E2M1, 0, 0, BF16 | E4M3},
    {E1M2, 0, 0, BF16},
}};

bool isDirect(Operation *op, Type from, Type to) {
  return llvm::any_of(kTargets, [&](const Targets &row) {
    return (row.from & numberOf(from)) &&
           ((row.onBoth | (isA3(op) ? row.onA3 : row.onA5)) & numberOf(to));
  });
}

/// A type by way of which the library can do a conversion that it lacks, with
/// the same result; or null. The first step must lose nothing that matters.
Type findDetour(Operation *op, Type from, Type to) {
  Builder builder(op);
  Type f16 = builder.getF16Type(), f32 = builder.getF32Type();
  bool losesIntegers = from.isInteger() && to.isInteger() &&
                       elementBytes(to) <= elementBytes(from);
  if (isDirect(op, from, to) || losesIntegers || !(kindOf(to) & kNumbers) ||
      !isDirect(op, f32, to))
    return {};
  if (from.isInteger(8))
    return f16;
  // An i32 that f32 cannot hold is far beyond the range of f16.
  bool isExact = (numberOf(from) & (I16 | F16 | BF16)) ||
                 (numberOf(from) == I32 && to.isF16());
  return isExact ? f32 : Type();
}

/// Whether the op unpacks 4-bit floats into the boxes that a product takes.
bool unpacksIntoBoxes(TCvtOp op) {
  TileSpec dst = tileType(op.getDst()).getSpec();
  return numberOf(elementOf(op.getSrc())) == E2M1 &&
         numberOf(dst.elementType) == E4M3 && isNZ(dst);
}

/// a3 passes the pitches of the lines' tails in fields that these overflow.
bool hasWidePitch(TCvtOp op) {
  return std::max(pitchOf(op.getSrc()), pitchOf(op.getDst())) >
         kMaxRepeats * kBlockBytes;
}

bool mayShareStart(Value a, Value b) {
  Storage first = getStorage(a), second = getStorage(b);
  return first.root == second.root
             ? (first.offset == second.offset).isPossible()
             : first.getAddress() && first.getAddress() == second.getAddress();
}

} // namespace

int64_t lanesOf(Value tile) { return isPacked(elementOf(tile)) ? 2 : 1; }

/// a3 wraps three narrowing conversions round by way of 32-bit integers.
TileBufType convertScratch(TCvtOp op) {
  Type from = elementOf(op.getSrc()), to = elementOf(op.getDst());
  Type word = Builder(op).getI32Type();
  int64_t repeat = elementsPerRepeat(word);
  if (op.saturates() || to.isUnsignedInteger())
    return {};
  if (from.isF16() && (to.isInteger(16) || to.isInteger(8)))
    return scratchTile(word, 1, repeat);
  if (!from.isF32() || !to.isInteger(16))
    return {};
  // Whole repeats go a line at a time. The tails keep the source's pitch.
  Lines lines(op.getDst(), op);
  int64_t head = std::min(lines.mostLength / repeat, kMaxRepeats) * repeat;
  int64_t tail = (lines.length % repeat)
                     .getConstant()
                     .value_or(std::min(lines.mostLength, repeat));
  if (tail && !hasWidePitch(op))
    tail += (std::clamp<int64_t>(lines.mostCount, 1, kMaxRepeats) - 1) *
            pitchOf(op.getSrc()) / elementBytes(from);
  return scratchTile(word, 1, std::max(head, tail));
}

LogicalResult verifyConvertForTarget(TCvtOp op) {
  Value src = op.getSrc(), dst = op.getDst();
  Type from = elementOf(src), to = elementOf(dst);
  Rules rules(op);
  rules.elements(src, "src", kNumbers, kStorable)
      .elements(dst, "dst", kNumbers, kStorable)
      .expect(isDirect(op, from, to) ||
                  (findDetour(op, from, to) && !tileType(dst).isBoxed()),
              "has no conversion from ", from, " to ", to, " on ",
              StringRef(getTarget(op).name));
  if (isPacked(from) || isPacked(to))
    rules.rowMajor(src, "src");
  else
    rules.sameValidShape(src, "src", dst, "dst");
  if (!unpacksIntoBoxes(op))
    expectLayoutOf(rules, dst, src);
  expectScratch(rules, op.getTmp(), op.getNeededScratch());
  return rules;
}

void guardConvert(SmallVectorImpl<Guard> &guards, TCvtOp op) {
  requireAllAligned(guards, op);
  if (!unpacksIntoBoxes(op))
    requireWholeIfBoxed(guards, op, op.getDst());
}

void legalizeConvert(RewriterBase &rewriter, TCvtOp op) {
  Type detour = findDetour(op, elementOf(op.getSrc()), elementOf(op.getDst()));
  if (!detour || tileType(op.getDst()).isBoxed())
    return;
  Value between = allocateAs(rewriter, op.getLoc(), op.getDst(), detour);
  createPart<TCvtOp>(rewriter, op, {op.getSrc(), between});
  finishParts(rewriter, op);
  auto rest = createPart<TCvtOp>(rewriter, op, {between, op.getDst()});
  rest.setRmodeAttr(op.getRmodeAttr());
  rest.setSatmodeAttr(op.getSatmodeAttr());
  rewriter.eraseOp(op);
}

/// The routines go forwards, so they may write what they have already read.
bool convertsInPlace(TCvtOp op) {
  Value src = op.getSrc(), dst = op.getDst();
  return !tileType(dst).isBoxed() &&
         elementBytes(elementOf(dst)) * lanesOf(src) <=
             elementBytes(elementOf(src)) * lanesOf(dst) &&
         (pitchOf(dst) <= pitchOf(src) || Lines(dst, op).mostCount <= 1);
}

Term TCvtOp::goesByLines() {
  if (!isA3(*this))
    return 0;
  Value src = getSrc(), dst = getDst();
  int64_t repeat = std::min(elementsPerRepeat(elementOf(src)),
                            elementsPerRepeat(elementOf(dst)));
  Lines lines(dst, *this);
  Term hasTails = lines.count > 1 && lines.length % repeat != 0;
  if (!hasTails.isPossible() || hasWidePitch(*this))
    return hasTails;
  // The whole repeats of all lines come first. In place, those of later lines
  // would overwrite the tails of earlier ones.
  if (pitchOf(src) != pitchOf(dst) && mayShareStart(src, dst))
    return hasTails && lines.length > repeat;
  return 0;
}

} // namespace tilewright::pto
