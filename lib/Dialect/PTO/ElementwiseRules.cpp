//===- ElementwiseRules.cpp - The library's elementwise routines ----------===//

#include "ElementwiseRules.h"
#include "tilewright/Dialect/PTO/Handles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright::pto {
namespace {

using enum ScalarFunction;

/// Whether the library has a routine that is right for unsigned integers. The
/// signed one will do where the sign changes no bit of the result.
bool takesUnsigned(ElementwiseOpInterface op) {
  ScalarFunction function = op.getFunction();
  if (!isA3(op))
    return function != Abs;
  return needsInteger(function) ||
         llvm::is_contained({Copy, Neg, Add, Sub, Mul, AddAdd, SubAdd, Pow},
                            function);
}

/// The inputs that are read at the position of each result.
OperandRange alignedInputs(ElementwiseOpInterface op) {
  return op.getInputs().drop_back(op.getBroadcast() != Broadcast::None);
}

/// Whether the op takes one element for each row from a row-major vector.
bool hasNarrowVector(ElementwiseOpInterface op) {
  return op.getBroadcast() == Broadcast::PerRow &&
         isRowMajor(op.getInputs().back()) && op.getRepeatedColumns() == 1;
}

void expectLayouts(Rules &rules, ElementwiseOpInterface op) {
  Value dst = op.getDst(), vector = op.getInputs().back();
  if (spaceOf(dst) == AddressSpace::Mat) {
    rules.expect(!getStorage(dst).hasGaps(),
                 "expects dst to be contiguous in mat, but it is a subview "
                 "with gaps");
    rules.elements(dst, "a tile in mat", kNarrowNumbers);
    return;
  }
  if (op.getBroadcast() != Broadcast::None)
    rules.rowMajor(dst, "dst");
  if (op.getBroadcast() == Broadcast::PerCol)
    rules.rowMajor(vector, "the vector");
  if (op.getBroadcast() == Broadcast::PerRow)
    rules.expect(!tileType(vector).isBoxed(),
                 "expects the vector to be none_box, but it is boxed");
  expectLayoutOf(rules, dst, alignedInputs(op));
}

} // namespace

Rules elementwiseRules(ElementwiseOpInterface op, Kinds onA3, Kinds onA5) {
  Value dst = op.getDst();
  Rules rules(op);
  rules.elements(dst, "dst", onA3, onA5);
  if (!takesUnsigned(op))
    expectSigned(rules, op, dst);
  expectLayouts(rules, op);
  TileSpec spec = tileType(dst).getSpec();
  for (Value source : llvm::make_filter_range(alignedInputs(op), isTile))
    rules.covers(source, "each source", spec.validRows, spec.validCols);
  // A remainder's is replaced if it is short.
  if (auto user = dyn_cast<ScratchOpInterface>(*op);
      user && user.getTmp() && op.getFunction() != Rem)
    expectScratch(rules, user.getTmp(), user.getScratchInsteadOfHidden());
  return rules;
}

void guardElementwise(SmallVectorImpl<Guard> &guards,
                      ElementwiseOpInterface op) {
  Value dst = op.getDst(), vector = op.getInputs().back();
  if (spaceOf(dst) != AddressSpace::Vec)
    return;
  ScalarFunction function = op.getFunction();
  bool readsSingleElements = op.getBroadcast() == Broadcast::PerRow &&
                             (function == Copy || hasNarrowVector(op) ||
                              (!isA3(op) && !isRowMajor(vector)));
  requireAllAligned(guards, op, readsSingleElements ? vector : Value());
  requireWholeIfBoxed(guards, op, dst);
  if (!isA3(op))
    return;
  // a3 copies a row in blocks, and fills and masks bytes in pairs.
  int64_t size = elementBytes(elementOf(dst));
  if (isa<TColExpandOp>(op))
    requireRoomToRound(guards, dst, Lines(dst, op).length * size, kBlockBytes);
  else if (size == 1 && llvm::is_contained({Copy, Not, And, Or, Xor}, function))
    requireRoomToRound(guards, dst, Lines(dst, op).length, 2);
}

Routine divideRoutine(ElementwiseOpInterface op) {
  Type type = elementOf(op.getDst());
  if (isA3(op) || !type.isInteger() || type.isInteger(64))
    return viaScalarIf(isIntegerOnA3(op));
  return {Pipe::V, Pipe::S, {{Pipe::V, Pipe::S}}};
}

bool isRealOnA3(ElementwiseOpInterface op) {
  return !elementOf(op.getDst()).isInteger() && isA3(op);
}

bool isIntegerOnA3(ElementwiseOpInterface op) {
  return elementOf(op.getDst()).isInteger() && isA3(op);
}

TileBufType resultScratch(ElementwiseOpInterface op) {
  Lines lines(op.getDst(), op);
  return scratchTile(elementOf(op.getDst()), lines.mostCount, lines.mostLength);
}

TileBufType maskScratch(ElementwiseOpInterface op) {
  Lines lines(op.getDst(), op);
  return scratchTile(
      IntegerType::get(op.getContext(), 8, IntegerType::Unsigned),
      lines.mostCount + 1, llvm::divideCeilSigned(lines.mostLength, 8));
}

