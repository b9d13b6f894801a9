//===- KernelWriter.cpp - Writes one kernel -------------------------------===//
//
// Each op becomes a statement over the prelude's templates, in which a tile is
// an array of registers. nvcc unrolls the loops and joins the chains.
//
//===----------------------------------------------------------------------===//

#include "KernelWriter.h"
#include "Expressions.h"
#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Support/Names.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::cuda {
namespace {

using namespace tile;
using llvm::formatv;

std::string spreadType(int64_t extent, const Spread &s) {
  return formatv("tw::Spread<{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}>",
                 extent, s.count, s.run, s.step, s.lanes.shift, s.lanes.bits,
                 s.lanes.stride, s.warps.shift, s.warps.bits, s.warps.stride);
}

std::string axisType(const Axis &axis) {
  return formatv("tw::Axis<{0}, {1}, {2}, {3}>", axis.extent, axis.box,
                 axis.outerStride, axis.innerStride);
}

/// How many elements one access to shared memory can move, from column `first`.
int64_t sharedWidth(Value tile, ViewAttr view, std::optional<int64_t> first) {
  Geometry geometry = view.getGeometry();
  int64_t bytes = geometry.elementBytes;
  if (!first || geometry.cols.box != 1 || geometry.rows.box != 1 ||
      geometry.cols.outerStride != bytes)
    return 1;
  int64_t width =
      std::min(layoutOf(tile).getCols().run, hw::kVectorBytes / bytes);
  while ((view.getOffset() | geometry.rows.outerStride) % (width * bytes) ||
         (*first | geometry.cols.extent | typeOf(tile).getDimSize(1)) % width)
    width /= 2;
  return width;
}

/// A combiner's identity, and a lambda that applies it.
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

class KernelWriter {
public:
  explicit KernelWriter(int64_t threads) : threads(threads) {}

  LogicalResult write(func::FuncOp function, KernelInfo &info,
                      raw_ostream &stream);

private:
  template <typename... Args>
  void line(const char *format, Args &&...args) {
    llvm::raw_string_ostream(body).indent(2 * depth)
        << formatv(false, format, std::forward<Args>(args)...) << '\n';
  }
  const std::string &name(Value value) {
    auto [entry, isNew] = names.try_emplace(value);
    if (isNew)
      entry->second =
          std::make_unique<std::string>(nameFor(value, names.size() - 1));
    return *entry->second;
  }
  std::string alias(StringRef prefix, const std::string &definition);
  std::string type(Value value);
  std::string view(ViewAttr attribute);
  std::string list(ValueRange values);
  std::string window(Operation *op);
  std::string element(Value value) {
    return isTile(value) ? name(value) + "(i, j)" : name(value);
  }

  void declare(ValueRange values, ValueRange initial = {});
  void assign(ValueRange to, ValueRange from);
  /// Defines each element of `result` by an expression over (i, j).
  void define(Value result, const std::string &text);
  LogicalResult writeBlock(Block &block, ValueRange yieldTo);
  LogicalResult writeControlFlow(Operation *op);
  LogicalResult writeValueOp(Operation *op);
  bool writeMemoryOp(Operation *op);
  void writeReduce(ReduceOp op);

  int64_t threads, sharedBytes = 0;
  unsigned depth = 1;
  std::string body, aliasText;
  DenseMap<Value, std::unique_ptr<std::string>> names;
  llvm::StringMap<std::string> aliases;
};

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
  RankedTensorType tensor = typeOf(value);
  return alias(
      "Tile",
      formatv("tw::Tile<{0}, {1}, {2}>", typeName(tensor.getElementType()),
              spreadType(tensor.getDimSize(0), layoutOf(value).getRows()),
              spreadType(tensor.getDimSize(1), layoutOf(value).getCols())));
}

