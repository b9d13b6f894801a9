//===- CoreWriter.cpp - What both kinds of core write alike ---------------===//

#include "CoreWriter.h"
#include "../Unlikely.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/PipeOps.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::placing {
namespace {

SmallVector<Value> scalarsAmong(ValueRange values) {
  return llvm::filter_to_vector(values,
                                [](Value each) { return !tile::isTile(each); });
}

/// Nothing if `arith` has no such rounding.
Value convertScalar(const tile::IndexBuilder &index, tile::ConvertOp op,
                    Value x) {
  Type from = x.getType(), to = op.getType(), f32 = index.builder.getF32Type();
  bool narrows = from.getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth();
  if (op.getSaturate())
    return {};
  if (from.isInteger() && to.isInteger())
    return narrows                ? index.fold<arith::TruncIOp>(to, x)
           : op.getFromUnsigned() ? index.fold<arith::ExtUIOp>(to, x)
                                  : index.fold<arith::ExtSIOp>(to, x);
  if (op.getRounding() != (to.isInteger() ? tile::RoundingMode::TowardZero
                                          : tile::RoundingMode::NearestEven))
    return {};
  if (to.isInteger())
    return op.getToUnsigned() ? index.fold<arith::FPToUIOp>(to, x)
                              : index.fold<arith::FPToSIOp>(to, x);
  if (from.isInteger())
    return op.getFromUnsigned() ? index.fold<arith::UIToFPOp>(to, x)
                                : index.fold<arith::SIToFPOp>(to, x);
  if (!narrows)
    x = index.fold<arith::ExtFOp>(to.isF64() ? to : f32, x);
  return x.getType() == to ? x : index.fold<arith::TruncFOp>(to, x);
}

} // namespace

LogicalResult CoreWriter::run(const Fifos &fifos, StringRef peer) {
  Block &body = division.function->getRegion(0).front();
  mapping.map(body.getArguments(), function.getArguments());
  declare(fifos, peer);
  if (failed(writeBlock(body)))
    return failure();
  func::ReturnOp::create(builder, function.getLoc());
  return success();
}

void CoreWriter::declare(const Fifos &fifos, StringRef peer) {
  Type i32 = builder.getI32Type();
  for (auto [entry, fifo] : llvm::zip(division.crossings, fifos.all)) {
    auto [id, toVector] = entry.second;
    Location loc = entry.first.getLoc();
    std::string name =
        (toVector ? "to_vector" : "to_cube") + std::to_string(id);
    Value buffer, slots;
    if (toVector == isCube())
      buffer =
          pto::ImportReservedBufferOp::create(builder, loc, i32, name, peer);
    else
      buffer = pto::ReserveBufferOp::create(
          builder, loc, i32, name, fifo.reserveBytes,
          toVector ? pto::AddressSpace::Vec : pto::AddressSpace::Mat, nullptr,
          true);
    if (fifos.bytesOfBlock) {
      Value all = function.getArguments().back();
      Value block = index.fold<arith::IndexCastOp>(
          builder.getIndexType(),
          pto::GetBlockIdxOp::create(builder, loc, builder.getI64Type()));
      Value start = index.mul(block, index.constant(fifos.bytesOfBlock / 4));
      slots = pto::AddPtrOp::create(
          builder, loc, all.getType(), all,
          index.add(start, index.constant(fifo.offset / 4)));
    }
    auto number = [&](int64_t n) { return builder.getIntegerAttr(i32, n); };
    auto create = [&]<typename Op>(Op) {
      Op::create(builder, loc, slots, Value(), toVector ? buffer : Value(),
                 toVector ? Value() : buffer, number(entry.second.id),
                 builder.getI8IntegerAttr(toVector ? 1 : 2),
                 number(fifo.slotBytes), number(fifo.slots), nullptr, nullptr,
                 nullptr);
    };
    isCube() ? create(pto::AicInitializePipeOp())
             : create(pto::AivInitializePipeOp());
  }
}

