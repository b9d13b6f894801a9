//===- KernelWriter.cpp - Writes what one block does ----------------------===//
//
// Each op becomes a statement over the prelude's templates, in which a tile is
// an array of registers. nvcc unrolls the loops and joins the chains.
//
//===----------------------------------------------------------------------===//

#include "KernelWriter.h"
#include "Expressions.h"
#include "tilewright/Support/Names.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cuda {
namespace {

using namespace tile;
using llvm::formatv;

std::string spreadType(int64_t extent, const Spread &s, int64_t span) {
  return formatv(
      "tw::Spread<{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}{10}>",
      extent, s.count, s.run, s.step, s.lanes.shift, s.lanes.bits,
      s.lanes.stride, s.warps.shift, s.warps.bits, s.warps.stride,
      span > 1 ? ", " + std::to_string(span) : "");
}

std::string axisType(const Axis &axis) {
  return formatv("tw::Axis<{0}, {1}, {2}, {3}>", axis.extent, axis.box,
                 axis.outerStride, axis.innerStride);
}

} // namespace

std::string nameFor(Value value, size_t number) {
  // A leading underscore or capital could collide with the toolkit's macros.
  std::string stem = identifier(sourceName(value).ltrim('_').lower());
  return formatv("{0}_{1}", stem[0] == '_' ? "v" : stem, number);
}

std::pair<std::string, std::string> combination(Combiner combiner,
                                                Type element) {
  if (combiner == Combiner::MaxUnsigned || combiner == Combiner::MinUnsigned)
    element =
        IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth(),
                         IntegerType::Unsigned);
  static constexpr std::array<std::pair<const char *, const char *>, 4> kForms =
      {{{"{0}(0)", "a + b"},
        {"{0}(1)", "a * b"},
        {"tw::lowest<{0}>()", "tw::maximum(a, b)"},
        {"tw::highest<{0}>()", "tw::minimum(a, b)"}}};
  auto form = static_cast<size_t>(combiner);
  auto [identity, combined] = kForms[form < kForms.size() ? form : form - 2];
  return {formatv(identity, typeName(element)),
          formatv("[]({0} a, {0} b) {{ return {0}({1}); }", typeName(element),
                  combined)};
}

KernelWriter::KernelWriter(func::FuncOp function, bool mayMoveRegisters)
    : function(function), mayMoveRegisters(mayMoveRegisters),
      usesWarpGroups(Config::of(function).wgmma),
      threads(Config::of(function).threads) {
  info.span = Config::of(function).span();
  info.threads = threads / info.span;
}

const std::string &KernelWriter::name(Value value) {
  auto [entry, isNew] = names.try_emplace(value);
  if (isNew)
    entry->second =
        std::make_unique<std::string>(nameFor(value, names.size() - 1));
  return *entry->second;
}

std::string KernelWriter::alias(StringRef prefix,
                                const std::string &definition) {
  auto [entry, isNew] = aliases.try_emplace(definition);
  if (isNew) {
    entry->second = prefix.str() + std::to_string(aliases.size() - 1);
    aliasText += formatv("  using {0} = {1};\n", entry->second, definition);
  }
  return entry->second;
}

std::string KernelWriter::type(Value value) {
  if (!isTile(value))
    return typeName(value.getType());
  return alias("Tile",
               tileType(value, typeName(typeOf(value).getElementType())));
}

std::string KernelWriter::tileType(Value tile, StringRef element) {
  return formatv("tw::Tile<{0}, {1}, {2}>", element,
                 spreadType(typeOf(tile).getDimSize(0),
                            layoutOf(tile).getRows(), info.span),
                 spreadType(typeOf(tile).getDimSize(1),
                            layoutOf(tile).getCols(), info.span));
}

std::string KernelWriter::view(ViewAttr attribute) {
  Geometry geometry = attribute.getGeometry();
  return alias("View",
               formatv("tw::View<{0}, {1}, {2}, {3}>", attribute.getOffset(),
                       axisType(geometry.rows), axisType(geometry.cols),
                       attribute.getSwizzled()));
}

std::string KernelWriter::list(ValueRange values) {
  std::string text;
  for (Value value : values)
    text += ", " + name(value);
  return text;
}

std::string KernelWriter::window(Operation *op) {
  Value base = op->getOperand(0);
  return formatv("tw::Window<{0}>{{{1} + {2}{3}}",
                 typeName(cast<PtrType>(base.getType()).getElementType()),
                 name(base), name(op->getOperand(1)),
                 list(op->getOperands().slice(2, 4)));
}

