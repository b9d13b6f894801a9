//===- SchedulePass.cpp - Turns segments into kernels and launches --------===//

#include "Cursor.h"
#include "Segment.h"
#include "tilewright/Dialect/Tile/ProgramOps.h"
#include "tilewright/Heuristics/Timings.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"

namespace tilewright::graph {
#define GEN_PASS_DEF_SCHEDULEGRAPHS
#include "tilewright/Graph/Passes.h.inc"

namespace {

Type hostType(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor ? tile::PtrType::get(type.getContext(), tensor.getElementType())
                : type;
}

/// What to call a kernel, such as `mul_sum_rsqrt`. Front ends number their ops,
/// as in `add_12`, and the numbers are dropped.
std::string labelFor(ArrayRef<Operation *> ops, StringRef scheduler) {
  constexpr size_t kLongest = 64;
  llvm::SmallSetVector<StringRef, 8> names;
  for (Operation *op : ops)
    if (auto named = op->getLoc()->findInstanceOf<NameLoc>())
      names.insert(named.getName().getValue().rtrim("_0123456789").ltrim('_'));
  names.remove("");
  return names.empty() ? llvm::join(llvm::split(scheduler, ' '), "_")
                       : llvm::join(names, "_").substr(0, kLongest);
}

StringRef textOf(StringAttr place) {
  return place ? place.getValue() : StringRef();
}

/// Builds the program that takes a graph's place.
class ProgramBuilder {
public:
  ProgramBuilder(func::FuncOp function, const Graph &graph,
                 SymbolTable &symbols, ArrayRef<int64_t> choices)
      : function(function), graph(graph), tensors(graph.tensors()),
        symbols(symbols), choices(choices), builder(function) {}

  LogicalResult run();

private:
  FailureOr<SmallVector<SmallVector<Operation *>>> findSegments();
  LogicalResult build(ArrayRef<Operation *> ops, NamedAttrList &description);
  LogicalResult launch(const Stage &stage, const Segment &segment, bool isFirst,
                       MutableArrayRef<Value> pointers);
  void takeArguments();
  void takeChoice(Segment &segment);
  SmallVector<Value> lookUpForHost(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value each) {
      return views.lookup_or(each, mapping.lookup(each));
    });
  }
  AffineMap layoutOf(Value tensor) const;
  /// Returns an equal kernel, if there is one already.
  func::FuncOp adopt(OwningOpRef<func::FuncOp> kernel, StringRef place);
  Value allocate(const Buffer &buffer, const Segment &segment);
  void describe(ArrayRef<Operation *> ops, NamedAttrList &description);

  func::FuncOp function;
  const Graph &graph;
  const Tensors &tensors;
  SymbolTable &symbols;
  /// By segment: a position in `NestSchedule::ranked`.
  ArrayRef<int64_t> choices;
  OpBuilder builder;
  IRMapping mapping;
  /// What the host sees of each tensor that took over another's memory. Kernels
  /// get the other's pointer, which shows in what order they must run.
  DenseMap<Value, Value> views;
  llvm::StringMap<func::FuncOp> kernels;
  int64_t allocations = 0;
  /// Of the segment that is being built.
  int64_t number = 0;
  std::string label;
  int64_t numChoices = 1;
};

FailureOr<SmallVector<SmallVector<Operation *>>>
ProgramBuilder::findSegments() {
  auto described = function->getAttrOfType<ArrayAttr>(kSegmentsAttrName);
  if (!described || !llvm::all_of(described, llvm::IsaPred<DictionaryAttr>))
    return function.emitError("needs --pto-segment before it is scheduled");
  SmallVector<SmallVector<Operation *>> segments(described.size());
  for (Operation *op : graph.ops()) {
    int64_t own = segmentOf(op);
    if (own < 0 || own >= std::ssize(segments) ||
        llvm::any_of(
            graph.sources(op),
            [&](Value source) {
              return isa<OpResult>(source) &&
                     segmentOf(source.getDefiningOp()) > own;
            }) ||
        (!segments[own].empty() &&
         (isa<OpaqueOp>(op) || isa<OpaqueOp>(segments[own][0]))))
      return op->emitOpError("needs a segment that comes after its operands'");
    segments[own].push_back(op);
  }
  if (llvm::any_of(segments, [](auto &ops) { return ops.empty(); }))
    return function.emitError("has a segment with no ops");
  return segments;
}

