//===- SchedulePass.cpp - Turns segments into kernels and launches --------===//

#include "Kernels.h"
#include "Segment.h"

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

/// Builds the host's steps in a new block, which then replaces the graph's.
class HostBuilder {
public:
  HostBuilder(func::FuncOp function, const Graph &graph, SymbolTable &symbols)
      : function(function), graph(graph), tensors(graph.tensors()),
        symbols(symbols), builder(function.getContext()) {
    builder.setInsertionPointToEnd(host.get());
  }

  LogicalResult run();

private:
  FailureOr<SmallVector<SmallVector<Operation *>>> findSegments();
  LogicalResult build(ArrayRef<Operation *> ops, NamedAttrList &description);
  LogicalResult launch(const Nest &nest, const NestSchedule &schedule,
                       const Segment &segment, std::optional<unsigned> part,
                       MutableArrayRef<Value> pointers);
  /// Returns an equal kernel, if there is one already.
  func::FuncOp adopt(OwningOpRef<func::FuncOp> kernel, StringRef name);
  Value allocate(const Buffer &buffer, const Segment &segment);
  void describe(ArrayRef<Operation *> ops, NamedAttrList &description);

  func::FuncOp function;
  const Graph &graph;
  const Tensors &tensors;
  SymbolTable &symbols;
  std::unique_ptr<Block> host = std::make_unique<Block>();
  OpBuilder builder;
  IRMapping mapping;
  llvm::StringMap<func::FuncOp> kernels;
};

FailureOr<SmallVector<SmallVector<Operation *>>> HostBuilder::findSegments() {
  auto described = function->getAttrOfType<ArrayAttr>(kSegmentsAttrName);
  if (!described || !llvm::all_of(described, llvm::IsaPred<DictionaryAttr>))
    return function.emitError("needs --pto-segment before it is scheduled");
  SmallVector<SmallVector<Operation *>> segments(described.size());
  auto segmentOf = [](Operation *op) {
    return static_cast<size_t>(tile::integerAttr(op, kSegmentAttrName, -1));
  };
  for (Operation *op : graph.ops()) {
    size_t number = segmentOf(op);
    if (number >= segments.size() ||
        llvm::any_of(graph.sources(op),
                     [&](Value source) {
                       return isa<OpResult>(source) &&
                              segmentOf(source.getDefiningOp()) > number;
                     }) ||
        (!segments[number].empty() &&
         (isa<OpaqueOp>(op) || isa<OpaqueOp>(segments[number][0]))))
      return op->emitOpError("needs a segment that comes after its operands'");
    segments[number].push_back(op);
  }
  if (llvm::any_of(segments, [](auto &ops) { return ops.empty(); }))
    return function.emitError("has a segment with no ops");
  return segments;
}

func::FuncOp HostBuilder::adopt(OwningOpRef<func::FuncOp> kernel,
                                StringRef name) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
  func::FuncOp &same = kernels[text];
  if (!same) {
    same = kernel.release();
    same.setName(function.getName().str() + "_" +
                 llvm::join(llvm::split(name, ' '), "_"));
    same.setPrivate();
    symbols.insert(same, function->getIterator());
  }
  return same;
}

Value HostBuilder::allocate(const Buffer &buffer, const Segment &segment) {
  SmallVector<Index> layout = {buffer.end, 1, 0};
  if (buffer.tensor) {
    const Storage &storage = tensors[buffer.tensor];
    layout.assign(storage.sizes);
    layout.append(storage.strides);
    layout.push_back(storage.offset);
  }
  return AllocOp::create(
      builder, buffer.tensor ? buffer.tensor.getLoc() : builder.getUnknownLoc(),
      tile::PtrType::get(builder.getContext(), buffer.element),
      tensors.mapOf(layout),
      segment.place ? segment.place.getValue() : StringRef());
}

LogicalResult HostBuilder::launch(const Nest &nest,
                                  const NestSchedule &schedule,
                                  const Segment &segment,
                                  std::optional<unsigned> part,
                                  MutableArrayRef<Value> pointers) {
  KernelBuilder kernel(nest);
  (schedule.k ? buildMatmuls : buildRows)(kernel, schedule, segment.machine,
                                          part);
  AffineMap blocks = tensors.mapOf(kernel.blocks, &kernel.space);
  int64_t most = tensors.most(kernel.blocks, &kernel.space);
  if (segment.machine.gpu && most > hw::kGridBlocks &&
      (kernel.blocks.constant() ||
       tensors.isBounded(nest.space.volume(nest.space.variables()))))
    return emitError(nest.loc, "this needs ")
           << most << " blocks, but a grid has at most " << hw::kGridBlocks;
  Operation *made = kernel.function.get();
  tile::Guarantees{.blocks = schedule.k ? most : 0, .disjoint = true}.attachTo(
      made);
  if (segment.place)
    made->setDiscardableAttr(kPlaceAttrName, segment.place);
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
  LaunchOp::create(builder, nest.loc,
                   adopt(std::move(kernel.function), schedule.name).getName(),
                   blocks, arguments);
  return success();
}