LogicalResult CoreWriter::writeScalar(Operation *op) {
  auto asIndex = [&](Value number) {
    return index.fold<arith::IndexCastOp>(builder.getIndexType(), number);
  };
  if (isa<arith::ArithDialect>(op->getDialect()))
    return success(builder.clone(*op, mapping));
  Value result =
      llvm::TypeSwitch<Operation *, Value>(op)
          .Case([&](tile::BlockIdOp) {
            return asIndex(pto::GetBlockIdxOp::create(builder, index.loc,
                                                      builder.getI64Type()));
          })
          .Case([&](tile::NumBlocksOp) {
            return asIndex(pto::GetBlockNumOp::create(builder, index.loc,
                                                      builder.getI64Type()));
          })
          .Case([&](tile::ConvertOp convert) {
            return convertScalar(index, convert, scalar(convert.getSource()));
          })
          .Case([&](tile::LoadScalarOp load) -> Value {
            if (division.hasMatmuls && division.isUpdated(load.getBase()))
              return {};
            Value base = scalar(load.getBase());
            Value read = pto::LoadScalarOp::create(
                builder, index.loc, pto::elementTypeOf(base.getType()), base,
                scalar(load.getOffset()));
            if (read.getType() == load.getType())
              return read;
            return UnrealizedConversionCastOp::create(builder, index.loc,
                                                      load.getType(), read)
                .getResult(0);
          })
          .Default(Value());
  if (!result)
    return refuse(op, isa<tile::LoadScalarOp>(op)
                          ? "one core may read this number while another "
                            "writes it"
                          : "the scalar unit has no such op");
  mapping.map(op->getResult(0), result);
  return success();
}

LogicalResult CoreWriter::writeBlock(Block &block) {
  auto arriveAll = [&](ValueRange values) {
    for (Value value : values)
      if (tile::isTile(value))
        arrive(value);
  };
  arriveAll(block.getArguments());
  for (Operation &op : block.without_terminator()) {
    index.loc = op.getLoc();
    bool hasTiles = llvm::any_of(op.getOperands(), tile::isTile) ||
                    llvm::any_of(op.getResults(), tile::isTile);
    if (failed(isa<scf::SCFDialect>(op.getDialect()) ? writeControl(&op)
               : hasTiles                            ? write(&op)
                                                     : writeScalar(&op)))
      return failure();
    index.loc = op.getLoc();
    arriveAll(op.getResults());
  }
  return success();
}

SmallVector<Value> CoreWriter::pass(ValueRange sources, ValueRange targets) {
  // All are read before any is written, so that tiles can be swapped.
  SmallVector<std::pair<Value, Value>> staged;
  for (auto [source, target] : llvm::zip(sources, targets))
    if (tile::isTile(source) && !isCube() && mapping.contains(target) &&
        source != target) {
      Value carrier = mapping.lookup(target);
      staged.emplace_back(allocate(pto::tileType(carrier).getSpec()), carrier);
      fillCarrier(staged.back().first, source);
    }
  for (auto [source, carrier] : staged)
    make("tmov", {source, carrier});
  return llvm::map_to_vector(scalarsAmong(sources),
                             [&](Value each) { return scalar(each); });
}

