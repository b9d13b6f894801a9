//===- Regions.cpp - What launches read and write -------------------------===//

#include "Regions.h"
#include "tilewright/Dialect/Tile/Accesses.h"
#include "tilewright/Support/Values.h"

namespace tilewright::fusion {
namespace {

using namespace tile;

constexpr int kDepth = 6;

bool isBounded(IndexRange range) {
  constexpr int64_t kFar = int64_t(1) << 48;
  return -kFar < range.low && range.high < kFar;
}

IndexRange times(IndexRange a, IndexRange b) {
  if (!isBounded(a) || !isBounded(b))
    return {};
  IndexRange first = a * b.low, last = a * b.high;
  return {std::min(first.low, last.low), std::max(first.high, last.high)};
}

IndexRange rangeOf(LaunchOp launch, const Polynomial &form, int depth,
                   int64_t modulus = 0);

IndexRange rangeOfFactor(LaunchOp launch, Value value, int depth) {
  auto of = [&](Value other) {
    return rangeOf(launch, Polynomial::of(other), depth - 1);
  };
  auto blocks = static_cast<int64_t>(launch.getBlocks());
  Operation *op = value.getDefiningOp();
  if (scf::ForOp loop = scf::getForInductionVarOwner(value)) {
    IndexRange first = of(loop.getLowerBound()), end = of(loop.getUpperBound());
    int64_t step = std::max<int64_t>(constantOf(loop.getStep()).value_or(1), 1);
    int64_t last = std::max(end.high - 1, first.low);
    return {first.low, first.low == first.high && isBounded({first.low, last})
                           ? last - (last - first.low) % step
                           : last};
  }
  if (!op) {
    auto parameter = cast<BlockArgument>(value);
    auto scalar = isa<func::FuncOp>(parameter.getOwner()->getParentOp())
                      ? launch.getOperand(parameter.getArgNumber())
                            .getDefiningOp<ScalarOp>()
                      : nullptr;
    std::optional<int64_t> given =
        scalar ? constantOf(scalar.getValueAttr()) : std::nullopt;
    return given && isBounded({*given, *given}) ? IndexRange{*given, *given}
                                                : IndexRange();
  }
  if (isa<BlockIdOp, NumBlocksOp>(op))
    return isa<BlockIdOp>(op) ? IndexRange{0, blocks - 1}
                              : IndexRange{blocks, blocks};
  using namespace arith;
  if (!isa<MinSIOp, MaxSIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp>(op))
    return {};
  IndexRange a = of(op->getOperand(0)), b = of(op->getOperand(1));
  if (isa<MinSIOp>(op))
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (isa<MaxSIOp>(op))
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (a.low < 0 || b.low < 1 || !isBounded(a) || !isBounded(b))
    return {};
  return isa<RemSIOp, RemUIOp>(op) ? IndexRange{0, std::min(a.high, b.high - 1)}
                                   : IndexRange{a.low / b.high, a.high / b.low};
}

/// With a `modulus`, terms that are multiples of it are left out.
IndexRange rangeOf(LaunchOp launch, const Polynomial &form, int depth,
                   int64_t modulus) {
  if (depth == 0)
    return {};
  IndexRange total = {0, 0};
  for (const Polynomial::Term &term : form.terms()) {
    IndexRange fixed = {term.coefficient, term.coefficient}, varying = {1, 1};
    for (Value factor : term.factors) {
      IndexRange range = rangeOfFactor(launch, factor, depth);
      IndexRange &product = range.low == range.high ? fixed : varying;
      product = times(product, range);
    }
    if (!modulus || !isBounded(fixed) || fixed.low % modulus)
      total = total + times(fixed, varying);
  }
  return total;
}

/// Narrows a region from the whole of its buffer to what a window can reach.
void narrow(MemoryRegion &region, LaunchOp launch, WindowAccess access) {
  int64_t size = elementBytes(access.tile()), start = region.bytes.begin;
  Polynomial offset = Polynomial::of(access.offset().get());
  std::array<IndexRange, 2> strides, reach;
  for (unsigned axis : {0, 1}) {
    strides[axis] = rangeIn(launch, access.stride(axis));
    int64_t count = std::clamp<int64_t>(
        rangeIn(launch, access.valid(axis).get()).high, 1, access.extent(axis));
    reach[axis] =
        count == 1 ? IndexRange{0, 0} : times(strides[axis], {0, count - 1});
  }
  if (IndexRange all = rangeOf(launch, offset, kDepth) + reach[0] + reach[1];
      isBounded(all))
    region.bytes = {std::max(start, start + all.low * size),
                    std::min(region.bytes.end, start + (all.high + 1) * size)};
  int64_t stride = strides[0].low;
  if (stride < 1 || stride != strides[0].high || !isBounded(strides[0]))
    return;
  if (IndexRange row = rangeOf(launch, offset, kDepth, stride) + reach[1];
      isBounded(row)) {
    region.pitch = stride * size;
    region.columns = {start + row.low * size, start + (row.high + 1) * size};
  }
}

} // namespace

SmallVector<Operation *> stepsOf(ProgramOp program) {
  SmallVector<Operation *> steps;
  for (Operation &op : *program.getBody())
    if (isa<LaunchOp, GridOp>(op))
      steps.push_back(&op);
  return steps;
}

SmallVector<LaunchOp> launchesOf(Operation *step) {
  SmallVector<LaunchOp> launches;
  step->walk([&](LaunchOp launch) { launches.push_back(launch); });
  return launches;
}

StringRef nameOf(func::FuncOp kernel) {
  auto name = kernel->getAttrOfType<StringAttr>(kNameAttrName);
  return name ? name.getValue() : kernel.getName();
}

bool startTogether(BufferOp a, BufferOp b) {
  return a && b && a.getType() == b.getType() &&
         a.getAllocation() == b.getAllocation() &&
         a.getOffset() == b.getOffset();
}

IndexRange rangeIn(LaunchOp launch, Value value) {
  return rangeOf(launch, Polynomial::of(value), kDepth);
}

bool MemoryRegion::overlaps(const MemoryRegion &other) const {
  if (BufferOp(buffer).getAllocation() !=
          BufferOp(other.buffer).getAllocation() ||
      bytes.begin >= other.bytes.end || other.bytes.begin >= bytes.end)
    return false;
  if (!pitch || pitch != other.pitch)
    return true;
  int64_t gap = llvm::mod(other.columns.begin - columns.begin, pitch);
  return gap < columns.end - columns.begin ||
         gap + other.columns.end - other.columns.begin > pitch;
}

ArrayRef<MemoryRegion> Regions::of(Operation *step) {
  auto [entry, isNew] = known.try_emplace(step);
  for (LaunchOp launch : isNew ? launchesOf(step) : SmallVector<LaunchOp>())
    for (auto [parameter, argument] :
         llvm::zip(kernelOf(launch).getArguments(), launch.getArguments())) {
      auto buffer = argument.getDefiningOp<BufferOp>();
      if (!buffer)
        continue;
      auto start = static_cast<int64_t>(buffer.getOffset());
      for (Operation *user : parameter.getUsers()) {
        MemoryRegion region = {
            buffer,
            writesGlobal(user),
            {start, start + static_cast<int64_t>(buffer.getBytes())}};
        if (isa<LoadOp, StoreOp>(user))
          narrow(region, launch, {user});
        entry->second.push_back(region);
      }
    }
  return entry->second;
}

bool Regions::anyPair(
    Operation *a, Operation *b,
    function_ref<bool(const MemoryRegion &, const MemoryRegion &)> test) {
  // A vector's elements stay where they are as the map grows.
  ArrayRef<MemoryRegion> first = of(a), second = of(b);
  return llvm::any_of(first, [&](const MemoryRegion &x) {
    return llvm::any_of(second,
                        [&](const MemoryRegion &y) { return test(x, y); });
  });
}

bool Regions::mustBeOrdered(Operation *a, Operation *b) {
  return anyPair(a, b, [](const MemoryRegion &x, const MemoryRegion &y) {
    return x.conflictsWith(y);
  });
}

void Regions::removeUnusedKernels() {
  auto module = cast<ModuleOp>(symbols.getOp());
  DenseSet<Operation *> used;
  for (ProgramOp program : module.getOps<ProgramOp>())
    for (LaunchOp launch : launchesOf(program))
      used.insert(kernelOf(launch));
  for (auto kernel : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!used.contains(kernel))
      symbols.erase(kernel);
}

} // namespace tilewright::fusion