void KernelWriter::declare(ValueRange values, ValueRange initial) {
  for (auto [i, value] : llvm::enumerate(values))
    line("{0}{1} {2} = {3};", value.use_empty() ? "[[maybe_unused]] " : "",
         type(value), name(value), initial.empty() ? "{}" : name(initial[i]));
}

/// All at once, so that values can be swapped.
void KernelWriter::assign(ValueRange to, ValueRange from) {
  if (to.size() == 1)
    return line("{0} = {1};", name(to[0]), name(from[0]));
  for (auto [target, source] : llvm::zip(to, from))
    line("{0} {1}next = {2};", type(target), name(target), name(source));
  for (Value target : to)
    line("{0} = {0}next;", name(target));
}

void KernelWriter::define(Value result, const std::string &text) {
  if (!isTile(result))
    return line("{0} {1} = {2};", type(result), name(result), text);
  line("{0} {1};", type(result), name(result));
  line("TW_EACH({0}) {1} = {2};", type(result), element(result), text);
}

LogicalResult KernelWriter::writeBlock(Block &block, ValueRange yieldTo) {
  ++depth;
  for (Operation &op : block) {
    if (&op == firstToMeet)
      line("tw::waitForCluster();");
    if (!op.hasTrait<OpTrait::IsTerminator>() &&
        failed(isControlFlow(&op) ? writeControlFlow(&op) : writeValueOp(&op)))
      return failure();
  }
  if (!yieldTo.empty())
    assign(yieldTo,
           block.getTerminator()->getOperands().take_back(yieldTo.size()));
  --depth;
  return success();
}

LogicalResult KernelWriter::writeControlFlow(Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    declare(op->getResults());
    line("if ({0}) {{", name(branch.getCondition()));
    if (failed(writeBlock(*branch.thenBlock(), op->getResults())))
      return failure();
    if (branch.elseBlock()) {
      line("} else {{");
      if (failed(writeBlock(*branch.elseBlock(), op->getResults())))
        return failure();
    }
    line("}");
  } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
    declare(loop.getRegionIterArgs(), loop.getInitArgs());
    line("#pragma unroll 1");
    line("for ({0} {1} = {2}; {1} < {3}; {1} += {4}) {{",
         type(loop.getInductionVar()), name(loop.getInductionVar()),
         name(loop.getLowerBound()), name(loop.getUpperBound()),
         name(loop.getStep()));
    if (failed(writeBlock(*loop.getBody(), loop.getRegionIterArgs())))
      return failure();
    line("}");
    declare(op->getResults(), loop.getRegionIterArgs());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    declare(loop.getBeforeArguments(), loop.getInits());
    declare(loop.getAfterArguments());
    line("while (true) {{");
    if (failed(writeBlock(*loop.getBeforeBody(), loop.getAfterArguments())))
      return failure();
    line("  if (!{0}) break;", name(loop.getConditionOp().getCondition()));
    if (failed(writeBlock(*loop.getAfterBody(), loop.getBeforeArguments())))
      return failure();
    line("}");
    declare(op->getResults(), loop.getAfterArguments());
  } else if (auto producers = dyn_cast<WarpSpecializeOp>(op)) {
    return writeWarpSpecialize(producers);
  } else {
    return op->emitOpError("has no CUDA form");
  }
  return success();
}

