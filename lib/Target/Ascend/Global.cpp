//===- Global.cpp - Global memory, local arrays and identity --------------===//

#include "Lowering.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Support/Names.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

constexpr size_t kRowDim = kViewRank - 2, kColDim = kViewRank - 1;

std::pair<ArrayRef<int64_t>, Type> shapeAndElement(Type type) {
  if (auto whole = dyn_cast<TensorViewType>(type))
    return {whole.getShape(), whole.getElementType()};
  auto part = cast<PartitionViewType>(type);
  return {part.getShape(), part.getElementType()};
}

/// The same elements at the library's rank, if dimensions of extent 1 allow it.
std::optional<View> atLibraryRank(View view) {
  while (view.shape.size() > kViewRank) {
    auto *unit =
        llvm::find_if(view.shape, [](const Expr &e) { return e.is(1); });
    if (unit >= view.shape.end() - 2)
      return std::nullopt;
    view.strides.erase(view.strides.begin() + (unit - view.shape.begin()));
    view.shape.erase(unit);
  }
  // The stride of an added dimension is never multiplied by more than zero.
  Expr span = view.shape.empty() ? integer(1) : view.shape[0] * view.strides[0];
  if (!span.constant)
    span = view.strides[0];
  while (view.shape.size() < kViewRank) {
    view.shape.insert(view.shape.begin(), integer(1));
    view.strides.insert(view.strides.begin(), span);
  }
  return view;
}

/// The hardware takes the elements of an ND view's rows to be adjacent,
/// whatever the stride says, and likewise those of a DN view's columns.
bool isContiguous(const View &view, ViewLayout layout) {
  size_t dim = layout == ViewLayout::ND ? kColDim : kRowDim;
  return view.strides[dim].is(1) || view.shape[dim].is(1);
}

/// The library moves a tile only to and from the layout that is like its own. A
/// single row or column has both.
ViewLayout chooseLayout(const View &view, const TileSpec &tile) {
  using enum ViewLayout;
  if (view.layout > DN)
    return *view.layout;
  bool byRows = runsAlongRows(tile);
  ViewLayout like = byRows ? ND : DN, unlike = byRows ? DN : ND;
  if (isContiguous(view, like))
    return like;
  // A stride that is not known may well be 1.
  bool isUnlike = view.strides[byRows ? kRowDim : kColDim].is(1) ||
                  (view.strides[byRows ? kColDim : kRowDim].constant &&
                   isContiguous(view, unlike));
  return view.layout.value_or(isUnlike ? unlike : like);
}

Expr pick(ArrayRef<Expr> entries, const Expr &index) {
  if (index.constant >= 0 && index.constant < std::ssize(entries))
    return entries[*index.constant];
  Expr result = castTo("int64_t", integer(0));
  for (int64_t i = std::ssize(entries); i-- > 0;)
    result = conditional(binary(index, "==", integer(i)), entries[i], result);
  return result;
}

bool areStatic(ArrayRef<Expr> entries) {
  return llvm::all_of(entries, [](const Expr &e) { return e.constant >= 0; });
}

} // namespace

Expr Lowering::pointerOf(Value value) {
  return views.contains(value) ? views[value].data : expr(value);
}

Expr Lowering::globalTensor(Value view, Value tile,
                            std::optional<ViewLayout> layout) {
  View given = views[view];
  given.layout = layout ? layout : given.layout;
  auto type = tile ? dyn_cast<TileBufType>(tile.getType()) : nullptr;
  return globalTensor(std::move(given), nameFor(view, "view"),
                      type ? type.getSpec() : TileSpec());
}

Expr Lowering::globalTensor(View given, std::string name,
                            const TileSpec &spec) {
  if (given.shape.size() == 1 && spec.cols == 1) {
    given.strides.push_back(given.shape[0] * given.strides[0]);
    given.shape.push_back(integer(1));
  }
  if (std::optional<View> view = atLibraryRank(given)) {
    given.layout = chooseLayout(*view, spec);
    if (size_t dim = given.layout == ViewLayout::ND ? kColDim : kRowDim;
        given.layout <= ViewLayout::DN && !isContiguous(*view, *given.layout)) {
      constexpr StringLiteral kWhat = "the elements of a view to be adjacent, "
                                      "since the hardware ignores that stride";
      if (view->strides[dim].constant && view->shape[dim].constant)
        fail() << "expects " << kWhat;
      require(binary(binary(view->shape[dim], "<=", integer(1)), "||",
                     binary(view->strides[dim], "==", integer(1))),
              kWhat);
    }
  }
  return declareTensor(std::move(given), std::move(name));
}

Expr Lowering::declareTensor(View given, std::string name) {
  std::optional<View> view = atLibraryRank(std::move(given));
  if (!view) {
    fail() << "takes a view of more than " << kViewRank << " dimensions";
    return "0";
  }
  SmallVector<Expr, 3> arguments = {view->data};
  if (!areStatic(view->shape) || !areStatic(view->strides))
    arguments.push_back(braced(view->shape));
  if (!areStatic(view->strides))
    arguments.push_back(braced(view->strides));
  typeName(view->elementType);
  return construct(
      viewName(view->elementType, view->shape, view->strides, *view->layout),
      std::move(name), arguments);
}

