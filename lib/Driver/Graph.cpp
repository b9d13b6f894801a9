//===- Graph.cpp - From a graph to kernels and the host's steps -----------===//

#include "tilewright/Driver/Graph.h"
#include "Descriptions.h"
#include "tilewright/Dialect/Graph/GraphDialect.h"
#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Driver/Compiler.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright {
namespace {

using namespace graph;
namespace json = llvm::json;

struct Place {
  std::string arch;
  int64_t sharedBytes = 0, multiprocessors = hw::kMultiprocessors;
  /// Its kernels are left in the tile dialect.
  bool interpret = false;
};

bool fromJSON(const json::Value &value, Place &place, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("arch", place.arch) &&
         object.mapOptional("shared_bytes", place.sharedBytes) &&
         object.mapOptional("multiprocessors", place.multiprocessors) &&
         object.mapOptional("interpret", place.interpret);
}

struct Options {
  bool fuse = true;
  std::map<std::string, Place> places;
};

bool fromJSON(const json::Value &value, Options &options, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.mapOptional("fuse", options.fuse) &&
         object.map("places", options.places);
}

json::Value describe(Attribute attribute) {
  if (auto number = dyn_cast<IntegerAttr>(attribute))
    return number.getInt();
  if (auto list = dyn_cast<ArrayAttr>(attribute))
    return json::Array(llvm::map_range(list, describe));
  if (auto text = dyn_cast<StringAttr>(attribute))
    return describeText(text);
  json::Object object;
  for (NamedAttribute entry : cast<DictionaryAttr>(attribute))
    object[entry.getName().str()] = describe(entry.getValue());
  return object;
}

/// Numbers each value where it is first met.
class StepWriter {
public:
  explicit StepWriter(func::FuncOp host) {
    (void)numbersOf(host.getArguments());
    for (Value size : sizesOf(host))
      symbols.push_back("v" + std::to_string(numbers[size]));
  }

  json::Array numbersOf(ValueRange values) {
    json::Array all;
    for (Value value : values)
      all.push_back(numbers.try_emplace(value, numbers.size()).first->second);
    return all;
  }

  json::Object write(AllocOp op) {
    ArrayRef<AffineExpr> layout = op.getLayout().getResults().drop_back();
    auto named = op.getLoc()->findInstanceOf<NameLoc>();
    Type element = cast<tile::PtrType>(op.getType()).getElementType();
    return json::Object{
        {"kind", "alloc"},
        {"value", numbersOf(op.getResult())[0]},
        {"sizes", expressions(layout.take_front(layout.size() / 2))},
        {"strides", expressions(layout.take_back(layout.size() / 2))},
        {"dtype", llvm::formatv("{0}", element).str()},
        {"name", describeText(named ? named.getName().getValue() : "")},
        {"place", describeText(op.getPlace())}};
  }

  json::Object write(LaunchOp op, int64_t kernel) {
    return json::Object{{"kind", "launch"},
                        {"kernel", kernel},
                        {"blocks", expressions(op.getBlocks().getResults())[0]},
                        {"arguments", numbersOf(op.getArguments())}};
  }

  json::Object write(OpaqueOp op) {
    json::Array operands = numbersOf(op.getInputs());
    return json::Object{{"kind", "opaque"},
                        {"name", describeText(op.getName())},
                        {"operands", std::move(operands)},
                        {"results", numbersOf(op.getResults())}};
  }

private:
  json::Array expressions(ArrayRef<AffineExpr> all) const {
    return json::Array(llvm::map_range(
        all, [&](AffineExpr each) { return infix(each, symbols, "//"); }));
  }

