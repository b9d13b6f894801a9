//===- Global.cpp - Ops on global memory ----------------------------------===//

#include "Builder.h"

#include "tilewright/Dialect/Tile/RingOps.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::cpu {
namespace {

using namespace tile;

/// Wide enough that no sum of an offset and strides overflows.
using Offset = __int128;

/// The buffer that an op reaches through its first operand. Offsets count
/// elements.
struct Memory {
  Memory(Builder &builder, Operation *op)
      : op(op), pointer(builder[op->getOperand(0)]),
        width(exec::Element(elementType()).bytes()) {}

  Type elementType() const {
    return cast<PtrType>(op->getOperand(0).getType()).getElementType();
  }
  /// It is a fault unless the buffer has this element.
  bool reach(Frame &frame, Offset offset) const {
    return (offset >= 0 &&
            (offset + 1) * width <= frame.buffer(pointer).bytes) ||
           refuse(frame, offset);
  }
  LLVM_ATTRIBUTE_NOINLINE bool refuse(Frame &frame, Offset offset) const {
    return frame.fail(
        op, llvm::formatv(
                "is out of bounds: it reaches element {0} of argument "
                "{1}, which has {2}",
                int64_t(std::clamp<Offset>(offset, INT64_MIN, INT64_MAX)),
                frame.integer(pointer), frame.buffer(pointer).bytes / width));
  }
  bool isStable(Frame &frame) const { return frame.buffer(pointer).isStable; }
  std::byte *at(Frame &frame, int64_t offset) const {
    return frame.buffer(pointer).data + offset * width;
  }

  Operation *op;
  Operand pointer;
  int64_t width;
};

/// A rectangle of a tile, and the elements of a buffer that it stands for.
struct Box {
  int64_t top = 0, left = 0;
  Shape shape;
  Offset first = 0, lowest = 0, highest = 0;
  int64_t down = 0, across = 0;

  bool isEmpty() const { return shape.rows <= 0 || shape.cols <= 0; }
  /// It may miss some boxes that do.
  bool hasDistinctElements() const {
    return across == 1 && (shape.rows == 1 || down >= shape.cols);
  }
};

/// The operands of a load or a store.
class Window : public Memory {
public:
  template <typename Op>
  Window(Builder &builder, Op op, Value tile)
      : Memory(builder, op), shape(shapeOf(tile)),
        offset(builder[op.getOffset()]), down(builder[op.getRowStride()]),
        across(builder[op.getColStride()]), rows(builder[op.getRows()]),
        cols(builder[op.getCols()]) {
    if (op.isClipped()) {
      top = builder[op.getFirstRow()];
      left = builder[op.getFirstCol()];
      alignment = builder.isChecked() ? op.getAlignment() : 1;
    } else {
      top = left = builder.constant(Kind::I64, 0);
    }
  }

  /// What it would be if all of the tile were valid.
  Box whole(Frame &frame) const { return locate(frame, 0, 0, shape); }
  /// The valid part. There is none after a fault.
  std::optional<Box> valid(Frame &frame) const;
  View view(Frame &frame, const Box &box) const {
    return {at(frame, box.first), box.down * width, box.across * width};
  }

  Shape shape;

private:
  Box locate(Frame &frame, int64_t row, int64_t col, Shape extent) const;