void Lowering::declareSlot(Value view, Value slots) {
  auto [extents, element] = shapeAndElement(view.getType());
  View slot = views.lookup(slots);
  bool isLikeSlots = slot.shape.size() == extents.size();
  slot.shape.resize(extents.size());
  slot.strides.resize(extents.size());
  Expr dense = integer(1);
  for (size_t dim = extents.size(); dim-- > 0;
       dense = dense * slot.shape[dim]) {
    if (ShapedType::isStatic(extents[dim]))
      slot.shape[dim] = integer(extents[dim]);
    else if (!isLikeSlots)
      fail() << "expects a static shape, or a FIFO whose slots have one";
    if (!isLikeSlots)
      slot.strides[dim] = dense;
  }
  slot.data = "nullptr";
  slot.elementType = element;
  values[view] = globalTensor(slot, nameFor(view, "slot"));
  slot.data = member(values[view], "data");
  views[view] = std::move(slot);
}

std::string Lowering::anyViewName(Type type) {
  auto [extents, element] = shapeAndElement(type);
  if (extents.size() > kViewRank)
    return {};
  SmallVector<Expr, kViewRank> shape(kViewRank - extents.size(), integer(1));
  for (int64_t extent : extents)
    shape.push_back(ShapedType::isStatic(extent) ? integer(extent) : Expr());
  return viewName(element, shape, SmallVector<Expr, kViewRank>(kViewRank),
                  ViewLayout::ND);
}

Expr Lowering::packView(Value handle, Type type) {
  View view = views[handle];
  std::string name = typeName(type);
  std::optional<View> padded = atLibraryRank(view);
  if (!padded || view.shape.size() != shapeAndElement(type).first.size()) {
    fail() << "passes on a view whose type is of another rank than its sizes";
    return "0";
  }
  return callOf(name,
                {view.data, braced(padded->shape), braced(padded->strides)});
}

View Lowering::unpackView(const Expr &object, Type type) {
  auto [extents, element] = shapeAndElement(type);
  View view = {member(object, "data"), element, {}, {}, {}};
  for (auto [index, extent] : llvm::enumerate(extents)) {
    Expr dim = integer(kViewRank - extents.size() + index);
    view.shape.push_back(ShapedType::isStatic(extent)
                             ? integer(extent)
                             : member(object, "GetShape", dim));
    view.strides.push_back(member(object, "GetStride", dim));
  }
  return view;
}

bool Lowering::lowerGlobal(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](MakeTensorViewOp make) {
        View view = {expr(make.getPtr()), make.getType().getElementType(),
                     exprs(make.getShape()), exprs(make.getStrides()),
                     make.getLayout()};
        if (!sourceName(make).empty() && !make->use_empty()) {
          std::string name = nameFor(make, "view");
          line(typeName(make.getPtr().getType()) + " " + name + " = " +
               view.data.text + ";");
          view.data = std::move(name);
        }
        views[make] = std::move(view);
      })
      .Case([&](PartitionViewOp part) {
        View view = views[part.getSource()];
        // The window stays where it is when its slot moves on.
        if (values.contains(part.getSource())) {
          std::string start = freshName("start");
          line(pointerName(view.elementType) + " " + start + " = " +
               view.data.text + ";");
          view.data = std::move(start);
        }
        for (auto [offset, stride] : llvm::zip(part.getOffsets(), view.strides))
          view.data = view.data + expr(offset) * stride;
        ArrayRef<int64_t> extents = part.getType().getShape();
        view.shape.clear();
        for (auto [dim, size] : llvm::enumerate(part.getSizes()))
          view.shape.push_back(extents.size() == view.strides.size() &&
                                       ShapedType::isStatic(extents[dim])
                                   ? integer(extents[dim])
                                   : validExtent(size));
        views[part] = std::move(view);
      })
      .Case([&](AddPtrOp add) {
        define(add, expr(add.getPtr()) + expr(add.getOffset()));
      })
      .Case([&](LoadScalarOp load) {
        declare(load, subscript(expr(load.getPtr()), expr(load.getOffset())));
      })
      .Case([&](StoreScalarOp store) {
        line(subscript(expr(store.getPtr()), expr(store.getOffset())).text +
             " = " + expr(store.getValue()).text + ";");
      })
      .Case<GetViewDimOp, GetViewStrideOp>([&](auto query) {
        View view = views[query.getView()];
        ArrayRef<Expr> entries =
            isa<GetViewDimOp>(op) ? view.shape : view.strides;
        define(query, pick(entries, expr(query.getDimension())));
      })
      .Case([&](DeclareGlobalOp slot) {
        Value slots;
        for (Operation *user : slot->getUsers())
          if (auto transfer = dyn_cast<FifoOpInterface>(user);
              transfer && transfer.findInit())
            slots = transfer.findInit().getGlobalSlots();
        declareSlot(slot, slots);
      })
      .Case<PtrToIntOp, IntToPtrOp, CastPtrOp>([&](auto cast) {
        // Pointers into different memories convert only through an integer.
        define(cast, castTo(typeName(cast.getType()),
                            castTo("uint64_t", expr(op->getOperand(0)))));
      })
      .Case<GetBlockIdxOp, GetBlockNumOp, GetSubBlockIdxOp, GetSubBlockNumOp>(
          [&](auto get) {
            constexpr std::array getters = {
                "get_block_idx()", "get_block_num()", "get_subblockid()",
                "get_subblockdim()"};
            declare(get, getters[static_cast<size_t>(*getIdentity(get))]);
          })
      .Case([&](GetL2CacheOffsetOp get) {
        declare(get, "get_l2_cache_offset()");
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