LogicalResult HostBuilder::build(ArrayRef<Operation *> ops,
                                 NamedAttrList &description) {
  if (isa<OpaqueOp>(ops[0])) {
    for (Value result : builder.clone(*ops[0], mapping)->getResults())
      result.setType(hostType(result.getType()));
    description.set("scheduler", builder.getStringAttr("opaque"));
    return success();
  }
  Refusable<Segment> segment = graph.fuse(ops);
  if (!segment)
    return ops.back()->emitOpError("cannot be in its segment: ")
           << segment.reason();
  for (Value result : graph.storedBy(ops))
    mapping.map(result, allocate({result, getElementTypeOrSelf(result), 0, 0},
                                 *segment));

  const Nest &nest = segment->nest;
  const NestSchedule &schedule = segment->schedule;
  const Tiling &tiling = schedule.tiling;
  int64_t launches = nest.stores.empty() ? 0 : tiling.parts > 1 ? 2 : 1;
  SmallVector<Value> pointers(nest.buffers.size() + nest.nodes.size());
  if (launches == 1 && failed(launch(nest, schedule, *segment, {}, pointers)))
    return failure();
  if (launches == 2) {
    auto [first, second, part] = splitNest(nest, schedule);
    if (failed(launch(first, schedule, *segment, part, pointers)) ||
        failed(launch(second, *chooseSchedule(second, segment->machine, false),
                      *segment, {}, pointers)))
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
           {"persistent", tiling.isPersistent}})
    parameters.set(name, builder.getI64IntegerAttr(value));
  description.set("scheduler", builder.getStringAttr(schedule.name));
  description.set("place",
                  segment->place ? segment->place : builder.getStringAttr(""));
  description.set("parameters", parameters.getDictionary(builder.getContext()));
  description.set("buffers", builder.getI64ArrayAttr(schedule.buffers));
  description.set("bytes", builder.getI64IntegerAttr(nest.bytes()));
  description.set("launches", builder.getI64IntegerAttr(launches));
  return success();
}

void HostBuilder::describe(ArrayRef<Operation *> ops,
                           NamedAttrList &description) {
  llvm::SetVector<Operation *> all(llvm::from_range, ops);
  llvm::SmallSetVector<int64_t, 4> inputs;
  for (Operation *op : ops)
    for (Value source : sourcesOf(op, &all))
      if (Operation *maker = source.getDefiningOp();
          maker && !llvm::is_contained(ops, maker))
        inputs.insert(tile::integerAttr(maker, kSegmentAttrName, 0));
  auto ordered = all.takeVector();
  llvm::sort(ordered, std::mem_fn(&Operation::isBeforeInBlock));
  llvm::SetVector<Attribute> names;
  for (Operation *op : ordered)
    if (op->getLoc()->findInstanceOf<NameLoc>() || llvm::is_contained(ops, op))
      names.insert(builder.getStringAttr(nameOf(op)));
  description.set("ops", builder.getArrayAttr(names.getArrayRef()));
  description.set("inputs", builder.getI64ArrayAttr(inputs.getArrayRef()));
}

LogicalResult HostBuilder::run() {
  auto segments = findSegments();
  if (failed(segments))
    return failure();
  for (Value argument : function.getArguments())
    mapping.map(argument, host->addArgument(hostType(argument.getType()),
                                            argument.getLoc()));
  for (auto [number, meaning] : llvm::enumerate(tensors.symbols()))
    if (Index own = Atom{Atom::Symbol, static_cast<unsigned>(number)};
        own != meaning)
      RequireOp::create(builder, function.getLoc(),
                        tensors.mapOf({own, meaning}));
  SmallVector<Attribute> descriptions;
  for (auto [ops, given] : llvm::zip(
           *segments, function->getAttrOfType<ArrayAttr>(kSegmentsAttrName))) {
    NamedAttrList description(cast<DictionaryAttr>(given));
    describe(ops, description);
    if (failed(build(ops, description)))
      return failure();
    descriptions.push_back(description.getDictionary(builder.getContext()));
  }
  Operation *last = builder.clone(function.front().back(), mapping);
  // A launcher copies those that are also arguments, or other results.
  SmallVector<Index> ends;
  for (Value result : function.front().back().getOperands())
    ends.push_back(isa<TensorType>(result.getType()) ? tensors[result].end()
                                                     : 0);
  last->setDiscardableAttr(kEndsAttrName,
                           AffineMapAttr::get(tensors.mapOf(ends)));

  function.setType(builder.getFunctionType(host->getArgumentTypes(),
                                           last->getOperandTypes()));
  function->setDiscardableAttr(kSegmentsAttrName,
                               builder.getArrayAttr(descriptions));
  function.eraseBody();
  function.getBody().push_back(host.release());
  return success();
}

struct SchedulePass : impl::ScheduleGraphsBase<SchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto schedule = [&](func::FuncOp function, const Graph &graph) {
      return HostBuilder(function, graph, symbols).run();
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