  Operand offset, down, across, rows, cols, top, left;
  int64_t alignment = 1;
};

Box Window::locate(Frame &frame, int64_t row, int64_t col, Shape extent) const {
  Box box{row, col, extent};
  box.down = frame.integer(down);
  box.across = frame.integer(across);
  box.first =
      frame.integer(offset) + Offset(row) * box.down + Offset(col) * box.across;
  box.lowest = box.highest = box.first;
  for (auto [count, stride] : {std::pair(extent.rows, &box.down),
                               std::pair(extent.cols, &box.across)}) {
    // A stride that is never taken may be anything, and a view's must be 0.
    *stride = count > 1 ? *stride : 0;
    (*stride < 0 ? box.lowest : box.highest) += Offset(count - 1) * *stride;
  }
  return box;
}

std::optional<Box> Window::valid(Frame &frame) const {
  int64_t row = frame.extent(top, shape.rows),
          col = frame.extent(left, shape.cols);
  Box box = locate(frame, row, col,
                   {frame.extent(rows, shape.rows) - row,
                    frame.extent(cols, shape.cols) - col});
  if (box.isEmpty())
    return box;
  if (!reach(frame, box.lowest) || !reach(frame, box.highest))
    return std::nullopt;
  if (alignment > 1 &&
      ((box.first - Offset(col) * frame.integer(across)) % alignment ||
       box.down % alignment)) {
    frame.fail(op, "has a row that is not aligned to " + Twine(alignment) +
                       " elements");
    return std::nullopt;
  }
  return box;
}

/// Whether a tile's memory is first written by the kernel's last op, which puts
/// each result where its operand was. Primitives can do that in place.
bool isUpdatedLast(LoadOp load) {
  Block &block = *load->getBlock();
  auto store = dyn_cast<StoreOp>(block.back().getPrevNode());
  if (!store || !isa<func::FuncOp>(block.getParentOp()) ||
      store.getAccumulate() || store.getValue().getType() != load.getType() ||
      !load.isClipped() || !store.isClipped())
    return false;
  auto windowOf = [](auto op) {
    return std::array<Value, 8>{
        op->getOperand(0), op.getOffset(), op.getRowStride(), op.getColStride(),
        op.getFirstCol(),  op.getCols(),   op.getFirstRow(),  op.getRows()};
  };
  auto isArithmetic = [](Operation *op) {
    return op->hasTrait<OpTrait::Elementwise>() && op->getNumOperands() == 2;
  };
  return windowOf(load) == windowOf(store) &&
         llvm::all_of(load->getUsers(), isArithmetic) &&
         llvm::none_of(block, [&](Operation &op) {
           return &op != store && (op.getNumRegions() || writesGlobal(&op));
         });
}

/// Makes `result` a view of `box`, which is the whole tile, if primitives can
/// stream through it. Nothing may change it before its last use.
bool tryView(Frame &frame, const Window &window, const Box &box,
             Operand result) {
  int64_t step = box.shape.cols > 1 ? box.across : box.down;
  if (result.isWord() || (step != 0 && step != 1))
    return false;
  frame.view(result) = window.view(frame, box);
  return true;
}

/// Copies `box` into the register's own memory, and returns that.
View copyIn(Frame &frame, const Window &window, const Box &box,
            Operand result) {
  View home = frame.view(result) = frame.home(result);
  if (!box.isEmpty())
    copy(home.from(box.top, box.left), window.view(frame, box), box.shape,
         window.width);
  return home;
}

void loadPadded(Builder &builder, LoadOp op) {
  Window window(builder, op, op);
  Operand zero = builder.constant(Kind::I64, 0);
  Operand result =
      builder.registers.createView(kindOf(op.getType()), window.shape);
  builder.emit(result, [=](Frame &frame) {
    std::optional<Box> box = window.valid(frame);
    if (box && !(box->shape == result.shape && window.isStable(frame) &&
                 tryView(frame, window, *box, result)))
      copyAround(copyIn(frame, window, *box, result), frame.view(zero),
                 result.shape, box->shape, window.width);
    return box.has_value();
  });
  builder.bind(op, result);
}

/// Whether all that reads a tile keeps within `Frame::defined`.
bool isReadWhereDefined(Value tile) {
  return llvm::all_of(tile.getUsers(), [](Operation *user) {
    if (isa<BroadcastOp>(user))
      return isReadWhereDefined(user->getResult(0));
    return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(
        user);
  });
}

/// A corner of the tile that holds `box`, whose columns are a multiple of
/// `unit`.
Shape boundOf(const Box &box, Shape tile, int64_t unit) {
  int64_t rows = box.top + box.shape.rows,
          cols = llvm::alignTo(box.left + box.shape.cols, unit);
  return {rows < tile.rows ? rows : kUnbounded.rows,
          cols < tile.cols ? cols : kUnbounded.cols};
}

void loadClipped(Builder &builder, LoadOp op) {
  Window window(builder, op, op);
  Operand begin = builder[op.getBegin()], end = builder[op.getEnd()];
  Operand result =
      builder.registers.createView(kindOf(op.getType()), window.shape);
  builder.emit(result, [=, poisons = builder.poisons(result.kind),
                        isInPlace = isUpdatedLast(op),
                        needsNoPadding = isReadWhereDefined(op)](Frame &frame) {
    std::optional<Box> box = window.valid(frame);
    if (!box)
      return false;
    bool isWhole = box->shape == result.shape;
    if (!poisons)
      frame.defined(result) = boundOf(*box, result.shape, kGroup);
    if (!box->isEmpty()) {
      int64_t from = frame.integer(begin), to = frame.integer(end);
      auto isWithin = [&](const Box &each) {
        return each.lowest >= from && each.highest < to;
      };
      if (!isWithin(*box))
        return frame.fail(
            op, llvm::formatv(
                    "reads element {0}, outside [{1}, {2})",
                    int64_t(box->lowest < from ? box->lowest : box->highest),
                    from, to));
      if (!window.reach(frame, from) || !window.reach(frame, to - 1))
        return false;
      // What lies around a partial box will do for its undefined elements.
      Box whole = isWhole ? *box : window.whole(frame);
      bool lasts =
          window.isStable(frame) || (isInPlace && box->hasDistinctElements());
      if ((isWhole || !poisons) && lasts && isWithin(whole) &&
          tryView(frame, window, whole, result))
        return true;
      if (needsNoPadding && !poisons && lasts && !box->top && !box->left &&
          box->shape.cols >= kGroup && tryView(frame, window, whole, result)) {
        frame.defined(result) = boundOf(*box, result.shape, 1);
        return true;
      }
    }
    if (poisons && !isWhole)
      fill(frame.home(result), poisonOf(result.kind), result.shape,
           window.width);
    copyIn(frame, window, *box, result);
    return true;
  });
  builder.bind(op, result);
}

/// The value's operands are in scratch memory, in stable buffers or in its own
/// place, so it can be computed where it belongs.
void store(Builder &builder, const Window &window, const Expression &value) {
  builder.emit(value.operands(), [=](Frame &frame) {
    std::optional<Box> box = window.valid(frame);
    if (box && !box->isEmpty())
      value.writeTo(window.view(frame, *box), frame, box->shape, box->top,
                    box->left);
    return box.has_value();
  });
}

/// Combines one element with what is in memory. Addresses may repeat, so this
/// is not vectorised.
class Combination {
public:
  Combination(Type type, Combiner combiner)
      : element(elementOf(type, isUnsigned(combiner))) {
    using enum ScalarFunction;
    function = std::array{Add, Mul, Max, Min, Max, Min}[size_t(combiner)];
  }
  void operator()(std::byte *to, const std::byte *from) const {
    element.store(
        to, element.apply(function, element.load(to), element.load(from)));
  }

private:
  exec::Element element;
  ScalarFunction function;
};

void accumulate(Builder &builder, const Window &window, Operand value) {
  builder.keepBlocksInOrder();
  Combination add(window.elementType(), Combiner::Add);
  builder.emit(value, [=](Frame &frame) {
    std::optional<Box> box = window.valid(frame);
    if (box && !box->isEmpty())
      forEachElement(box->shape,
                     [&, to = window.view(frame, *box)](int64_t i, int64_t j) {
                       add(to.at(i, j), frame.view(value).at(i, j));
                     });
    return box.has_value();
  });
}

/// The operands that give each element an address of its own.
class Scattered : public Memory {
public:
  template <typename Op>
  Scattered(Builder &builder, Op op)
      : Memory(builder, op), shape(shapeOf(op.getOffsets())),
        offsets(builder.integers(op.getOffsets())),
        enabled(builder[op.getEnabled()]) {}