LogicalResult CoreWriter::writeControl(Operation *op) {
  // Tiles stay in carriers, and only scalars are operands and results.
  auto loop = dyn_cast<scf::ForOp>(op);
  auto repeat = dyn_cast<scf::WhileOp>(op);
  ValueRange carried = loop     ? ValueRange(loop.getRegionIterArgs())
                       : repeat ? repeat.getBeforeArguments()
                                : ValueRange();
  ValueRange twins = repeat ? repeat.getAfterArguments() : carried;
  for (Value each :
       llvm::concat<Value>(op->getResults(), repeat ? carried : ValueRange())) {
    // Messages call a carrier by the name of what it is given.
    if (loop)
      index.loc =
          loop.getYieldedValues()[cast<OpResult>(each).getResultNumber()]
              .getLoc();
    if (Value carrier = tile::isTile(each) ? carrierOf(each) : Value())
      mapping.map(each, carrier);
  }
  index.loc = op->getLoc();
  for (auto [twin, result] : llvm::zip(twins, op->getResults()))
    if (mapping.contains(result))
      mapping.map(twin, mapping.lookup(result));

  OperationState state(op->getLoc(), op->getName());
  for (Value bound : op->getOperands().drop_back(carried.size()))
    state.addOperands(scalar(bound));
  state.addOperands(pass(op->getOperands().take_back(carried.size()), carried));
  state.addTypes(
      llvm::to_vector(ValueRange(scalarsAmong(op->getResults())).getTypes()));
  for ([[maybe_unused]] Region &region : op->getRegions())
    state.addRegion();
  Operation *made = builder.create(state);
  for (auto [from, to] : llvm::zip(op->getRegions(), made->getRegions())) {
    if (from.empty())
      continue;
    Block *block = builder.createBlock(&to);
    for (Value argument : scalarsAmong(from.getArguments()))
      mapping.map(argument,
                  block->addArgument(argument.getType(), argument.getLoc()));
    if (failed(writeBlock(from.front())))
      return failure();
    Operation *end = from.front().getTerminator();
    index.loc = op->getLoc();
    if (auto test = dyn_cast<scf::ConditionOp>(end))
      scf::ConditionOp::create(builder, index.loc, scalar(test.getCondition()),
                               pass(test.getArgs(), op->getResults()));
    else
      scf::YieldOp::create(
          builder, index.loc,
          pass(end->getOperands(),
               loop || repeat ? carried : ValueRange(op->getResults())));
  }
  builder.setInsertionPointAfter(made);
  mapping.map(scalarsAmong(op->getResults()), made->getResults());
  if (loop)
    leave(loop);
  return success();
}

Operation *CoreWriter::make(const Twine &name, ValueRange operands,
                            ArrayRef<NamedAttribute> attributes) {
  return builder.create(index.loc, builder.getStringAttr("pto." + name),
                        operands, {}, attributes);
}

Value CoreWriter::allocate(pto::TileSpec spec, Extents valid) {
  for (auto [each, inType] :
       llvm::zip(valid, std::array{&spec.validRows, &spec.validCols}))
    if (each) {
      *inType = constantOf(each).value_or(pto::TileSpec::kDynamic);
      each = constantOf(each) ? nullptr : each;
    }
  return pto::AllocTileOp::create(
      builder, index.loc, pto::TileBufType::get(builder.getContext(), spec),
      Value(), valid[0], valid[1]);
}

Value CoreWriter::reshape(Value handle, const pto::TileSpec &spec) {
  auto type = pto::TileBufType::get(builder.getContext(), spec);
  if (type == handle.getType())
    return handle;
  return pto::TReshapeOp::create(builder, index.loc, type, handle);
}

Value CoreWriter::restrict(Value handle, Extents valid) {
  pto::TileSpec spec = pto::tileType(handle).getSpec();
  if (constantOf(isPartial(handle, valid)) == 0)
    return handle;
  spec.validRows = constantOf(valid[0]).value_or(pto::TileSpec::kDynamic);
  spec.validCols = constantOf(valid[1]).value_or(pto::TileSpec::kDynamic);
  Value zero = index.constant(0);
  return pto::SubViewOp::create(
      builder, index.loc, pto::TileBufType::get(builder.getContext(), spec),
      handle, zero, zero, builder.getDenseI64ArrayAttr({spec.rows, spec.cols}),
      valid[0], valid[1]);
}

Extents CoreWriter::clip(Extents given, Shape shape, Extents start) {
  for (auto [each, most, first] : llvm::zip(given, shape, start)) {
    each = first ? index.sub(each, first) : each;
    each = index.fold<arith::MaxSIOp>(index.min(each, index.constant(most)),
                                      index.constant(0));
  }
  return given;
}

