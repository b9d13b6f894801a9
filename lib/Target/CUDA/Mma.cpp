//===- Mma.cpp - Writes matmuls on tensor cores ---------------------------===//
//
// The prelude loads the operands and steps along K. Inline PTX must be a
// literal, so each matmul hands it a lambda that issues one instruction, spelt
// from the table in Hardware/GPU.h.
//
//===----------------------------------------------------------------------===//

#include "Expressions.h"
#include "KernelWriter.h"

#include "llvm/ADT/StringExtras.h"

namespace tilewright::cuda {
namespace {

using namespace tile;
using llvm::formatv;

/// `d` and `e` point to two sums each, in the upper and the lower eight rows.
std::string mmaLambda(const hw::MmaInstruction &mma, Type sum) {
  return formatv(
      R"([]({0} *d, {0} *e, const tw::u32 *a, const tw::u32 *b) {{ asm()"
      R"("mma.sync.aligned.m{1}n{2}k{3}.row.col.{4}.{5}.{5}.{4} )"
      R"({{%0, %1, %2, %3}, {{%4, %5, %6, %7}, {{%8, %9}, {{%0, %1, %2, %3};" )"
      R"(: {6}(d[0]), {6}(d[1]), {6}(e[0]), {6}(e[1]) )"
      R"(: "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])); })",
      typeName(sum), mma.m, mma.n, mma.k, mma.ptxAccumulator, mma.ptxOperand,
      sum.isInteger() ? R"("+r")" : R"("+f")");
}

/// Whether neighbours in memory differ in M or N, and not in K, which is the
/// view's columns. `wgmma` then transposes the operand as it reads it.
bool isMNMajor(ViewAttr view) { return view.getGeometry().rows.box > 1; }

/// `wgmma` must name each of its registers.
std::string wgmmaLambda(const hw::MmaInstruction &mma, MmaOp op,
                        StringRef sumsType) {
  int64_t cols = op.getType().getDimSize(1), next = 0;
  auto operands = [&](int64_t count) {
    return llvm::join(llvm::map_to_vector(llvm::seq(count),
                                          [&](int64_t) {
                                            return "%" + std::to_string(next++);
                                          }),
                      ", ");
  };
  std::optional<ViewAttr> lhs = op.getLhsView();
  std::string sums = operands(cols / 2), left = operands(lhs ? 1 : 4);
  std::string right = operands(1), keep = operands(1), transposes;
  if (lhs)
    transposes = isMNMajor(*lhs) ? ", 1" : ", 0";
  else
    left = "{" + left + "}";
  transposes += isMNMajor(op.getRhsView().transposed()) ? ", 1" : ", 0";
  if (mma.operandBits != 16)
    transposes.clear();
  auto outputs = llvm::map_to_vector(llvm::seq(cols / 2), [](int64_t n) {
    return formatv("\"+f\"(d({0}, {1}))", n / 2 % 2, n / 4 * 2 + n % 2).str();
  });
  return formatv(
      R"([]({9} &d, {10} a, tw::u64 b, int keep) {{ asm volatile()"
      R"("{{ .reg .pred p; setp.ne.b32 p, {0}, 0; )"
      R"(wgmma.mma_async.sync.aligned.{1}.{2} )"
      R"({{{3}}, {4}, {5}, p, 1, 1{6}; }" : {7} : {8}, "l"(b), "r"(keep)); })",
      keep, formatv("m{0}n{1}k{2}", mma.m, cols, mma.k).str(),
      formatv("{0}.{1}.{1}", mma.ptxAccumulator, mma.ptxOperand).str(), sums,
      left, right, transposes, llvm::join(outputs, ", "),
      lhs ? R"("l"(a))" : R"("r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w))", sumsType,
      lhs ? "tw::u64" : "uint4");
}

} // namespace

void KernelWriter::writeMma(MmaOp op) {
  std::string lhs = op.getLhsView() ? view(*op.getLhsView()) + ", " : "";
  std::string rhs = view(op.getRhsView().transposed());
  const hw::MmaInstruction *wgmma =
      usesWarpGroups
          ? findMma(op.getOperandType(), hw::MmaInstruction::WarpGroup)
          : nullptr;
  if (wgmma && isZero(op.getAddend()))
    line("{0} {1};", type(op), name(op));
  else
    declare(op->getResults(), op.getAddend());
  if (wgmma) {
    line("tw::wgmma<{0}, {1}{2}, {3}>({4}, {5}, {6},\n{7});", wgmma->k, lhs,
         rhs, !isZero(op.getAddend()), name(op), name(op.getLhs()),
         name(op.getRhs()), wgmmaLambda(*wgmma, op, type(op)));
    if (!op.getAsync())
      line("tw::waitForMmas<0>({0});", name(op));
    return;
  }
  const hw::MmaInstruction &mma = *findMma(op.getOperandType());
  bool splits = op.getOperandType().isF32() && !Config::of(function).tf32;
  line("tw::mma<{0}, {1}, {2}, {3}{4}>({5}, {6}, {7},\n{8});",
       typeName(op.getOperandType()), mma.k, splits, lhs, rhs, name(op),
       name(op.getLhs()), name(op.getRhs()),
       mmaLambda(mma, op.getType().getElementType()));
}

} // namespace tilewright::cuda