  /// Calls `visit(row, col, address)` for each enabled element, up to a fault.
  template <typename Visit>
  bool forEach(Frame &frame, Visit visit) const {
    View flags = frame.view(enabled), places = frame.view(offsets);
    std::byte *data = frame.buffer(pointer).data;
    int64_t count = frame.buffer(pointer).bytes / width;
    for (int64_t i = 0; i < shape.rows; ++i)
      for (int64_t j = 0; j < shape.cols; ++j) {
        if (!(readUnaligned<uint8_t>(flags.at(i, j)) & 1))
          continue;
        auto offset = readUnaligned<int64_t>(places.at(i, j));
        if (offset < 0 || offset >= count)
          return refuse(frame, offset);
        visit(i, j, data + offset * width);
      }
    return true;
  }

  Shape shape;
  Operand offsets, enabled;
};

void loadEach(Builder &builder, LoadEachOp op) {
  Scattered from(builder, op);
  Operand result = builder.registers.create(kindOf(op.getType()), from.shape);
  builder.emit({from.offsets, from.enabled, result}, [=](Frame &frame) {
    View to = frame.view(result);
    fill(to, 0, result.shape, from.width);
    return withWord(from.width, [&]<typename Word>(Word) {
      return from.forEach(frame, [to](int64_t i, int64_t j, std::byte *place) {
        writeUnaligned(to.at(i, j), readUnaligned<Word>(place));
      });
    });
  });
  builder.bind(op, result);
}

void storeEach(Builder &builder, StoreEachOp op) {
  // Even if they do not combine, the same one of two blocks should write last.
  builder.keepBlocksInOrder();
  Scattered to(builder, op);
  Operand value = builder[op.getValue()];
  std::optional<Combination> combine;
  if (op.getCombiner())
    combine.emplace(to.elementType(), *op.getCombiner());
  builder.emit({to.offsets, to.enabled, value}, [=](Frame &frame) {
    View from = frame.view(value);
    return to.forEach(frame, [&](int64_t i, int64_t j, std::byte *place) {
      if (combine)
        (*combine)(place, from.at(i, j));
      else
        std::memcpy(place, from.at(i, j), to.width);
    });
  });
}

void loadScalar(Builder &builder, LoadScalarOp op) {
  Memory memory(builder, op);
  Operand offset = builder[op.getOffset()],
          result = builder.registers.create(kindOf(op.getType()), {});
  builder.emit({}, [=](Frame &frame) {
    if (!memory.reach(frame, frame.integer(offset)))
      return false;
    std::memcpy(frame.view(result).data,
                memory.at(frame, frame.integer(offset)), memory.width);
    return true;
  });
  builder.bind(op, result);
}

void arrive(Builder &builder, ArriveOp op) {
  builder.keepBlocksInOrder();
  Memory memory(builder, op);
  exec::Element counter(memory.elementType());
  Operand offset = builder[op.getOffset()],
          result = builder.registers.create(Kind::I1, {});
  builder.emit({}, [=, count = op.getCount()](Frame &frame) {
    if (!memory.reach(frame, frame.integer(offset)))
      return false;
    std::byte *place = memory.at(frame, frame.integer(offset));
    exec::Number arrived =
        counter.apply(ScalarFunction::Add, counter.load(place), {1});
    bool isLast = arrived.integer == count;
    counter.store(place, isLast ? exec::Number() : arrived);
    frame.word(result.id) = isLast;
    return true;
  });
  builder.bind(op, result);
}

} // namespace

bool translateGlobalOp(Builder &builder, Operation *op) {
  if (writesGlobal(op))
    builder.noteWrite(op->getOperand(0));
  bool isKnown = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](LoadOp each) {
        (each.isClipped() ? loadClipped : loadPadded)(builder, each);
      })
      .Case([&](StoreOp each) {
        Window window(builder, each, each.getValue());
        if (each.getAccumulate())
          accumulate(builder, window, builder[each.getValue()]);
        else
          store(builder, window, builder.lookup(each.getValue()));
      })
      .Case([&](LoadEachOp each) { loadEach(builder, each); })
      .Case([&](StoreEachOp each) { storeEach(builder, each); })
      .Case([&](LoadScalarOp each) { loadScalar(builder, each); })
      .Case([&](ArriveOp each) { arrive(builder, each); })
      // Here no launch starts early.
      .Case([](PdlWaitOp) {})
      .Default([&](Operation *) { isKnown = false; });
  return isKnown;
}

} // namespace tilewright::cpu