std::string KernelWriter::view(ViewAttr attribute) {
  Geometry geometry = attribute.getGeometry();
  return alias("View",
               formatv("tw::View<{0}, {1}, {2}, {3}>", attribute.getOffset(),
                       axisType(geometry.rows), axisType(geometry.cols),
                       attribute.getSwizzled()));
}

/// Each name, after a comma.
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
  for (Operation &op : block.without_terminator())
    if (failed(op.getNumRegions() ? writeControlFlow(&op) : writeValueOp(&op)))
      return failure();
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
  } else {
    return op->emitOpError("has no CUDA form");
  }
  return success();
}

void KernelWriter::writeReduce(ReduceOp op) {
  auto [identity, function] =
      combination(op.getCombiner(), op.getType().getElementType());
  line("{0} {1};", type(op), name(op));
  line("tw::reduce<{0}>({1}, {2}, {3}, {4});", op.getAxis(), name(op),
       name(op.getSource()), identity, function);
}

bool KernelWriter::writeMemoryOp(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](LoadOp load) {
        line("{0} {1};", type(load), name(load));
        line("tw::load({0}, {1});", name(load), window(op));
      })
      .Case([&](StoreOp store) {
        line("tw::{0}({1}, {2});",
             store.getAccumulate() ? "accumulate" : "store",
             name(store.getValue()), window(op));
      })
      .Case([&](LoadEachOp load) {
        line("{0} {1};", type(load), name(load));
        line("tw::loadEach({0}{1});", name(load), list(op->getOperands()));
      })
      .Case([&](StoreEachOp store) {
        std::string function;
        if (std::optional<Combiner> combiner = store.getCombiner())
          function =
              ", " + combination(*combiner,
                                 store.getValue().getType().getElementType())
                         .second;
        line("tw::storeEach({0}{1}{2});", name(store.getBase()),
             list(op->getOperands().drop_front()), function);
      })
      .Case([&](MaxSharedOp max) {
        line("tw::maxShared<{0}>({1}{2});", view(max.getView()),
             name(max.getBuffer()), list(op->getOperands().drop_front()));
      })
      .Case([&](LoadScalarOp load) {
        define(load, formatv("{0}[{1}]", name(load.getBase()),
                             name(load.getOffset())));
      })
      .Case([&](AllocSharedOp alloc) {
        int64_t offset = static_cast<int64_t>(alloc.getOffset().value_or(0));
        sharedBytes =
            std::max(sharedBytes, offset + alloc.getType().getBytes());
        define(alloc, formatv("shared + {0}", offset));
      })
      .Case([&](SlotOp slot) {
        define(slot, formatv("{0} + int({1}) * {2}", name(slot.getRing()),
                             name(slot.getIndex()), slot.getType().getBytes()));
      })
      .Case([&](WriteSharedOp write) {
        std::optional<int64_t> first;
        if (write.getRect().empty())
          first = 0;
        line("tw::writeShared<{0}, {1}>({2}, {3}{4});", view(write.getView()),
             sharedWidth(write.getValue(), write.getView(), first),
             name(write.getBuffer()), name(write.getValue()),
             list(write.getRect()));
      })
      .Case([&](ReadSharedOp read) {
        ValueRange origin = read.getOrigin();
        line("{0} {1};", type(read), name(read));
        line("tw::readShared<{0}, {1}>({2}, {3}{4});", view(read.getView()),
             sharedWidth(read, read.getView(),
                         origin.empty() ? 0 : constantOf(origin[1])),
             name(read), name(read.getBuffer()), list(origin));
      })
      .Case([&](CopyAsyncOp copy) {
        line("if ({0}) tw::copyAsync<{1}, {2}>({3}, {4});",
             name(copy.getEnabled()), view(copy.getView()), threads,
             name(copy.getBuffer()), window(op));
      })
      .Case([&](CommitOp) { line("tw::commitCopies();"); })
      .Case([&](WaitOp wait) {
        line("tw::waitForCopies<{0}>();", wait.getPending());
      })
      .Case([&](BarrierOp) { line("__syncthreads();"); })
      .Case([&](MmaOp mma) {
        declare(op->getResults(), mma.getAddend());
        line("tw::mma<{0}, {1}, {2}>({3}, {4}, {5});",
             typeName(mma.getFactorType()), view(mma.getLhsView()),
             view(mma.getRhsView().transposed()), name(mma), name(mma.getLhs()),
             name(mma.getRhs()));
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

LogicalResult KernelWriter::writeValueOp(Operation *op) {
  if (llvm::any_of(op->getResults(),
                   [](Value v) { return isTile(v) && !layoutOf(v); }))
    return op->emitOpError("needs a layout before it can be written as CUDA");
  if (writeMemoryOp(op))
    return success();
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    writeReduce(reduce);
    return success();
  }
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value v) { return element(v); });
  std::optional<std::string> text =
      llvm::TypeSwitch<Operation *, std::optional<std::string>>(op)
          .Case([](BlockIdOp) { return "blockIdx.x"; })
          .Case([](NumBlocksOp) { return "gridDim.x"; })
          .Case([](UndefOp) { return "{}"; })
          .Case([&](SplatOp) { return operands[0]; })
          .Case([&](ItemOp item) { return name(item.getSource()) + "(0, 0)"; })
          .Case([&](TransposeOp t) { return name(t.getSource()) + "(j, i)"; })
          .Case([&](IotaOp iota) {
            return type(iota) +
                   (iota.getAxis() ? "::Cols::at(j)" : "::Rows::at(i)");
          })
          .Case([&](BroadcastOp broadcast) {
            RankedTensorType source = broadcast.getSource().getType();
            return formatv("{0}({1}, {2})", name(broadcast.getSource()),
                           source.getDimSize(0) == 1 ? "0" : "i",
                           source.getDimSize(1) == 1 ? "0" : "j")
                .str();
          })
          .Case([&](MaskOp mask) {
            return formatv("{0}::isInside(i, j, {1}, {2}) ? {3} : {4}",
                           type(mask), operands[1], operands[2], operands[0],
                           operands[3])
                .str();
          })
          .Default([&](Operation *) { return expression(op, operands); });
  if (!text)
    return op->emitOpError("has no CUDA form");
  define(op->getResult(0), *text);
  return success();
}

