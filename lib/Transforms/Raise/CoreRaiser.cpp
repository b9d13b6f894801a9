//===- CoreRaiser.cpp - Scalars and handles -------------------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/DebugOps.h"
#include "tilewright/Support/Values.h"

namespace tilewright::raising {
namespace {

bool isComputable(Type type) {
  return type.isIndex() || type.isInteger(1) ||
         (type.isInteger() && pto::elementBytes(type)) || type.isF16() ||
         type.isBF16() || type.isF32() || type.isF64();
}

bool sameBinding(const Binding &a, const Binding &b) {
  return a.storage == b.storage && a.window.offset == b.window.offset &&
         a.window.exact == b.window.exact &&
         a.window.geometry.sameAs(b.window.geometry);
}

} // namespace

CoreRaiser::CoreRaiser(const pto::KernelCore &core, ValueRange parameters,
                       Variables &variables, OpBuilder &builder,
                       bool clipsLoads)
    : core(core), variables(variables), builder(builder),
      make{{builder, core.function->getLoc()}},
      memory(core.function, variables, builder), clipsLoads(clipsLoads) {
  auto parameter = parameters.begin();
  for (BlockArgument argument : this->core.function.getArguments()) {
    Type type = raisedType(argument.getType());
    if (std::optional<pto::Identity> which = pto::getIdentity(argument))
      scalars.map(argument, identity(*which, type));
    else if (isa<pto::PtrType>(type))
      views[argument] = {*parameter++, make.constant(0), {}, {}};
    else
      scalars.map(argument,
                  make.convert(*parameter++, argument.getType(), type));
  }
}

Value CoreRaiser::identity(pto::Identity which, Type type) {
  Value value;
  if (which == pto::Identity::Block)
    value = tile::BlockIdOp::create(builder, make.loc);
  else if (which == pto::Identity::Blocks)
    value = tile::NumBlocksOp::create(builder, make.loc);
  else
    value = make.constant(which == pto::Identity::SubBlock ? core.subBlock
                                                           : core.subBlocks);
  return type.isIndex() ? value : make.fold<arith::IndexCastOp>(type, value);
}

Variable CoreRaiser::variableOf(Value original, unsigned part) {
  auto [entry, isNew] = parts.try_emplace({original, part});
  if (isNew)
    entry->second =
        variables.declare(part == Scalar  ? raisedType(original.getType())
                          : part < Scalar ? Type(builder.getIndexType())
                                          : builder.getI1Type());
  return entry->second;
}

LogicalResult CoreRaiser::send(Operation *op, ValueRange targets,
                               ValueRange sources) {
  // All are read before any is written, so that values can be swapped.
  SmallVector<std::pair<Variable, Value>> writes;
  for (auto [target, source] : llvm::zip(targets, sources)) {
    if (isComputable(source.getType())) {
      writes.emplace_back(variableOf(target, Scalar), scalar(source));
      continue;
    }
    Bindings possible = memory.placesOf(target),
             actual = handles.lookup(source);
    if (!isHandle(source) || llvm::any_of(actual, [&](const Binding &place) {
          return !place.window.exact ||
                 llvm::none_of(possible, [&](const Binding &p) {
                   return sameBinding(p, place);
                 });
        }))
      return unsupported(op, "only scalars, and tiles at constant offsets, can "
                             "pass through control flow");
    Area shape = valid(source);
    writes.append({{variableOf(target, Rows), shape.rows},
                   {variableOf(target, Cols), shape.cols}});
    for (auto [number, place] : llvm::enumerate(possible)) {
      Value always = arith::ConstantIntOp::create(builder, make.loc, 1, 1);
      Value chosen = arith::ConstantIntOp::create(builder, make.loc, 0, 1);
      for (const Binding &each : actual)
        if (sameBinding(each, place))
          chosen = make.fold<arith::OrIOp>(
              chosen, each.condition ? each.condition : always);
      writes.emplace_back(variableOf(target, FirstCondition + number), chosen);
    }
  }
  for (auto [variable, value] : writes)
    variables.write(variable, value);
  return success();
}

void CoreRaiser::arrive(ValueRange values, ValueRange targets) {
  for (auto [value, target] : llvm::zip(values, targets)) {
    if (!isHandle(value)) {
      scalars.map(value, variables.read(variableOf(target, Scalar)));
      continue;
    }
    Bindings places = memory.placesOf(target);
    for (auto [number, place] : llvm::enumerate(places))
      if (places.size() > 1)
        place.condition =
            variables.read(variableOf(target, FirstCondition + number));
    handles[value] = places;
    for (Part part : {Rows, Cols})
      if (value != target)
        variables.write(variableOf(value, part),
                        variables.read(variableOf(target, part)));
  }
}

RankedTensorType CoreRaiser::tensorType(Value handle) const {
  pto::TileBufType type = pto::tileType(handle);
  return RankedTensorType::get({type.getRows(), type.getCols()},
                               raisedType(type.getElementType()));
}

Area CoreRaiser::valid(Value handle) {
  pto::TileSpec spec = pto::tileType(handle).getSpec();
  auto extent = [&](int64_t inType, Part part) {
    return inType == pto::TileSpec::kDynamic
               ? variables.read(variableOf(handle, part))
               : make.constant(inType);
  };
  return {extent(spec.validRows, Rows), extent(spec.validCols, Cols)};
}

void CoreRaiser::setValidShape(Value handle) {
  auto maker = handle.getDefiningOp<pto::HandleOpInterface>();
  if (!maker)
    return;
  pto::TileBufType type = pto::tileType(handle);
  Area shape = {make.constant(type.getRows()), make.constant(type.getCols())};
  if (Value source = maker.getValidSource())
    shape = valid(source);
  if (Value rows = maker.getValidRowOperand())
    shape.rows = scalar(rows);
  if (Value cols = maker.getValidColOperand())
    shape.cols = scalar(cols);
  variables.write(variableOf(handle, Rows), shape.rows);
  variables.write(variableOf(handle, Cols), shape.cols);
}

Value CoreRaiser::read(Value handle) {
  return memory.read(handles.at(handle), tensorType(handle), make.loc);
}

void CoreRaiser::write(OpOperand &dst, Value tile, Area area) {
  memory.write(dst, handles.at(dst.get()),
               make.resize(tile, extentsOf(dst.get())), area);
}

void CoreRaiser::bind(Value handle, Value tile) {
  handles[handle] = {memory.receive(tile, pto::tileType(handle).getGeometry())};
  setValidShape(handle);
}

void CoreRaiser::receive(pto::FifoOpInterface pop, Value tile) {
  if (pop->getNumResults())
    return bind(pop.getEntry(), tile);
  write(pop->getOpOperand(0), tile, make.whole(shapeOf(tile)));
}

LogicalResult CoreRaiser::raiseView(WindowOpInterface op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  auto subview = dyn_cast<pto::SubViewOp>(*op);
  Bindings places;
  for (Binding place : handles.at(source)) {
    if (!place.window.exact) {
      RankedTensorType from = tensorType(source), to = tensorType(result);
      bool flips = from.getShape() != to.getShape() && !subview;
      if (subview) {
        place.row = make.add(place.row, scalar(subview.getRow()));
        place.col = make.add(place.col, scalar(subview.getCol()));
      } else if (from.getElementTypeBitWidth() != to.getElementTypeBitWidth() ||
                 !pto::tileType(result).getGeometry().sameAs(
                     flips ? pto::tileType(source).getGeometry().transposed()
                           : pto::tileType(source).getGeometry())) {
        return unsupported(op,
                           "it rearranges a view whose offset is not constant");
      } else if (flips) {
        place.transposed = !place.transposed;
        std::swap(place.row, place.col);
      }
      places.push_back(place);
      continue;
    }
    SmallVector<Window, 1> windows = op.getWindows(place.window, constantOf);
    for (auto [number, window] : llvm::enumerate(windows)) {
      Binding &next =
          places.emplace_back(Binding{place.storage, window, place.condition});
      // The constant part of an offset is in the window already.
      auto dynamicPart = [&](Value offset) {
        return constantOf(offset) ? make.constant(0) : scalar(offset);
      };
      if (!window.exact) {
        next.row = dynamicPart(subview.getRow());
        next.col = dynamicPart(subview.getCol());
      }
      if (windows.size() == 1)
        continue;
      next.condition = make.fold<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                                scalar(op->getOperand(1)),
                                                make.constant(number));
      if (place.condition)
        next.condition =
            make.fold<arith::AndIOp>(next.condition, place.condition);
    }
  }
  handles[result] = places;
  setValidShape(result);
  return success();
}