template <typename Op>
LogicalResult KernelWriter::writeCombining(Op op, StringRef callee) {
  Value source = op.getSources()[0], result = op.getResult(0);
  const std::string &stem = name(result);
  if (std::optional<Combiner> combiner = op.getCombiner()) {
    auto [identity, lambda] =
        combination(*combiner, typeOf(result).getElementType());
    line("{0} {1};", type(result), stem);
    line("tw::{5}<{0}>({1}, {2}, {3}, {4});", op.getAxis(), stem, name(source),
         identity, lambda, callee);
    return success();
  }

  // The sources become one tile of structs, and the region a lambda on two.
  size_t count = op.getNumResults();
  auto joined = [&](function_ref<std::string(size_t)> text,
                    StringRef separator = ", ") {
    return llvm::join(llvm::map_to_vector(llvm::seq(count), text), separator);
  };
  Block &body = *op.getBody();
  std::string state = stem + "state";
  line("struct {0} {{ {1} };", state,
       joined(
           [&](size_t n) -> std::string {
             return formatv("{0} s{1};", type(body.getArgument(n)), n);
           },
           " "));
  line("{0} {1}in;", tileType(source, state), stem);
  line("{0} {1}out;", tileType(result, state), stem);
  line("TW_EACH({0}) {1}in(i, j) = {{{2}};", type(source), stem,
       joined([&](size_t n) { return element(op.getSources()[n]); }));
  line("tw::{4}<{0}>({1}out, {1}in, {2}{{{3}}, []({2} a, {2} b) {{",
       op.getAxis(), stem, state,
       joined([&](size_t n) { return constant(op.getIdentity(n)); }), callee);
  for (auto [n, argument] : llvm::enumerate(body.getArguments()))
    line("  [[maybe_unused]] {0} {1} = {2}.s{3};", type(argument),
         name(argument), n < count ? "a" : "b", n % count);
  if (failed(writeBlock(body, {})))
    return failure();
  line("  return {0}{{{1}};", state,
       joined([&](size_t n) { return name(body.back().getOperand(n)); }));
  line("});");
  for (auto [n, each] : llvm::enumerate(op.getResults()))
    if (!each.use_empty())
      define(each, formatv("{0}out(i, j).s{1}", stem, n));
  return success();
}

LogicalResult KernelWriter::writeValueOp(Operation *op) {
  if (llvm::any_of(op->getResults(),
                   [](Value v) { return isTile(v) && !layoutOf(v); }))
    return op->emitOpError("needs a layout before it can be written as CUDA");
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return writeCombining(reduce, "reduce");
  if (auto scan = dyn_cast<ScanOp>(op))
    return writeCombining(scan, "scan");
  if (writeGlobalOp(op) || writeSharedOp(op) || writeRingOp(op) ||
      writeOrderingOp(op) || writeWholeTileOp(op))
    return success();
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value v) { return element(v); });
  std::optional<std::string> text =
      llvm::TypeSwitch<Operation *, std::optional<std::string>>(op)
          .Case([](BlockIdOp) { return "block.id"; })
          .Case([](NumBlocksOp) { return "block.count"; })
          .Case([](UndefOp) { return "{}"; })
          .Case([&](SplatOp) { return operands[0]; })
          .Case([&](ItemOp item) { return name(item.getSource()) + "(0, 0)"; })
          .Case([&](TransposeOp t) { return name(t.getSource()) + "(j, i)"; })
          .Case([&](IotaOp iota) {
            return type(iota) +
                   (iota.getAxis() ? "::Cols::iota(j)" : "::Rows::iota(i)");
          })
          .Case([&](BroadcastOp broadcast) {
            Value source = broadcast.getSource();
            return name(source) + broadcastIndex(source).str();
          })
          .Case([&](ExtractOp resize) {
            return name(resize.getSource()) + ".orZero(i, j)";
          })
          .Default([&](Operation *) { return expression(op, operands); });
  if (!text)
    return op->emitOpError("has no CUDA form");
  define(op->getResult(0), *text);
  return success();
}

FailureOr<KernelInfo> KernelWriter::write(StringRef symbol,
                                          raw_ostream &stream) {
  if (!threads)
    return function.emitError("needs layouts before it can be written as CUDA");
  std::string parameters = "tw::Block block";
  bool areAligned = Guarantees::of(function).alignedPointers;
  for (Value value : function.getArguments()) {
    parameters += ", " + type(value) + " " + name(value);
    // The narrow forms of its accesses then fold away, and take no registers.
    if (areAligned && isa<PtrType>(value.getType()))
      line("  __builtin_assume(tw::u64({0}) % {1} == 0);", name(value),
           hw::kVectorBytes);
  }
  if (info.span > 1) {
    line("  block = {{block.id / {0}, block.count / {0}};", info.span);
    function.walk([&](Operation *op) {
      if (!isa<WriteSharedOp, BarrierOp>(op))
        return WalkResult::advance();
      firstToMeet = function.front().findAncestorOpInBlock(*op);
      line("  tw::announceStart();");
      return WalkResult::interrupt();
    });
  }
  if (failed(writeBlock(function.front(), {})))
    return failure();
  for (size_t number = 0; number < info.maps.size(); ++number)
    parameters += formatv(", const tw::TensorMap &map{0}", number);
  stream << formatv("\nstatic TW_FN void {0}({1}) {{\n", symbol, parameters);
  if (info.sharedBytes)
    stream << "  extern __shared__ __align__(1024) tw::u8 shared[];\n";
  stream << aliasText << body << "}\n";
  return info;
}

} // namespace tilewright::cuda