TileBufType remainderScratch(ElementwiseOpInterface op) {
  Value dst = op.getDst();
  Type type = elementOf(dst);
  int64_t length = Lines(dst, op).mostLength;
  if (isa<TRemSOp>(op))
    return scratchTile(type, 1, length);
  // A line of quotients comes first. The mask starts one pitch of dst later,
  // and the routine fills a whole repeat, or line, with the mask's address.
  int64_t size = elementBytes(type), repeat = elementsPerRepeat(type);
  int64_t pitch = tileType(dst).isBoxed() ? length : pitchOf(dst) / size;
  int64_t mask = type.isInteger()
                     ? roundUp(length, elementsPerBlock(type))
                     : std::max(repeat, roundUp(length, repeat) / 8 / size);
  return scratchTile(type, 2,
                     std::max(length, llvm::divideCeilSigned(pitch + mask, 2)));
}

TileBufType spreadScratch(ElementwiseOpInterface op) {
  if (!isA3(op) || isRowMajor(op.getInputs().back()))
    return {};
  // Each element becomes a block, eight at a time. More rows than one
  // instruction can repeat go in groups of 240.
  constexpr int64_t kAtOnce = 8, kGroup = 240;
  Lines lines(op.getDst(), op);
  int64_t blocks =
      (lines.count > kMaxRepeats).isCertain()
          ? kGroup
          : roundUp(std::min(lines.mostCount, kMaxRepeats), kAtOnce);
  Type type = elementOf(op.getDst());
  return scratchTile(type, 1, blocks * elementsPerBlock(type));
}

void splitSteps(RewriterBase &rewriter, ElementwiseOpInterface op) {
  OperandRange inputs = op.getInputs();
  Value dst = op.getDst();
  SmallVector<Value, 3> operands = {inputs[0], inputs[1], dst};
  bool subtracts = op.getFunction() == SubAdd;
  if (isTile(inputs[1]) && subtracts)
    createPart<TSubOp>(rewriter, op, operands);
  else if (isTile(inputs[1]))
    createPart<TAddOp>(rewriter, op, operands);
  else if (subtracts)
    createPart<TSubSOp>(rewriter, op, operands);
  else
    createPart<TAddSOp>(rewriter, op, operands);
  finishParts(rewriter, op);
  if (op.getFunction() == AddRelu)
    createPart<TReluOp>(rewriter, op, {dst, dst});
  else
    createPart<TAddOp>(rewriter, op, {dst, inputs[2], dst});
  rewriter.eraseOp(op);
}

/// a3 has the absolute value of floats only.
void legalizeAbs(RewriterBase &rewriter, TAbsOp op) {
  if (!isIntegerOnA3(op) || elementOf(op.getDst()).isUnsignedInteger())
    return;
  createPart<TNegOp>(rewriter, op, op->getOperands());
  finishParts(rewriter, op);
  createPart<TMaxOp>(rewriter, op, {op.getDst(), op.getSrc(), op.getDst()});
  rewriter.eraseOp(op);
}

/// The library's routine takes f16, f32 and i32 only.
void legalizeRelu(RewriterBase &rewriter, TReluOp op) {
  Type type = elementOf(op.getDst());
  if (!(kindOf(type) & kNumbers) ||
      (!type.isUnsignedInteger() && (kindOf(type) & (kReals | kI32))))
    return;
  Value zero = arith::ConstantOp::create(
      rewriter, op.getLoc(),
      type.isInteger() ? TypedAttr(rewriter.getI32IntegerAttr(0))
                       : TypedAttr(rewriter.getF32FloatAttr(0)));
  createPart<TMaxSOp>(rewriter, op, {op.getSrc(), zero, op.getDst()});
  rewriter.eraseOp(op);
}

/// a3 converts integer sources to f32 where they lie, and does not restore
/// them. So it gets copies. Those are no `tmov`, which would be dropped if it
/// were planned in place, and would then order nothing.
void legalizeRemainder(RewriterBase &rewriter, ElementwiseOpInterface op) {
  // With a scalar, a3 corrects the signs of a whole row by one repeat's mask.
  if (Value dst = op.getDst();
      isa<TRemSOp>(op) && isA3(op) &&
      Lines(dst, op).mostLength > elementsPerRepeat(elementOf(dst))) {
    Value divisors = allocateLike(rewriter, op.getLoc(), dst);
    createPart<TExpandSOp>(rewriter, op, {op.getInputs().back(), divisors});
    finishParts(rewriter, op);
    createPart<TRemOp>(rewriter, op, {op.getInputs().front(), divisors, dst});
    return rewriter.eraseOp(op);
  }
  if (isIntegerOnA3(op)) {
    for (OpOperand &source :
         op->getOpOperands().take_front(op.getInputs().size())) {
      if (!isTile(source.get()))
        continue;
      Value copy = allocateLike(rewriter, op.getLoc(), op.getDst());
      createPart<TMaxOp>(rewriter, op, {source.get(), source.get(), copy});
      rewriter.modifyOpInPlace(op, [&] { source.set(copy); });
    }
    finishParts(rewriter, op);
  }
  dropShortScratch(rewriter, cast<ScratchOpInterface>(*op));
}

/// The routines repeat 32 bytes of a row-major vector, however few are valid.
/// a5 needs no other tile, since it can read one element for each call.
void legalizeRowVector(RewriterBase &rewriter, ElementwiseOpInterface op) {
  if (!hasNarrowVector(op) || !isA3(op))
    return;
  OpOperand &vector = op->getOpOperand(1);
  TileSpec spec = tileType(op.getDst()).getSpec();
  spec.cols = spec.validCols = elementsPerBlock(spec.elementType);
  Value blocks = allocateTile(rewriter, op.getLoc(), spec, op.getDst());
  createPart<TRowExpandOp>(rewriter, op, {vector.get(), blocks});
  finishParts(rewriter, op);
  rewriter.modifyOpInPlace(op, [&] { vector.set(blocks); });
}

} // namespace tilewright::pto