LogicalResult KernelWriter::write(func::FuncOp function, KernelInfo &info,
                                  raw_ostream &stream) {
  auto parameters =
      llvm::map_to_vector(function.getArguments(), [&](Value value) {
        return type(value) + " " + name(value);
      });
  depth = 0;
  if (failed(writeBlock(function.front(), {})))
    return failure();
  info = {identifier(function.getName()) + "_kernel", threads, sharedBytes};
  if (auto parts = function->getAttrOfType<IntegerAttr>(kPartsAttrName))
    info.parts = parts.getInt();
  stream << formatv(
      "extern \"C\" __global__ void __launch_bounds__({0}, 1)\n{1}({2}) {{\n",
      threads, info.symbol, llvm::join(parameters, ", "));
  if (sharedBytes)
    stream << "  extern __shared__ __align__(128) tw::u8 shared[];\n";
  stream << aliasText << body << "}\n";
  return success();
}

} // namespace

std::string nameFor(Value value, size_t number) {
  // A leading underscore or capital could collide with the toolkit's macros.
  std::string stem = identifier(sourceName(value).ltrim('_').lower());
  return formatv("{0}_{1}", stem[0] == '_' ? "v" : stem, number);
}

FailureOr<KernelInfo> writeKernel(func::FuncOp function, raw_ostream &stream) {
  auto threads = function->getAttrOfType<IntegerAttr>(kThreadsAttrName);
  if (!threads)
    return function.emitError("needs layouts before it can be written as CUDA");
  KernelInfo info;
  if (failed(KernelWriter(threads.getInt()).write(function, info, stream)))
    return failure();
  return info;
}

} // namespace tilewright::cuda
