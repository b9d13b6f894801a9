//===- CoreRaiser.cpp - Scalars, handles and global memory ----------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"

namespace tilewright::raising {
namespace {

bool isHandle(Value value) { return isa<pto::TileBufType>(value.getType()); }

bool isComputable(Type type) {
  return type.isIndex() || type.isInteger(1) ||
         (type.isInteger() && pto::elementBytes(type)) || type.isF16() ||
         type.isBF16() || type.isF32() || type.isF64();
}

bool samePlace(const Place &a, const Place &b) {
  return a.storage == b.storage && a.window.offset == b.window.offset &&
         a.window.exact == b.window.exact &&
         a.window.geometry.sameAs(b.window.geometry);
}

} // namespace

CoreRaiser::CoreRaiser(const pto::KernelCore &core, ValueRange parameters,
                       Variables &variables, OpBuilder &builder)
    : core(core), variables(variables), builder(builder),
      index{builder, core.function->getLoc()},
      memory(core.function, variables, builder) {
  auto parameter = parameters.begin();
  for (BlockArgument argument : this->core.function.getArguments()) {
    Type type = signless(argument.getType());
    if (std::optional<pto::Identity> which = pto::getIdentity(argument))
      scalars.map(argument, identity(*which, type));
    else if (isa<pto::PtrType>(type))
      views[argument] = {*parameter++, index.constant(0), {}, {}};
    else
      scalars.map(argument, convert(*parameter++, argument.getType(), type));
  }
}

LogicalResult CoreRaiser::unsupported(Operation *op, const Twine &why) {
  return emitError(op->getLoc())
         << "'" << op->getName() << "' op cannot be compiled for the GPU"
         << (why.isTriviallyEmpty() ? "" : ": ") << why;
}

Value CoreRaiser::identity(pto::Identity which, Type type) {
  Value value;
  if (which == pto::Identity::Block)
    value = tile::BlockIdOp::create(builder, index.loc);
  else if (which == pto::Identity::Blocks)
    value = tile::NumBlocksOp::create(builder, index.loc);
  else
    value = index.constant(which == pto::Identity::SubBlock ? core.subBlock
                                                            : core.subBlocks);
  return type.isIndex() ? value : index.fold<arith::IndexCastOp>(type, value);
}

Variable CoreRaiser::variableOf(Value original, unsigned part) {
  auto [entry, isNew] = parts.try_emplace({original, part});
  if (isNew)
    entry->second =
        variables.declare(part == Scalar  ? signless(original.getType())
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
    Places possible = memory.placesOf(target), actual = handles.lookup(source);
    if (!isHandle(source) || llvm::any_of(actual, [&](const Place &place) {
          return !place.window.exact ||
                 llvm::none_of(possible, [&](const Place &p) {
                   return samePlace(p, place);
                 });
        }))
      return unsupported(op, "only scalars, and tiles at constant offsets, can "
                             "pass through control flow");
    Area shape = valid(source);
    writes.append({{variableOf(target, Rows), shape.rows},
                   {variableOf(target, Cols), shape.cols}});
    for (auto [number, place] : llvm::enumerate(possible)) {
      Value always = arith::ConstantIntOp::create(builder, index.loc, 1, 1);
      Value chosen = arith::ConstantIntOp::create(builder, index.loc, 0, 1);
      for (const Place &each : actual)
        if (samePlace(each, place))
          chosen = index.fold<arith::OrIOp>(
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
    Places places = memory.placesOf(target);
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
                               signless(type.getElementType()));
}

Area CoreRaiser::valid(Value handle) {
  pto::TileSpec spec = pto::tileType(handle).getSpec();
  auto extent = [&](int64_t inType, Part part) {
    return inType == pto::TileSpec::kDynamic
               ? variables.read(variableOf(handle, part))
               : index.constant(inType);
  };
  return {extent(spec.validRows, Rows), extent(spec.validCols, Cols)};
}

void CoreRaiser::setValidShape(Value handle) {
  auto maker = handle.getDefiningOp<pto::HandleOpInterface>();
  if (!maker)
    return;
  pto::TileBufType type = pto::tileType(handle);
  Area shape = {index.constant(type.getRows()), index.constant(type.getCols())};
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
  return memory.read(handles.at(handle), tensorType(handle), index.loc);
}

Value CoreRaiser::resize(Value tile, ArrayRef<int64_t> shape) {
  Value zero = index.constant(0);
  return index.fold<tile::ExtractOp>(tile::typeOf(tile).clone(shape), tile,
                                     zero, zero, false);
}

Value CoreRaiser::readAs(Value handle, ArrayRef<int64_t> shape) {
  return resize(read(handle), shape);
}

void CoreRaiser::write(Operation *op, Value tile, Area area) {
  OpOperand &dst = op->getOpOperands().back();
  memory.write(dst, handles.at(dst.get()),
               resize(tile, tensorType(dst.get()).getShape()), area);
}

void CoreRaiser::receive(Value handle, Value tile) {
  handles[handle] = {memory.receive(tile, pto::tileType(handle).getGeometry())};
  setValidShape(handle);
}

LogicalResult CoreRaiser::raiseView(WindowOpInterface op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  auto subview = dyn_cast<pto::SubViewOp>(*op);
  Places places;
  for (Place place : handles.at(source)) {
    if (!place.window.exact) {
      RankedTensorType from = tensorType(source), to = tensorType(result);
      bool flips = from.getShape() != to.getShape() && !subview;
      if (subview) {
        place.row = index.add(place.row, scalar(subview.getRow()));
        place.col = index.add(place.col, scalar(subview.getCol()));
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
    SmallVector<Window, 1> windows = op.getWindows(place.window);
    for (auto [number, window] : llvm::enumerate(windows)) {
      Place &next =
          places.emplace_back(Place{place.storage, window, place.condition});
      // The constant part of an offset is in the window already.
      auto dynamicPart = [&](Value offset) {
        return constantOf(offset) ? index.constant(0) : scalar(offset);
      };
      if (!window.exact) {
        next.row = dynamicPart(subview.getRow());
        next.col = dynamicPart(subview.getCol());
      }
      if (windows.size() == 1)
        continue;
      next.condition = index.fold<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                                 scalar(op->getOperand(1)),
                                                 index.constant(number));
      if (place.condition)
        next.condition =
            index.fold<arith::AndIOp>(next.condition, place.condition);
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
  Value result = op->getResult(0);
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
      select && !isComputable(result.getType())) {
    auto choose = [&](Value source) { return send(op, result, source); };
    if (failed(variables.buildIf(
            index.loc, scalar(select.getCondition()),
            [&] { return choose(select.getTrueValue()); },
            [&] { return choose(select.getFalseValue()); })))
      return failure();
    arrive(result, result);
    return success();
  }
  if (!llvm::all_of(op->getOperandTypes(), isComputable) ||
      !llvm::all_of(op->getResultTypes(), isComputable))
    return unsupported(op);
  if (isa<UnrealizedConversionCastOp>(op)) {
    if (op->getNumOperands() != 1 ||
        signless(op->getOperand(0).getType()) != signless(result.getType()))
      return unsupported(op);
    scalars.map(result, scalar(op->getOperand(0)));
    return success();
  }
  Operation *copy = builder.clone(*op, scalars);
  SmallVector<Value> folded;
  if (succeeded(builder.tryFold(copy, folded)) && !folded.empty())
    scalars.map(op->getResults(), folded);
  return success();
}

LogicalResult CoreRaiser::raiseTransfer(Operation *op, Value window,
                                        Value handle) {
  GlobalView view = views.at(window);
  RankedTensorType type = tensorType(handle);
  if (view.strides.size() == 1)
    view.strides.insert(view.strides.begin(),
                        type.getDimSize(1) == 1
                            ? view.strides[0]
                            : index.mul(view.shape[0], view.strides[0]));
  size_t first = 0;
  while (first + 2 < view.shape.size() && constantOf(view.shape[first]) == 1)
    ++first;
  for (size_t d = first + 1; d + 1 < view.shape.size(); ++d)
    if (constantOf(view.shape[d]) != 1)
      return unsupported(op, "its rows come from more than one dimension");
  Value rowStride = view.strides[first], colStride = view.strides.back();
  Area area = valid(handle);

  // Every access runs along rows: a column-major one is of the transpose.
  bool transposed = constantOf(rowStride) == 1 &&
                    (constantOf(colStride) != 1 || type.getDimSize(1) == 1);
  if (transposed) {
    std::swap(rowStride, colStride);
    std::swap(area.rows, area.cols);
    type = type.clone({type.getDimSize(1), type.getDimSize(0)});
  }
  auto orient = [&](Value tile) {
    return transposed ? index.fold<tile::TransposeOp>(tile) : tile;
  };
  if (auto store = dyn_cast<pto::TStoreOp>(op)) {
    Type from = pto::tileType(handle).getElementType();
    Type to = store.getDst().getType().getElementType();
    Value tile = read(handle);
    if (pto::elementBytes(from) != pto::elementBytes(to) || store.accumulates())
      tile = convert(tile, from, to);
    tile::StoreOp::create(builder, index.loc, view.base, view.offset, rowStride,
                          colStride, area.rows, area.cols, orient(tile),
                          store.accumulates());
    return success();
  }
  write(op,
        orient(tile::LoadOp::create(builder, index.loc, type, view.base,
                                    view.offset, rowStride, colStride,
                                    area.rows, area.cols)),
        valid(handle));
  return success();
}

LogicalResult CoreRaiser::raiseGlobal(Operation *op) {
  if (auto load = dyn_cast<pto::TLoadOp>(op))
    return raiseTransfer(op, load.getSrc(), load.getDst());
  if (auto store = dyn_cast<pto::TStoreOp>(op))
    return raiseTransfer(op, store.getDst(), store.getSrc());
  GlobalView view = views.at(op->getOperand(0));
  auto operands = llvm::map_to_vector(op->getOperands().drop_front(),
                                      [&](Value v) { return scalar(v); });
  ArrayRef<Value> first = ArrayRef(operands).take_front(operands.size() / 2);
  ArrayRef<Value> second = ArrayRef(operands).drop_front(first.size());
  if (isa<pto::MakeTensorViewOp>(op)) {
    view.shape.assign(first);
    view.strides.assign(second);
  } else if (isa<pto::PartitionViewOp>(op)) {
    for (auto [offset, stride] : llvm::zip(first, view.strides))
      view.offset = index.add(view.offset, index.mul(offset, stride));
    view.shape.assign(second);
  } else {
    view.offset = index.add(view.offset, operands[0]);
  }

  if (auto load = dyn_cast<pto::LoadScalarOp>(op)) {
    scalars.map(load.getValue(),
                tile::LoadScalarOp::create(builder, index.loc,
                                           signless(load.getType()), view.base,
                                           view.offset)
                    .getResult());
  } else if (isa<pto::StoreScalarOp>(op)) {
    Value one = index.constant(1);
    Value tile = tile::SplatOp::create(
        builder, index.loc,
        RankedTensorType::get({1, 1}, operands[1].getType()), operands[1]);
    tile::StoreOp::create(builder, index.loc, view.base, view.offset, one, one,
                          one, one, tile, false);
  } else {
    views[op->getResult(0)] = view;
  }
  return success();
}

LogicalResult CoreRaiser::raise(Operation *op) {
  index.loc = op->getLoc();
  for (Type type : op->getResultTypes()) {
    auto multi = dyn_cast<pto::MultiTileBufType>(type);
    auto handle =
        multi ? multi.getSlotType() : dyn_cast<pto::TileBufType>(type);
    if (handle ? !isComputable(handle.getElementType())
               : type.isIntOrFloat() && !isComputable(type))
      return unsupported(op, "it has an element type that the GPU lacks");
  }
  // The threads of a block are ordered by barriers of our own.
  if (op->hasTrait<pto::OnlyOrders>() || isa<pto::FifoInitOpInterface>(op))
    return success();
  if (isa<BufferOpInterface, WindowOpInterface, pto::ImportReservedBufferOp,
          pto::SetValidShapeOp>(op))
    return raiseHandle(op);
  if (isa<pto::MakeTensorViewOp, pto::PartitionViewOp, pto::AddPtrOp,
          pto::LoadScalarOp, pto::StoreScalarOp, pto::TLoadOp, pto::TStoreOp>(
          op))
    return raiseGlobal(op);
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
  return raiseCompute(op);
}

} // namespace tilewright::raising
