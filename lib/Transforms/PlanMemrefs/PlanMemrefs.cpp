//===- PlanMemrefs.cpp - Packs memref.allocs into arenas ------------------===//

#include "../PlanMemory/FunctionPlan.h"
#include "Threads.h"
#include "Uses.h"
#include "tilewright/Transforms/MemrefPasses.h"
#include "tilewright/Transforms/PlanPage.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace tilewright {
#define GEN_PASS_DEF_PLANMEMREFS
#include "tilewright/Transforms/MemrefPasses.h.inc"

namespace {

/// Every memory space is planned under this name, one at a time.
constexpr hw::Space kSpace = hw::Space::Shared;
/// What `malloc` and the widest accesses of a GPU expect.
constexpr int64_t kLeastAlignment = 16;

struct Space {
  std::string name;
  int64_t capacity = packing::kMaxBytes, reserved = 0;

  bool isWorkgroup() const { return name == "workgroup"; }
};

/// Empty for a space that the options cannot name.
std::string nameOf(Attribute space) {
  if (auto number = dyn_cast_or_null<IntegerAttr>(space))
    return std::to_string(number.getValue().getLimitedValue());
  if (auto gpuSpace = dyn_cast_or_null<gpu::AddressSpaceAttr>(space))
    return stringifyAddressSpace(gpuSpace.getValue()).str();
  return space ? "" : "default";
}

/// Nothing unless the size is known.
std::optional<Allocation> allocationOf(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  Type element = type.getElementType();
  if (!type.hasStaticShape() || !type.getLayout().isIdentity() ||
      !(element.isIntOrIndexOrFloat() || isa<VectorType, ComplexType>(element)))
    return std::nullopt;
  llvm::TypeSize bytes = DataLayout::closest(alloc).getTypeSize(element);
  auto stride =
      static_cast<int64_t>(llvm::PowerOf2Ceil(bytes.getKnownMinValue()));
  std::optional<int64_t> size = stride;
  for (int64_t extent : type.getShape())
    size = size ? llvm::checkedMul(*size, extent) : std::nullopt;
  int64_t alignment = std::max<int64_t>(
      {kLeastAlignment, stride,
       static_cast<int64_t>(alloc.getAlignment().value_or(1))});
  if (bytes.isScalable() || !size || *size == 0 ||
      std::max(*size, alignment) > packing::kMaxBytes)
    return std::nullopt;
  return Allocation{Allocation::Tile, kSpace, *size, alignment, {}};
}

/// The allocations of one memory space in one scope.
class Arena {
public:
  Arena(Region &scope, const Space &space, ArrayRef<memref::AllocOp> allocs)
      : scope(scope), space(space), uniformity(scope) {
    OpBuilder detached(scope.getContext());
    // The bytes that are not the arena's come first, and count as reserves.
    SmallVector<std::pair<Operation *, int64_t>> others;
    if (space.reserved > 0) {
      reserve = UnrealizedConversionCastOp::create(detached, scope.getLoc(),
                                                   detached.getIndexType(),
                                                   ValueRange())
                    .getOperation();
      reserve.get()->setAttr("name", detached.getStringAttr("reserve"));
      others.emplace_back(reserve.get(), space.reserved);
    }
    for (memref::AllocOp alloc : allocs) {
      std::optional<Allocation> allocation = allocationOf(alloc);
      if (!allocation)
        continue;
      if (std::optional<MemrefUses> uses = findUses(alloc))
        addBuffer(alloc, *allocation, *uses);
      else
        others.emplace_back(alloc, allocation->size);
    }
    for (auto [op, size] : others) {
      int64_t padded = llvm::alignTo(size, alignment);
      buffers.push_back({op,
                         {Allocation::Reserve, kSpace, padded, 1,
                          detached.getIndexAttr(start)},
                         static_cast<unsigned>(buffers.size()),
                         static_cast<unsigned>(kSpace),
                         start});
      start += padded;
    }
  }

  LogicalResult plan(int64_t budget, PlanReport &report) {
    if (numbers.empty())
      return success();
    hw::Target target = hw::getTarget(hw::Arch::SM90);
    target.memories[static_cast<unsigned>(kSpace)].capacity = space.capacity;
    auto describe = [&](Operation *op) { return stepOf(op); };
    FunctionPlan plan(MemoryTrace(scope, buffers, describe), target);
    plan.models[0].name = llvm::isDigit(space.name[0])
                              ? "memory space " + space.name
                              : space.name;
    plan.place(planning::Goal::Size, budget);
    if (auto function = scope.getParentOfType<FunctionOpInterface>())
      report.functions.push_back(plan.report(function));
    if (failed(plan.check(budget)))
      return failure();
    if (space.isWorkgroup())
      addBarriers(plan.trace, plan.addresses());
    rewrite(plan.addresses(), plan.plans[0].peak);
    return success();
  }

private:
  void addBuffer(memref::AllocOp alloc, const Allocation &allocation,
                 const MemrefUses &uses) {
    unsigned index = numbers[alloc] = buffers.size();
    buffers.push_back({.op = alloc,
                       .allocation = allocation,
                       .owner = index,
                       .storage = hw::kNumSpaces + index,
                       .scoped = true});
    alignment = std::max(alignment, allocation.alignment);
    llvm::append_range(deallocs, uses.deallocs);
    ByteSet all(0, allocation.size);
    Window window = {
        0, Geometry::rowMajor(1, allocation.size, 1, allocation.size), false};
    for (MemrefUses::Use use : uses.accesses) {
      Operation *op = use.operand->getOwner(), *step = stepAround(op);
      touches[step].push_back(
          {{use.operand, use.writes ? Access::Write : Access::Read, {}},
           {index, window},
           0,
           all,
           use.overwrites && step == op ? all : ByteSet(),
           false});
    }
  }