func::FuncOp ProgramBuilder::adopt(OwningOpRef<func::FuncOp> kernel,
                                   StringRef place) {
  std::string text = place.str();
  llvm::raw_string_ostream stream(text);
  kernel->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
  func::FuncOp &same = kernels[text];
  if (!same) {
    same = kernel.release();
    same.setName(function.getName().str() + "_" + label);
    same.setPrivate();
    symbols.insert(same, builder.getBlock()->getParentOp()->getIterator());
  }
  return same;
}

AffineMap ProgramBuilder::layoutOf(Value tensor) const {
  const Storage &storage = tensors[tensor];
  SmallVector<Index> layout(ArrayRef(storage.sizes));
  layout.append(storage.strides);
  layout.push_back(storage.offset);
  return tensors.mapOf(layout);
}

Value ProgramBuilder::allocate(const Buffer &buffer, const Segment &segment) {
  Value tensor = buffer.tensor;
  Location loc = tensor ? tensor.getLoc() : builder.getUnknownLoc();
  auto type = tile::PtrType::get(builder.getContext(), buffer.element);
  AffineMap layout =
      tensor ? layoutOf(tensor) : tensors.mapOf({buffer.end, 1, 0});
  if (tensor && graph.isSeenByHost(tensor))
    return tile::AllocOp::create(builder, loc, type, Value(), layout,
                                 textOf(segment.place));
  int64_t elements = tensors.most(tensor ? tensors[tensor].end() : buffer.end);
  auto temporary = tile::BufferOp::create(
      builder, loc, type, 0, allocations++, 0,
      std::max<int64_t>(elements, 0) * bytesOf(buffer.element), true);
  temporary.setLayout(layout);
  temporary.setPlace(textOf(segment.place));
  return temporary;
}

void ProgramBuilder::takeArguments() {
  for (BlockArgument argument : function.getArguments()) {
    Type type = argument.getType();
    unsigned id = argument.getArgNumber();
    if (!isa<TensorType>(type)) {
      mapping.map(
          argument,
          tile::ScalarOp::create(
              builder, argument.getLoc(), type, id, nullptr, type.isIndex(),
              function.getArgAttrOfType<IntegerAttr>(id, kBoundAttrName)));
      continue;
    }
    auto buffer = tile::BufferOp::create(builder, argument.getLoc(),
                                         hostType(type), id, allocations++, 0,
                                         tensors.bytesOf(argument), false);
    buffer.setLayout(layoutOf(argument));
    mapping.map(argument, buffer);
  }
}

void ProgramBuilder::takeChoice(Segment &segment) {
  ArrayRef<Tiling> ranked = segment.schedule.ranked;
  numChoices = countWorthTiming(ranked);
  int64_t choice = number < std::ssize(choices) ? choices[number] : 0;
  segment.schedule.tiling =
      ranked[std::clamp<int64_t>(choice, 0, std::ssize(ranked) - 1)];
}

