//===- Description.cpp - What it takes to run a program -------------------===//

#include "tilewright/Runtime/Description.h"
#include "tilewright/Executor/Elements.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace tilewright::runtime {
namespace {

using namespace tile;

class Reader {
public:
  explicit Reader(Description &description)
      : out(description), symbols(out.program->getParentOp()) {}

  void run();

private:
  Size intern(Formula formula) {
    auto [entry, isNew] = known.try_emplace(formula, out.formulas.size());
    if (isNew)
      out.formulas.push_back(formula);
    return entry->second;
  }
  Size constant(int64_t value) { return intern({Formula::Constant, value}); }
  Size apply(Formula::Kind kind, Size a, Size b);
  Size read(AffineExpr expression);

  Slot slotOf(Value value);
  SmallVector<Slot> slotsOf(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value v) { return slotOf(v); });
  }
  /// `layout` gives the sizes, the strides and the offset.
  void layOut(Value pointer, AffineMap layout);
  void readArguments();
  void readTemporary(BufferOp buffer);
  void readGrid(Operation *step);
  void readStep(Operation *op);
  void findDeadSlots();

  Description &out;
  SymbolTable symbols;
  std::map<Formula, Size> known;
  /// What each symbol of an affine map stands for.
  SmallVector<Size> sizes;
  DenseMap<Value, Slot> slots;
  /// Those that no step has needed yet.
  llvm::MapVector<std::tuple<StringRef, unsigned, uint64_t>, Workspace>
      workspaces;
  /// Of each temporary: its workspace, and where its allocation ends.
  DenseMap<Slot, Slot> homes;
  DenseMap<int64_t, Size> ends;
};

Size Reader::apply(Formula::Kind kind, Size a, Size b) {
  Formula formula = {kind, a, b}, left = out.formulas[a],
          right = out.formulas[b];
  if (left.kind == Formula::Constant && right.kind == Formula::Constant)
    return constant(formula.apply(left.a, right.a));
  if (kind != Formula::Add && kind != Formula::Mul)
    return intern(formula);
  Formula neutral = {Formula::Constant, kind == Formula::Mul};
  return left == neutral ? b : right == neutral ? a : intern(formula);
}