  /// Whether the trace follows the paths through an op's regions.
  bool isEntered(Operation *op) {
    return isSequential(op) &&
           (!space.isWorkgroup() || uniformity.isUniform(op));
  }

  /// All that is inside an op that is not entered happens at once.
  Operation *stepAround(Operation *op) {
    Operation *step = op;
    while ((op = op->getParentOp()) != scope.getParentOp())
      if (!isEntered(op))
        step = op;
    return step;
  }

  std::optional<Step> stepOf(Operation *op) {
    Step step;
    step.touches = touches.lookup(op);
    std::ranges::stable_partition(step.touches, &Touch::reads);
    if (auto *found = numbers.find(op); found != numbers.end())
      step.defines = found->second;
    bool matters =
        op->getNumRegions() > 0
            ? !isEntered(op)
            : step.defines || !step.touches.empty() || isWorkgroupBarrier(op);
    return matters ? std::optional(std::move(step)) : std::nullopt;
  }

  void rewrite(ArrayRef<int64_t> addresses, int64_t peak) {
    Block &block = scope.front();
    auto first = cast<memref::AllocOp>(numbers.front().first);
    OpBuilder builder(block.findAncestorOpInBlock(*first));
    Location loc = first.getLoc();
    Value arena = memref::AllocOp::create(
        builder, loc,
        MemRefType::get({peak - start}, builder.getI8Type(), AffineMap(),
                        first.getType().getMemorySpace()),
        builder.getI64IntegerAttr(alignment));
    Operation *last = arena.getDefiningOp();
    auto outlast = [&](Operation *op) {
      if (op = block.findAncestorOpInBlock(*op); last->isBeforeInBlock(op))
        last = op;
    };
    llvm::for_each(deallocs, outlast);
    llvm::for_each(numbers.keys(), outlast);
    llvm::for_each(touches.keys(), outlast);
    builder.setInsertionPointAfter(last);
    if (!deallocs.empty())
      memref::DeallocOp::create(builder, loc, arena);
    for (Operation *dealloc : deallocs)
      dealloc->erase();

    for (auto [alloc, index] : numbers) {
      builder.setInsertionPoint(alloc);
      Value offset = arith::ConstantIndexOp::create(builder, alloc->getLoc(),
                                                    addresses[index] - start);
      alloc->replaceAllUsesWith(memref::ViewOp::create(
          builder, alloc->getLoc(), alloc->getResult(0).getType(), arena,
          offset, ValueRange()));
      alloc->erase();
    }
  }

  Region &scope;
  const Space &space;
  Uniformity uniformity;
  OwningOpRef<Operation *> reserve;
  std::vector<TraceBuffer> buffers;
  /// The allocations that are planned.
  llvm::MapVector<Operation *, unsigned> numbers;
  DenseMap<Operation *, SmallVector<Touch, 0>> touches;
  SmallVector<Operation *> deallocs;
  /// Where the arena starts among the planned addresses.
  int64_t start = 0;
  int64_t alignment = kLeastAlignment;
};

struct PlanMemrefsPass : impl::PlanMemrefsBase<PlanMemrefsPass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<Space> chosen;
    if (failed(readOptions(chosen)))
      return signalPassFailure();
    llvm::MapVector<std::pair<Region *, const Space *>,
                    SmallVector<memref::AllocOp>>
        groups;
    getOperation().walk([&](memref::AllocOp alloc) {
      const Space *space =
          find(chosen, nameOf(alloc.getType().getMemorySpace()));
      Region &scope = scopeOf(alloc);
      if (space && scope.hasOneBlock() &&
          (!space->isWorkgroup() || isWorkgroupScope(scope)))
        groups[{&scope, space}].push_back(alloc);
    });

    PlanReport report;
    for (const auto &[key, allocs] : groups)
      if (failed(Arena(*key.first, *key.second, allocs).plan(budget, report)))
        signalPassFailure();
    if (reportPath.empty())
      return;
    if (llvm::Error fault = writeReport(report, reportPath)) {
      error() << toString(std::move(fault));
      signalPassFailure();
    }
  }

  InFlightDiagnostic error() {
    return emitError(UnknownLoc::get(&getContext()));
  }

  static Space *find(MutableArrayRef<Space> chosen, StringRef name) {
    Space *found = llvm::find_if(chosen, [&](const Space &space) {
      return space.name == (name == "0" ? "default" : name);
    });
    return found == chosen.end() ? nullptr : found;
  }

  LogicalResult readOptions(SmallVectorImpl<Space> &chosen) {
    for (StringRef name : spaces) {
      uint64_t number = 0;
      if (!name.getAsInteger(10, number))
        chosen.push_back({number ? std::to_string(number) : "default"});
      else if (name == "default" || gpu::symbolizeAddressSpace(name))
        chosen.push_back({name.str()});
      else
        return error() << "unknown memory space '" << name
                       << "'; expected workgroup, private, global, default or "
                          "a number";
    }
    if (chosen.empty())
      chosen.push_back({"workgroup"});
    for (auto [entries, field] : {std::pair(&capacities, &Space::capacity),
                                  std::pair(&reserves, &Space::reserved)})
      for (StringRef entry : *entries) {
        auto [name, number] = entry.split('=');
        Space *space = find(chosen, name);
        if (!space || number.getAsInteger(10, space->*field) ||
            space->*field < 0 || space->*field > packing::kMaxBytes)
          return error()
                 << "bad size '" << entry
                 << "': expected SPACE=BYTES, for a space that is planned";
      }
    if (!isReportPath(reportPath))
      return error() << "report must end in .json or .html, or name a folder";
    return success();
  }
};

} // namespace
} // namespace tilewright