LogicalResult ProgramBuilder::launch(const Stage &stage, const Segment &segment,
                                     bool isFirst,
                                     MutableArrayRef<Value> pointers) {
  const Nest &nest = stage.nest;
  KernelBuilder kernel(nest);
  stage.build(kernel);
  Operation *made = kernel.function.get();
  tile::Config config = tile::Config::of(made);
  AffineMap blocks = tensors.mapOf(kernel.blocks, &kernel.space);
  int64_t most = tensors.most(kernel.blocks, &kernel.space);
  if (segment.machine.gpu && most > hw::kGridBlocks / config.span() &&
      (kernel.blocks.constant() ||
       tensors.isBounded(nest.space.volume(nest.space.variables()))))
    return emitError(nest.loc, "this needs ")
           << most << " blocks, but a grid has at most " << hw::kGridBlocks;
  bool hasMatmuls = isFirst && segment.schedule.k;
  tile::Guarantees{.blocks = hasMatmuls ? most : 0,
                   .disjoint = true,
                   .alignedPointers = true}
      .attachTo(made);
  config.scheduled = true;
  config.choices = std::exchange(numChoices, 1);
  config.attachTo(made);
  SmallVector<Value> arguments;
  for (KernelBuilder::Argument argument : kernel.arguments) {
    const auto *buffer = std::get_if<unsigned>(&argument);
    if (buffer && !pointers[*buffer]) {
      Value tensor = nest.buffers[*buffer].tensor;
      pointers[*buffer] = tensor ? mapping.lookup(tensor)
                                 : allocate(nest.buffers[*buffer], segment);
    }
    arguments.push_back(buffer ? pointers[*buffer]
                               : mapping.lookup(std::get<Value>(argument)));
  }
  StringRef place = textOf(segment.place);
  auto launch = tile::LaunchOp::create(
      builder, nest.loc, adopt(std::move(kernel.function), place).getName(),
      most, arguments);
  if (!blocks.isConstant())
    launch.setCount(blocks);
  launch.setLabel(label);
  launch.setOrigins(ArrayRef(number));
  launch.setPlace(place);
  return success();
}

LogicalResult ProgramBuilder::build(ArrayRef<Operation *> ops,
                                    NamedAttrList &description) {
  if (auto opaque = dyn_cast<OpaqueOp>(ops[0])) {
    auto layouts = llvm::map_to_vector(
        opaque.getResults(), [&](Value result) -> Attribute {
          if (isa<TensorType>(result.getType()))
            return AffineMapAttr::get(layoutOf(result));
          return builder.getUnitAttr();
        });
    auto call = tile::CallOp::create(
        builder, opaque.getLoc(),
        llvm::map_to_vector(opaque.getResultTypes(), hostType),
        opaque.getName(), lookUpForHost(opaque.getInputs()),
        builder.getArrayAttr(layouts));
    mapping.map(opaque.getResults(), call.getResults());
    description.set("scheduler", builder.getStringAttr("opaque"));
    return success();
  }
  Refusable<Segment> segment = graph.fuse(ops);
  if (!segment)
    return ops.back()->emitOpError("cannot be in its segment: ")
           << segment.reason();
  DenseMap<Value, Value> overwritten = workInPlace(graph, *segment, number);
  for (Value result : graph.storedBy(ops))
    if (Value old = mapping.lookupOrNull(overwritten.lookup(result))) {
      mapping.map(result, old);
      views[result] =
          tile::AllocOp::create(builder, result.getLoc(), old.getType(), old,
                                layoutOf(result), textOf(segment->place));
    } else {
      mapping.map(result, allocate({result, getElementTypeOrSelf(result), 0, 0},
                                   *segment));
    }

  for (Operation *op : ops)
    if (auto update = dyn_cast<UpdateOp>(op); update && update.getResult())
      mapping.map(update.getResult(), mapping.lookup(update.getArgument()));

  label = labelFor(ops, segment->schedule.name);
  takeChoice(*segment);
  const Nest &nest = segment->nest;
  const NestSchedule &schedule = segment->schedule;
  const Tiling &tiling = schedule.tiling;
  SmallVector<Stage, 2> stages = stagesOf(nest, schedule, segment->machine);
  SmallVector<Value> pointers;
  for (const Stage &stage : stages) {
    pointers.resize(std::max(pointers.size(), stage.nest.buffers.size()));
    if (failed(launch(stage, *segment, &stage == stages.begin(), pointers)))
      return failure();
  }

  NamedAttrList parameters;
  for (auto [name, value] :
       std::initializer_list<std::pair<StringRef, int64_t>>{
           {"rows", tiling.rows},
           {"cols", tiling.cols},
           {"depth", tiling.k},
           {"threads", tiling.grid.threads()},
           {"run", tiling.grid.run},
           {"peels", tiling.peels},
           {"phases", tiling.phases},
           {"parts", tiling.parts},
           {"residents", tiling.residents},
           {"cluster", tiling.span * tiling.clusterRows * tiling.clusterCols},
           {"persistent", tiling.isPersistent}})
    parameters.set(name, builder.getI64IntegerAttr(value));
  description.set("scheduler", builder.getStringAttr(schedule.name));
  description.set("place",
                  segment->place ? segment->place : builder.getStringAttr(""));
  description.set("parameters", parameters.getDictionary(builder.getContext()));
  description.set("buffers",
                  builder.getI64ArrayAttr(tiling.isPersistent
                                              ? ArrayRef(schedule.buffers)
                                              : ArrayRef<int64_t>()));
  description.set("bytes", builder.getI64IntegerAttr(nest.bytes()));
  description.set("microseconds", builder.getF64FloatAttr(tiling.microseconds));
  description.set("candidates",
                  builder.getI64IntegerAttr(std::ssize(schedule.ranked)));
  if (schedule.problem || schedule.matmul) {
    description.set("problem",
                    builder.getStringAttr(
                        schedule.matmul ? graph::describe(*schedule.matmul)
                                        : graph::describe(*schedule.problem)));
    description.set("tiling", builder.getStringAttr(graph::describe(tiling)));
  }
  description.set("launches", builder.getI64IntegerAttr(std::ssize(stages)));
  return success();
}