Value CoreWriter::windowOf(Value base, Value offset, Extents valid,
                           Extents strides) {
  MLIRContext *context = builder.getContext();
  Type element = pto::elementTypeOf(base.getType());
  bool runsDown = constantOf(strides[1]) != 1 && constantOf(strides[0]) == 1;
  Value start =
      pto::AddPtrOp::create(builder, index.loc, base.getType(), base, offset);
  Value view = pto::MakeTensorViewOp::create(
      builder, index.loc,
      pto::TensorViewType::get(
          context, {ShapedType::kDynamic, ShapedType::kDynamic}, element),
      start, valid, strides,
      runsDown ? pto::ViewLayoutAttr::get(context, pto::ViewLayout::DN)
               : nullptr);
  auto shape = llvm::map_to_vector(valid, [](Value extent) {
    return constantOf(extent).value_or(ShapedType::kDynamic);
  });
  Value zero = index.constant(0);
  return pto::PartitionViewOp::create(
      builder, index.loc, pto::PartitionViewType::get(context, shape, element),
      view, ValueRange{zero, zero}, valid);
}

Value CoreWriter::isPartial(Value handle, Extents valid) {
  pto::TileSpec spec = pto::tileType(handle).getSpec();
  Value rows = index.less(valid[0], index.constant(spec.validRows));
  return index.fold<arith::OrIOp>(
      rows, index.less(valid[1], index.constant(spec.validCols)));
}

Value CoreWriter::isNotEmpty(Extents valid) {
  Value all = index.fold<arith::ConstantOp>(builder.getBoolAttr(true));
  for (Value each : valid)
    if (!isPositive(each))
      all = index.fold<arith::AndIOp>(index.less(index.constant(0), each), all);
  return all;
}

void CoreWriter::when(Value condition, function_ref<void()> yes,
                      function_ref<void()> no) {
  if (std::optional<int64_t> known = constantOf(condition)) {
    if (function_ref<void()> arm = *known ? yes : no)
      arm();
    return;
  }
  auto branch = scf::IfOp::create(builder, index.loc, condition, bool(no));
  OpBuilder::InsertionGuard guard(builder);
  for (auto [region, arm] :
       llvm::zip(branch->getRegions(), std::array{yes, no}))
    if (arm) {
      builder.setInsertionPointToStart(&region.front());
      arm();
    }
}

void CoreWriter::whenRarely(Value condition, function_ref<void()> rare,
                            function_ref<void()> usual) {
  when(condition, rare, usual);
  if (!constantOf(condition))
    std::prev(builder.getInsertionPoint())
        ->setDiscardableAttr(kUnlikelyAttrName, builder.getUnitAttr());
}

Value CoreWriter::negate(Value condition) {
  return index.fold<arith::XOrIOp>(
      condition, index.fold<arith::ConstantOp>(builder.getBoolAttr(true)));
}

void CoreWriter::pad(Value handle, Extents valid, pto::Pad with) {
  pto::TileSpec spec = pto::wholly(pto::tileType(handle).getSpec());
  spec.pad = static_cast<int64_t>(with);
  whenRarely(isPartial(handle, valid), [&] {
    make("tfillpad", {restrict(handle, valid), reshape(handle, spec)});
  });
}

void CoreWriter::load(Value handle, Extents valid,
                      function_ref<Value()> window) {
  when(isNotEmpty(valid),
       [&] { make("tload", {window(), restrict(handle, valid)}); });
}

void CoreWriter::store(tile::StoreOp op, Value handle, Value window) {
  Operation *made = make("tstore", {handle, window});
  if (op.getAccumulate())
    cast<pto::TStoreOp>(made).setAtomicType(pto::AtomicType::Add);
}

void CoreWriter::push(Value tile, Value handle) {
  auto create = [&]<typename Op>(Op) {
    Op::create(builder, index.loc, handle, Value(),
               division.crossings.lookup(tile).id, division.isHalved());
  };
  isCube() ? create(pto::TPushToAivOp()) : create(pto::TPushToAicOp());
}

Value CoreWriter::pop(Value tile, const pto::TileSpec &spec) {
  auto create = [&]<typename Op>(Op) -> Value {
    return Op::create(builder, index.loc,
                      pto::TileBufType::get(builder.getContext(), spec),
                      Value(), Value(), Value(),
                      division.crossings.lookup(tile).id, division.isHalved());
  };
  return isCube() ? create(pto::TPopFromAivOp()) : create(pto::TPopFromAicOp());
}

} // namespace tilewright::placing
