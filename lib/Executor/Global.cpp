//===- Global.cpp - Ops on global memory and on the stack -----------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cstring>

namespace tilewright::exec {

using namespace pto;

Progress Core::transfer(Value handle, const Matrix &tile, int64_t rows,
                        int64_t cols, bool stores, bool accumulates) {
  GlobalRef window = env.get<GlobalRef>(handle);
  Element element = elementOf(handle);
  bool column = tile.geometry.cols.extent == 1;
  // Rows lie at one stride, unless several dimensions make them up.
  int64_t batch = window.shape.size() > 2 ? 1 : rows;
  for (int64_t first = 0; first < rows && cols > 0; first += batch) {
    GlobalRef part = {
        window.argument,
        window.rowOffset(first, column),
        {batch, cols},
        {window.rowOffset(1, column) - window.offset, window.colStride()}};
    // An observer hears of the rows alone, and not of what lies between them.
    std::byte *base = nullptr;
    bool observed =
        isChecked() || block.run.launch.arguments[window.argument].observer;
    bool byColumn = std::abs(part.strides[0]) < std::abs(part.strides[1]);
    GlobalRef line = part;
    line.shape[byColumn] = observed ? 1 : line.shape[byColumn];
    for (int64_t i = 0; i < (observed ? part.shape[byColumn] : 1); ++i) {
      if (base = global(handle, line.span(), stores); !base)
        return Progress::Failed;
      line.offset += part.strides[byColumn];
    }
    if (!computes())
      continue;
    int64_t size = element.bytes();
    Matrix memory = {base + part.offset * size,
                     {{batch, 1, batch > 1 ? part.strides[0] * size : 0},
                      {cols, 1, cols > 1 ? part.strides[1] * size : 0},
                      size},
                     element};
    if (!stores)
      copy(memory, {0, 0, batch, cols}, tile, first);
    else if (!accumulates)
      copy(tile, {first, 0, batch, cols}, memory);
    for (int64_t i = 0; accumulates && i < batch; ++i)
      for (int64_t j = 0; j < cols; ++j)
        memory.set(i, j,
                   element.apply(ScalarFunction::Add, memory.get(i, j),
                                 element.convertFrom(tile.element,
                                                     tile.get(first + i, j))));
  }
  return Progress::Done;
}

Progress Core::transferTile(Value handle, Value tile, Matrix elements,
                            bool stores, bool accumulates) {
  GlobalRef window = env.get<GlobalRef>(handle);
  Rect rect = window.moved(tileType(tile), ref(tile).rows, ref(tile).cols);
  // Pairs of 4-bit values move whole.
  elements.packing = {1, 1};
  std::optional<ViewLayout> boxes = findBoxes(current, window);
  if (!boxes)
    return transfer(handle, elements, rect.rows, rect.cols, stores,
                    accumulates);
  Element element = elementOf(handle);
  return forEach(rect, [&](int64_t i, int64_t j) {
    int64_t offset =
        window.boxedOffset(i, j, *boxes, elementsPerBlock(element));
    std::byte *base = global(handle, {offset, offset + 1}, stores);
    if (!base)
      return Progress::Failed;
    if (!computes())
      return Progress::Done;
    std::byte *far = base + offset * element.bytes(), *near = elements.at(i, j);
    if (accumulates)
      element.store(far, element.apply(ScalarFunction::Add, element.load(far),
                                       element.load(near)));
    else
      std::memcpy(stores ? far : near, stores ? near : far, element.bytes());
    return Progress::Done;
  });
}

Progress Core::runGlobal(Operation *op) {
  auto scalarAt = [&](Value pointer, Value index, bool writes) -> std::byte * {
    GlobalRef array = env.get<GlobalRef>(pointer);
    array.shape = {1, 1};
    array.strides = {1, 1};
    int64_t offset = array.rowOffset(env.integer(index), false);
    std::byte *base = global(pointer, {offset, offset + 1}, writes);
    Type type = cast<PtrType>(pointer.getType()).getElementType();
    return base ? base + offset * elementBytes(type) : nullptr;
  };
  auto arrayAt = [&](auto access) -> Number * {
    int64_t flat = 0;
    for (auto [index, extent] : llvm::zip(
             access.getIndices(), access.getArray().getType().getShape())) {
      if (env.integer(index) < 0 || env.integer(index) >= extent) {
        fail("is out of bounds: it takes element " + Twine(env.integer(index)) +
             " of " + Twine(extent));
        return nullptr;
      }
      flat = flat * extent + env.integer(index);
    }
    return &(*env.get<LocalArray>(access.getArray()))[flat];
  };
  auto doneIf = [](const void *found) {
    return found ? Progress::Done : Progress::Failed;
  };
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case<TLoadOp, TPrefetchOp>([&](auto load) {
        return transferTile(load.getSrc(), load.getDst(), matrix(load.getDst()),
                            false, false);
      })
      .Case([&](TStoreOp store) {
        Value tile = store.getSrc(), window = store.getDst();
        std::optional<Dense> converted;
        if (tileType(tile).getSpace() == AddressSpace::Acc) {
          std::optional<Fixpipe> fixpipe = readFixpipe(
              env[store.getScale()], ref(tile).cols, store.clampsAtZero());
          if (!fixpipe)
            return Progress::Failed;
          if (computes())
            converted =
                fixpipe->apply(matrix(tile), valid(tile), elementOf(window));
        }
        return transferTile(window, tile,
                            converted ? converted->matrix() : matrix(tile),
                            true, store.accumulates());
      })
      .Case([&](LoadScalarOp load) {
        std::byte *address = scalarAt(load.getPtr(), load.getOffset(), false);
        if (address)
          env[load.getValue()] = Element(load.getType()).load(address);
        return doneIf(address);
      })
      .Case([&](StoreScalarOp store) {
        std::byte *address = scalarAt(store.getPtr(), store.getOffset(), true);
        Element element(store.getValue().getType());
        if (address && computes())
          element.store(address, env.get<Number>(store.getValue()));
        if (address && !touched.empty())
          std::memcpy(&touched.back().stored.emplace(), address,
                      element.bytes());
        return doneIf(address);
      })
      .Case([&](DeclareLocalArrayOp declare) {
        env[declare.getResult()] = std::make_shared<std::vector<Number>>(
            ShapedType::getNumElements(declare.getType().getShape()));
        return Progress::Done;
      })
      .Case([&](LocalArrayGetOp get) {
        Number *element = arrayAt(get);
        if (element)
          env[get.getValue()] = *element;
        return doneIf(element);
      })
      .Case([&](LocalArraySetOp set) {
        Number *element = arrayAt(set);
        if (element)
          *element = env.get<Number>(set.getValue());
        return doneIf(element);
      })
      .Default([&](Operation *) { return runSelection(op); });
}

} // namespace tilewright::exec