void ProgramBuilder::describe(ArrayRef<Operation *> ops,
                              NamedAttrList &description) {
  llvm::SetVector<Operation *> all(llvm::from_range, ops);
  llvm::SmallSetVector<int64_t, 4> inputs;
  for (Operation *op : ops)
    for (Value source : sourcesOf(op, &all))
      if (Operation *maker = source.getDefiningOp();
          maker && !llvm::is_contained(ops, maker))
        inputs.insert(segmentOf(maker));
  auto ordered = all.takeVector();
  llvm::sort(ordered, std::mem_fn(&Operation::isBeforeInBlock));
  llvm::SetVector<Attribute> names;
  for (Operation *op : ordered)
    if (op->getLoc()->findInstanceOf<NameLoc>() || llvm::is_contained(ops, op))
      names.insert(builder.getStringAttr(nameOf(op)));
  description.set("ops", builder.getArrayAttr(names.getArrayRef()));
  description.set("inputs", builder.getI64ArrayAttr(inputs.getArrayRef()));
}

LogicalResult ProgramBuilder::run() {
  auto segments = findSegments();
  if (failed(segments))
    return failure();
  auto program = tile::ProgramOp::create(builder, function.getLoc(),
                                         function.getNameAttr(), true, {}, {});
  builder.setInsertionPointToStart(&program.getRegion().emplaceBlock());
  takeArguments();
  for (auto [symbol, meaning] : llvm::enumerate(tensors.symbols()))
    if (Index own = Atom{Atom::Symbol, static_cast<unsigned>(symbol)};
        own != meaning)
      tile::RequireOp::create(builder, function.getLoc(),
                              tensors.mapOf({own, meaning}));
  SmallVector<Attribute> descriptions;
  for (auto [ops, given] : llvm::zip(
           *segments, function->getAttrOfType<ArrayAttr>(kSegmentsAttrName))) {
    number = std::ssize(descriptions);
    NamedAttrList description(cast<DictionaryAttr>(given));
    describe(ops, description);
    if (failed(build(ops, description)))
      return failure();
    descriptions.push_back(description.getDictionary(builder.getContext()));
  }
  Operation &last = function.front().back();
  tile::OutputOp::create(builder, last.getLoc(),
                         lookUpForHost(last.getOperands()));
  program->setDiscardableAttr(kSegmentsAttrName,
                              builder.getArrayAttr(descriptions));
  symbols.erase(function);
  return success();
}

struct SchedulePass : impl::ScheduleGraphsBase<SchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto schedule = [&](func::FuncOp function, const Graph &graph) {
      return ProgramBuilder(function, graph, symbols, choices).run();
    };
    if (failed(forEachGraph(getOperation(), arch, machines, schedule)))
      signalPassFailure();
  }

  Machines machines;
};

} // namespace

std::unique_ptr<Pass> createScheduleGraphs(const ScheduleGraphsOptions &options,
                                           Machines machines) {
  auto pass = std::make_unique<SchedulePass>(options);
  pass->machines = std::move(machines);
  return pass;
}

} // namespace tilewright::graph