LogicalResult CoreRaiser::raiseHandle(Operation *op) {
  if (auto set = dyn_cast<pto::SetValidShapeOp>(op)) {
    variables.write(variableOf(set.getTile(), Rows), scalar(set.getRows()));
    variables.write(variableOf(set.getTile(), Cols), scalar(set.getCols()));
    return success();
  }
  if (auto view = dyn_cast<WindowOpInterface>(op))
    return raiseView(view);
  if (isa<pto::GetValidShapeOp, pto::TileValidRowsOp, pto::TileValidColsOp>(
          op)) {
    Area shape = valid(op->getOperand(0));
    scalars.map(op->getResults(), isa<pto::TileValidColsOp>(op)
                                      ? SmallVector{shape.cols}
                                      : SmallVector{shape.rows, shape.cols});
    return success();
  }
  Value result = op->getResult(0);
  if (isa<pto::DeclareTileOp>(op)) {
    bind(result, variables.undefined(tensorType(result)));
    return success();
  }
  if (!isa<LocalMemoryType>(result.getType())) {
    // On-chip addresses mean nothing here.
    scalars.map(result, variables.undefined(result.getType()));
    return success();
  }
  handles[result] = memory.placesOf(result);
  if (handles[result].empty())
    return unsupported(op, "its addr is not constant");
  memory.allocate(op);
  setValidShape(result);
  return success();
}

