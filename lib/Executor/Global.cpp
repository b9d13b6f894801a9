//===- Global.cpp - Ops on global memory and on the stack -----------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

namespace tilewright::exec {
namespace {

using namespace pto;

Element elementOf(Value window) {
  return Element(cast<PartitionViewType>(window.getType()).getElementType());
}

bool holds(WaitCondition condition, int64_t signal, int64_t value) {
  std::array results = {signal == value, signal != value, signal > value,
                        signal >= value, signal < value,  signal <= value};
  return results[static_cast<size_t>(condition)];
}

} // namespace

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
    bool observed = pipes || block.launch.arguments[window.argument].observer;
    bool byColumn = std::abs(part.strides[0]) < std::abs(part.strides[1]);
    GlobalRef line = part;
    line.shape[byColumn] = observed ? 1 : line.shape[byColumn];
    for (int64_t i = 0; i < (observed ? part.shape[byColumn] : 1); ++i) {
      if (base = global(handle, line.span(), stores); !base)
        return Progress::Failed;
      line.offset += part.strides[byColumn];
    }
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
      .Case([&](TLoadOp load) {
        TileRef tile = ref(load.getDst());
        return transfer(load.getSrc(), matrix(load.getDst()), tile.rows,
                        tile.cols, false, false);
      })
      .Case([&](TStoreOp store) {
        TileRef tile = ref(store.getSrc());
        return transfer(store.getDst(), matrix(store.getSrc()), tile.rows,
                        tile.cols, true, store.accumulates());
      })
      .Case([&](LoadScalarOp load) {
        std::byte *address = scalarAt(load.getPtr(), load.getOffset(), false);
        if (address)
          env[load.getValue()] = Element(load.getType()).load(address);
        return doneIf(address);
      })
      .Case([&](StoreScalarOp store) {
        std::byte *address = scalarAt(store.getPtr(), store.getOffset(), true);
        if (address)
          Element(store.getValue().getType())
              .store(address, env.get<Number>(store.getValue()));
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
      .Default([&](Operation *) { return runCommunication(op); });
}

/// There is one rank, so every peer's memory is this one's.
Progress Core::runCommunication(Operation *op) {
  if (!isa<TPutOp, TNotifyOp, TWaitOp>(op))
    return fail("cannot run on the CPU");
  Value window = op->getOperand(0);
  SmallVector<int64_t, 2> shape = env.get<GlobalRef>(window).shape;
  if (llvm::any_of(shape, [](int64_t extent) { return extent <= 0; }))
    return Progress::Done;
  if (isa<TWaitOp>(op) && block.launch.singleRank)
    return Progress::Done;
  if (!global(window, env.get<GlobalRef>(window).span(), false))
    return Progress::Failed;
  touched.clear();
  // A notification goes to the window's first element.
  int64_t cols = isa<TNotifyOp>(op) ? 1 : shape.back();
  int64_t rows =
      isa<TNotifyOp>(op) ? 1 : ShapedType::getNumElements(shape) / cols;
  Dense staged(rows, cols, elementOf(window));

  if (auto put = dyn_cast<TPutOp>(op)) {
    Progress read =
        transfer(put.getSrc(), staged.matrix(), rows, cols, false, false);
    return read != Progress::Done
               ? read
               : transfer(window, staged.matrix(), rows, cols, true,
                          put.getAtomicType() == AtomicType::Add);
  }
  if (auto notify = dyn_cast<TNotifyOp>(op)) {
    staged.matrix().set(0, 0, env.get<Number>(notify.getValue()));
    return transfer(window, staged.matrix(), 1, 1, true,
                    notify.getNotifyOp() == NotifyKind::AtomicAdd);
  }
  auto wait = cast<TWaitOp>(op);
  if (transfer(window, staged.matrix(), rows, cols, false, false) !=
      Progress::Done)
    return Progress::Failed;
  for (int64_t i = 0; i < rows * cols; ++i)
    if (!holds(wait.getCmp(), staged.matrix().get(0, i).integer,
               env.integer(wait.getValue())))
      return Progress::Blocked;
  return Progress::Done;
}

} // namespace tilewright::exec