  DenseMap<Value, int64_t> numbers;
  SmallVector<std::string> symbols;
};

/// Moves the kernels of a place into a module of their own, and lowers them.
FailureOr<OwningOpRef<ModuleOp>> lower(ArrayRef<func::FuncOp> kernels,
                                       const Place &place) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(kernels[0]->getLoc());
  for (func::FuncOp kernel : kernels)
    kernel->moveBefore(module->getBody(), module->getBody()->end());
  PassManager passes(module->getContext());
  hw::Target target = hw::getTarget(*hw::parseArch(place.arch));
  PlanMemoryOptions plan;
  if (place.sharedBytes)
    plan.capacities = {"shared=" + std::to_string(place.sharedBytes)};
  buildKernelPipeline(passes, target.arch,
                      {place.multiprocessors, place.sharedBytes}, plan,
                      nullptr);
  for (func::FuncOp kernel : kernels) {
    tile::Guarantees guarantees = tile::Guarantees::of(kernel);
    guarantees.pdl = hw::featuresOf(target.arch).hasPDL;
    guarantees.attachTo(kernel);
  }
  if (failed(passes.run(*module)))
    return failure();
  return module;
}

} // namespace

FailureOr<std::string> compileGraph(ModuleOp module, StringRef given) {
  llvm::Expected<Options> options = json::parse<Options>(given);
  if (!options)
    return module.emitError(llvm::toString(options.takeError()));
  if (!llvm::hasSingleElement(*module.getBody()) ||
      !isa<func::FuncOp>(module.getBody()->front()))
    return module.emitError("expected one function");
  auto host = cast<func::FuncOp>(module.getBody()->front());
  host->setDiscardableAttr(kSegmentsAttrName,
                           ArrayAttr::get(module.getContext(), {}));
  Machines machines;
  for (const auto &[name, place] : options->places) {
    FailureOr<Machine> machine = parseMachine(place.arch, module);
    if (failed(machine))
      return failure();
    machines[name] = {machine->gpu,
                      std::max<int64_t>(place.multiprocessors, 1)};
  }
  PassManager passes(module.getContext());
  buildGraphPipeline(passes, {"cpu", options->fuse}, machines);
  if (failed(passes.run(module)))
    return failure();

  auto kernels = llvm::to_vector(module.getOps<func::FuncOp>());
  llvm::erase(kernels, host);
  auto placeOf = [](func::FuncOp kernel) {
    auto name = kernel->getAttrOfType<StringAttr>(kPlaceAttrName);
    return name ? name.getValue() : "";
  };
  SmallVector<OwningOpRef<ModuleOp>> lowered;
  for (const auto &[name, place] : options->places) {
    auto own = llvm::filter_to_vector(
        kernels, [&](func::FuncOp kernel) { return placeOf(kernel) == name; });
    if (own.empty() || !machines[name].gpu || place.interpret)
      continue;
    FailureOr<OwningOpRef<ModuleOp>> result = lower(own, place);
    if (failed(result))
      return failure();
    lowered.push_back(std::move(*result));
  }
  json::Array described, steps;
  llvm::StringMap<int64_t> positions;
  for (func::FuncOp kernel : kernels) {
    positions[kernel.getName()] = static_cast<int64_t>(described.size());
    json::Object entry{{"name", kernel.getName().str()},
                       {"place", describeText(placeOf(kernel))},
                       {"overlaps", tile::Guarantees::of(kernel).pdl}};
    if (kernel->getParentOp() != module) {
      // Without its number, the same kernel is the same text in every graph.
      FailureOr<json::Value> code =
          describeCode(kernel, kernel.getName().rtrim("_0123456789"));
      if (failed(code))
        return failure();
      entry["code"] = std::move(*code);
    }
    described.push_back(std::move(entry));
  }

  StepWriter writer(host);
  for (Operation &op : host.front())
    llvm::TypeSwitch<Operation *>(&op)
        .Case<AllocOp, OpaqueOp>(
            [&](auto step) { steps.push_back(writer.write(step)); })
        .Case([&](LaunchOp launch) {
          steps.push_back(writer.write(launch, positions[launch.getKernel()]));
        });
  json::Object plan{
      {"steps", std::move(steps)},
      {"results", writer.numbersOf(host.front().back().getOperands())},
      {"kernels", std::move(described)},
      {"segments", describe(host->getAttr(kSegmentsAttrName))}};
  host.erase();
  plan["ir"] = describeText(printModule(module));
  return llvm::formatv("{0}", json::Value(std::move(plan))).str();
}

} // namespace tilewright