LogicalResult CoreRaiser::raiseScalar(Operation *op) {
  Value result = op->getResult(0);
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && isComputable(select.getCondition().getType()) &&
      !isComputable(result.getType())) {
    auto choose = [&](Value source) { return send(op, result, source); };
    if (failed(variables.buildIf(
            make.loc, scalar(select.getCondition()),
            [&] { return choose(select.getTrueValue()); },
            [&] { return choose(select.getFalseValue()); })))
      return failure();
    arrive(result, result);
    return success();
  }
  // `tmrgsort` takes such a vector, and only its refused form fills it.
  if (isa<arith::ConstantOp>(op) && isa<VectorType>(result.getType()))
    return success();
  if (!llvm::all_of(op->getOperandTypes(), isComputable) ||
      !llvm::all_of(op->getResultTypes(), isComputable))
    return unsupported(op, "it has a type that the GPU lacks");
  if (isa<UnrealizedConversionCastOp>(op)) {
    if (op->getNumOperands() != 1 || op->getNumResults() != 1 ||
        raisedType(op->getOperand(0).getType()) != raisedType(result.getType()))
      return unsupported(op, "it changes more than a sign");
    scalars.map(result, scalar(op->getOperand(0)));
    return success();
  }
  Operation *copy = builder.clone(*op, scalars);
  SmallVector<Value> folded;
  if (succeeded(builder.tryFold(copy, folded)) && !folded.empty())
    scalars.map(op->getResults(), folded);
  return success();
}

LogicalResult CoreRaiser::raise(Operation *op) {
  make.loc = op->getLoc();
  for (Type type : op->getResultTypes()) {
    if (auto multi = dyn_cast<pto::MultiTileBufType>(type))
      type = multi.getSlotType();
    if (auto handle = dyn_cast<pto::TileBufType>(type))
      type = raisedType(handle.getElementType());
    if (auto array = dyn_cast<pto::LocalArrayType>(type))
      type = array.getElementType();
    if (type.isIntOrFloat() && !isComputable(type))
      return unsupported(op, "it has an element type that the GPU lacks");
  }
  // The threads of a block are ordered by barriers of our own.
  if (op->hasTrait<pto::OnlyOrders>() || isa<pto::FifoInitOpInterface>(op))
    return success();
  if (isa<BufferOpInterface, WindowOpInterface, pto::ImportReservedBufferOp,
          pto::DeclareTileOp, pto::SetValidShapeOp, pto::GetValidShapeOp,
          pto::TileValidRowsOp, pto::TileValidColsOp>(op))
    return raiseHandle(op);
  if (op->getNumResults() == 1)
    if (std::optional<pto::Identity> which =
            pto::getIdentity(op->getResult(0))) {
      scalars.map(op->getResult(0),
                  identity(*which, op->getResult(0).getType()));
      return success();
    }
  if (op->getNumResults() && (isa<arith::ArithDialect>(op->getDialect()) ||
                              isa<UnrealizedConversionCastOp>(op)))
    return raiseScalar(op);
  if (isa<pto::TrapOp>(op)) {
    auto message = op->getAttrOfType<StringAttr>("message");
    tile::AssertOp::create(builder, make.loc,
                           make.fill({1, 1}, builder.getI1Type(), 0),
                           message ? message.getValue() : "the kernel trapped");
    return success();
  }
  if (auto gather = dyn_cast<pto::TGatherBOp>(op))
    return raiseBlockGather(gather);
  if (raiseGlobal(op) || raiseElementwise(op) || raiseReduction(op) ||
      raiseMove(op) || raiseSelection(op) || raiseIndexing(op) ||
      raiseSort(op) || raiseTable(op) || raiseStack(op))
    return success();
  return unsupported(op, isa_and_nonnull<pto::PTODialect>(op->getDialect())
                             ? "it exists only on Ascend"
                             : "it has no lowering");
}

} // namespace tilewright::raising
