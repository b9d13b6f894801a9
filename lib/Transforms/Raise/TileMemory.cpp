//===- TileMemory.cpp - One core's on-chip bytes, as variables ------------===//

#include "TileMemory.h"
#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Support/Values.h"

namespace tilewright::raising {
namespace {

using namespace tile;

/// If `inner` is a rectangle of `outer`, with its strides: where it starts.
std::optional<Rect> locate(const Window &inner, const Window &outer) {
  const Geometry &big = outer.geometry;
  Rect rect = inner.geometry.whole();
  if (!big.window(rect.rows, rect.cols).sameAs(inner.geometry))
    return std::nullopt;
  int64_t distance = inner.offset - outer.offset;
  for (; rect.row + rect.rows <= big.rows.extent; rect.row += big.rows.box)
    for (rect.col = 0; rect.col + rect.cols <= big.cols.extent;
         rect.col += big.cols.box) {
      if (big.offset(rect.row, rect.col) == distance)
        return rect;
      if (big.offset(rect.row, rect.col) > distance)
        break;
    }
  return std::nullopt;
}

} // namespace

TileMemory::TileMemory(Operation *function, Variables &variables,
                       OpBuilder &builder)
    : trace(function), variables(variables), builder(builder) {
  for (const Step &step : trace.steps())
    for (const Touch &touch : step.touches)
      if (touch.reads() &&
          isa<pto::TileBufType>(touch.access.operand->get().getType())) {
        unsigned slot = slotOf(touch);
        slots[slot].wanted = slots[slot].wanted | touch.may;
      }
  DataFlow flow(trace);
  for (const Flow &each : flow.flows()) {
    if (each.write->access.kind != Access::Write ||
        !isa<pto::TileBufType>(each.write->access.operand->get().getType()) ||
        !isa<pto::TileBufType>(each.read->access.operand->get().getType()))
      continue;
    unsigned from = slotOf(*each.write), to = slotOf(*each.read);
    reached[{each.write->access.operand, from}][to] |=
        each.partial || !each.write->may.contains(slots[to].wanted);
  }
}

unsigned TileMemory::slotOf(unsigned storage, const Window &window,
                            Type elementType) {
  const Geometry &geometry = window.geometry;
  auto [entry, isNew] = indices.try_emplace(
      {storage, window.offset, geometry.rows.normalized(),
       geometry.cols.normalized(), elementType.getAsOpaquePointer()},
      slots.size());
  if (isNew) {
    auto type = RankedTensorType::get(
        {geometry.rows.extent, geometry.cols.extent}, elementType);
    slots.push_back({storage, window, type, variables.declare(type)});
  }
  return entry->second;
}

unsigned TileMemory::slotOf(const Touch &touch) {
  return slotOf(
      trace.bufferOf(touch).storage, touch.referent.window,
      raisedType(pto::tileType(touch.access.operand->get()).getElementType()));
}

Bindings TileMemory::placesOf(Value handle) const {
  Bindings places;
  for (const Referent &referent : trace.referentsOf(handle))
    if (const TraceBuffer &buffer = trace.buffers()[referent.buffer];
        !buffer.dynamic && !buffer.slots)
      places.push_back({buffer.storage, referent.window});
  return places;
}

Binding TileMemory::receive(Value tile, const Geometry &geometry) {
  Binding place = {trace.numStorages() + homes.size(), {0, geometry}};
  unsigned slot = homes[place.storage] =
      slotOf(place.storage, place.window, typeOf(tile).getElementType());
  variables.write(slots[slot].variable, tile);
  return place;
}

void TileMemory::allocate(Operation *op) {
  for (const Referent &referent : trace.referentsOf(op->getResult(0)))
    if (const TraceBuffer &buffer = trace.buffers()[referent.buffer];
        buffer.scoped)
      for (const Slot &slot : slots)
        if (slot.storage == buffer.storage)
          variables.write(slot.variable, variables.undefined(slot.type));
}

/// `tile` inside `area`, and `old` outside.
Value TileMemory::merge(Value tile, Area area, Value old, Location loc) {
  TileBuilder make{{builder, loc}};
  Value all = make.constant(std::numeric_limits<int32_t>::max());
  if (constantOf(area.row) != 0)
    tile = make.fold<MaskOp>(old, area.row, all, tile);
  if (constantOf(area.col) != 0)
    tile = make.fold<MaskOp>(old, all, area.col, tile);
  return make.fold<MaskOp>(tile, make.add(area.row, area.rows),
                           make.add(area.col, area.cols), old);
}

Value TileMemory::update(const Slot &to, Value old, Window from, Value tile,
                         Area area, Location loc) {
  TileBuilder make{{builder, loc}};
  auto moved = [&](Value part, int64_t row, int64_t col) {
    Area target = {area.rows, area.cols, make.add(area.row, make.constant(row)),
                   make.add(area.col, make.constant(col))};
    if (part.getType() != to.type)
      part = make.fold<arith::BitcastOp>(to.type, part);
    return old.getDefiningOp<UndefOp>() ? part : merge(part, target, old, loc);
  };
  for (bool transposed : {false, true}) {
    Window source = from;
    if (transposed)
      source.geometry = from.geometry.transposed();
    std::optional<Rect> inside = locate(to.window, source);
    std::optional<Rect> around = locate(source, to.window);
    if (!inside && !around)
      continue;
    if (transposed) {
      tile = make.fold<TransposeOp>(tile);
      area = {area.cols, area.rows, area.col, area.row};
    }
    RankedTensorType type = typeOf(tile).clone(to.type.getShape());
    if (inside)
      return moved(make.fold<ExtractOp>(type, tile, make.constant(inside->row),
                                        make.constant(inside->col), false),
                   -inside->row, -inside->col);
    return moved(make.place(tile, shapeOf(old), make.constant(around->row),
                            make.constant(around->col)),
                 around->row, around->col);
  }
  int64_t first = std::min(from.offset, to.window.offset);
  auto view = [&](const Window &window) {
    return ViewAttr::of(builder.getContext(), window.geometry,
                        window.offset - first);
  };
  return OverlayOp::create(builder, loc, to.type, old, tile, area.row, area.col,
                           area.rows, area.cols, view(to.window), view(from));
}

Value TileMemory::readWindow(const Binding &place, Type elementType,
                             Location loc) {
  Slot slot = slots[slotOf(place.storage, place.window, elementType)];
  auto home = homes.find(place.storage);
  if (home == homes.end() || slots[home->second].variable == slot.variable)
    return variables.read(slot.variable);
  const Slot &source = slots[home->second];
  TileBuilder make{{builder, loc}};
  Area whole = {make.constant(source.type.getDimSize(0)),
                make.constant(source.type.getDimSize(1)), make.constant(0),
                make.constant(0)};
  return update(slot, variables.undefined(slot.type), source.window,
                variables.read(source.variable), whole, loc);
}

Value TileMemory::read(const Bindings &places, RankedTensorType type,
                       Location loc) {
  TileBuilder make{{builder, loc}};
  Value result;
  for (const Binding &place : places) {
    Value tile = readWindow(place, type.getElementType(), loc);
    if (place.transposed)
      tile = make.fold<TransposeOp>(tile);
    if (!place.window.exact)
      tile = make.fold<ExtractOp>(type, tile, place.row, place.col, false);
    result = result && place.condition
                 ? make.select(place.condition, tile, result)
                 : tile;
  }
  return result;
}

void TileMemory::write(OpOperand &handle, const Bindings &places, Value given,
                       Area written) {
  Location loc = handle.getOwner()->getLoc();
  TileBuilder make{{builder, loc}};
  Value zero = make.constant(0);
  for (const Binding &place : places) {
    Value tile = given;
    Area area = {written.rows, written.cols, written.row ? written.row : zero,
                 written.col ? written.col : zero};
    if (place.condition)
      area.rows = make.select(place.condition, area.rows, zero);
    unsigned from =
        slotOf(place.storage, place.window, typeOf(tile).getElementType());
    if (!place.window.exact) {
      Shape shape = {slots[from].type.getDimSize(0),
                     slots[from].type.getDimSize(1)};
      if (place.transposed)
        std::swap(shape[0], shape[1]);
      tile = make.place(tile, shape, place.row, place.col);
      area.row = make.add(area.row, place.row);
      area.col = make.add(area.col, place.col);
    }
    if (place.transposed) {
      tile = make.fold<TransposeOp>(tile);
      area = {area.cols, area.rows, area.col, area.row};
    }

    auto targets = reached.lookup({&handle, from});
    if (auto home = homes.find(place.storage); home != homes.end())
      targets[home->second] = true;
    for (auto [target, keepsOld] : targets) {
      const Slot &slot = slots[target];
      Value old = keepsOld ? variables.read(slot.variable)
                           : variables.undefined(slot.type);
      variables.write(slot.variable,
                      update(slot, old, place.window, tile, area, loc));
    }
  }
}

} // namespace tilewright::raising