Size Reader::read(AffineExpr expression) {
  if (auto number = dyn_cast<AffineConstantExpr>(expression))
    return constant(number.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return sizes[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  AffineExpr a = binary.getLHS(), b = binary.getRHS();
  AffineExprKind kind = expression.getKind();
  if (kind == AffineExprKind::CeilDiv)
    a = a + b - 1;
  Size left = read(a), right = read(b);
  if (kind == AffineExprKind::Add || kind == AffineExprKind::Mul)
    return apply(kind == AffineExprKind::Add ? Formula::Add : Formula::Mul,
                 left, right);
  Size quotient = apply(Formula::FloorDiv, left, right);
  if (kind != AffineExprKind::Mod)
    return quotient;
  return apply(Formula::Add, left, apply(Formula::Mul, quotient, read(-b)));
}

Slot Reader::slotOf(Value value) {
  auto [entry, isNew] = slots.try_emplace(value, out.slots.size());
  if (isNew)
    out.slots.push_back({value});
  return entry->second;
}

void Reader::layOut(Value pointer, AffineMap layout) {
  SlotInfo &slot = out.slots[slotOf(pointer)];
  ArrayRef<AffineExpr> all = layout.getResults();
  size_t rank = all.size() / 2;
  AffineExpr end = all.back() + 1;
  // An empty tensor has no bytes, whatever its strides are.
  Type element = cast<PtrType>(pointer.getType()).getElementType();
  Size width = constant(exec::Element(element).bytes()),
       isOccupied = constant(1);
  for (auto [size, stride] :
       llvm::zip(all.take_front(rank), all.slice(rank, rank))) {
    slot.sizes.push_back(read(size));
    slot.strides.push_back(read(stride));
    end = end + (size - 1) * stride;
    isOccupied = apply(Formula::Min, isOccupied, slot.sizes.back());
  }
  slot.skipped = apply(Formula::Mul, read(all.back()), width);
  Size bytes = apply(Formula::Mul, read(end), width);
  slot.bytes = apply(Formula::Mul, bytes, isOccupied);
}

void Reader::readArguments() {
  auto take = [&](Value value, Slot id) {
    out.slots.resize(std::max<size_t>(out.slots.size(), id + 1));
    out.slots[id].value = value;
    slots[value] = id;
  };
  for (ScalarOp scalar : out.program.getOps<ScalarOp>()) {
    take(scalar, scalar.getId());
    if (scalar.getSize())
      sizes.push_back(
          intern({Formula::Argument, static_cast<int64_t>(scalar.getId())}));
  }
  for (BufferOp buffer : out.program.getOps<BufferOp>())
    if (!buffer.getTemporary())
      take(buffer, buffer.getId());
  out.numArguments = out.slots.size();
}

void Reader::readTemporary(BufferOp buffer) {
  Slot slot = slotOf(buffer);
  auto [entry, isNew] = workspaces.try_emplace(
      {buffer.getPlace(), buffer.getCounter(), buffer.getWorkspace()});
  Workspace &workspace = entry->second;
  if (isNew) {
    workspace = {static_cast<Slot>(out.slots.size()), buffer.getPlace(),
                 buffer.getCounter()};
    out.slots.emplace_back();
  }
  std::optional<ArrayRef<int64_t>> above = buffer.getAbove();
  Size offset = constant(above ? 0 : static_cast<int64_t>(buffer.getOffset()));
  if (above && !above->empty()) {
    for (int64_t allocation : *above)
      offset = apply(Formula::Max, offset, ends.lookup(allocation));
    Size unit = constant(ProgramOp::kAlignment);
    offset = apply(Formula::Add, offset, constant(ProgramOp::kAlignment - 1));
    offset = apply(Formula::Mul, apply(Formula::FloorDiv, offset, unit), unit);
  }
  Size end = apply(Formula::Add, offset, out.slots[slot].bytes);
  ends[static_cast<int64_t>(buffer.getAllocation())] = end;
  Size &total = out.slots[workspace.slot].bytes;
  total = apply(Formula::Max, total, end);
  workspace.temporaries.emplace_back(slot, offset);
  homes[slot] = workspace.slot;
}

void Reader::readGrid(Operation *step) {
  SmallVector<LaunchOp> launches = launchesOf(step);
  Grid grid = {{}, launches[0].getPlace(), afterOf(step), 1};
  for (LaunchOp launch : launches) {
    std::optional<AffineMap> count = launch.getCount();
    Operation *kernel = symbols.lookup(launch.getKernelAttr().getAttr());
    auto code = dyn_cast<CodeOp>(kernel);
    grid.choices = std::max<int64_t>(
        grid.choices, code ? code.getChoices() : Config::of(kernel).choices);
    grid.parts.push_back(
        {kernel, labelOf(launch),
         count ? read(count->getResult(0))
               : constant(static_cast<int64_t>(launch.getBlocks())),
         slotsOf(launch.getArguments()), originOf(launch)});
    for (Slot slot : grid.parts.back().arguments) {
      out.slots[slot].isLaunched = true;
      // A workspace is allocated as late as can be.
      auto *home = llvm::find_if(workspaces, [&](const auto &entry) {
        return homes.contains(slot) && homes[slot] == entry.second.slot;
      });
      if (home != workspaces.end()) {
        out.steps.push_back({std::move(home->second)});
        workspaces.erase(home);
      }
    }
  }
  out.steps.push_back({std::move(grid)});
}

void Reader::readStep(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<LaunchOp, GridOp>([&](auto) { readGrid(op); })
      .Case([&](AllocOp alloc) {
        layOut(alloc, alloc.getLayout());
        Allocate step = {slotOf(alloc), alloc.getPlace(), {}};
        if (Value over = alloc.getOver())
          step.over = slotOf(over);
        out.steps.push_back({step});
      })
      .Case([&](CallOp call) {
        Callback callback = {call.getCallee(), slotsOf(call.getInputs()), {}};
        callback.results = slotsOf(call.getResults());
        for (auto [result, layout] :
             llvm::zip(call.getResults(), call.getLayouts()))
          if (auto map = dyn_cast<AffineMapAttr>(layout))
            layOut(result, map.getValue());
        out.steps.push_back({std::move(callback)});
      })
      .Case([&](RequireOp require) {
        AffineMap both = require.getSizes();
        out.steps.push_back(
            {Requirement{read(both.getResult(0)), read(both.getResult(1))}});
      })
      .Case(
          [&](OutputOp output) { out.results = slotsOf(output.getValues()); });
}

void Reader::findDeadSlots() {
  DenseSet<Slot> needed(llvm::from_range, out.results);
  for (Step &step : llvm::reverse(out.steps)) {
    auto use = [&](ArrayRef<Slot> used) {
      for (Slot slot : used)
        if (Slot owner = homes.lookup_or(slot, slot);
            needed.insert(owner).second)
          step.dead.push_back(owner);
    };
    if (const auto *grid = std::get_if<Grid>(&step.action)) {
      for (const Grid::Part &part : grid->parts)
        use(part.arguments);
    } else if (const auto *call = std::get_if<Callback>(&step.action)) {
      use(call->operands);
      use(call->results);
    } else if (const auto *alloc = std::get_if<Allocate>(&step.action)) {
      use(alloc->slot);
      if (alloc->over)
        use(*alloc->over);
    }
  }
}

void Reader::run() {
  constant(0);
  readArguments();
  for (BufferOp buffer : out.program.getOps<BufferOp>()) {
    if (buffer.getTemporary() && buffer->use_empty())
      continue;
    Size bytes = constant(static_cast<int64_t>(buffer.getBytes()));
    Slot slot = slotOf(buffer);
    out.slots[slot].bytes = bytes;
    if (std::optional<AffineMap> layout = buffer.getLayout())
      layOut(buffer, *layout);
    if (buffer.getTemporary())
      readTemporary(buffer);
  }
  for (Operation &op : *out.program.getBody())
    readStep(&op);
  findDeadSlots();
}

} // namespace

int64_t Formula::apply(int64_t left, int64_t right) const {
  auto x = static_cast<uint64_t>(left), y = static_cast<uint64_t>(right);
  switch (kind) {
  case Add:
    return static_cast<int64_t>(x + y);
  case Mul:
    return static_cast<int64_t>(x * y);
  case FloorDiv:
    return right > 0 ? llvm::divideFloorSigned(left, right) : 0;
  case Min:
    return std::min(left, right);
  default:
    return std::max(left, right);
  }
}

Description::Description(ProgramOp program) : program(program) {
  Reader(*this).run();
}

} // namespace tilewright::runtime
