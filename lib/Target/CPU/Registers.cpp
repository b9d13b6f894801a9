//===- Registers.cpp - Where values live ----------------------------------===//

#include "Registers.h"

#include "llvm/Support/MathExtras.h"

namespace tilewright::cpu {

Operand Registers::create(Kind kind, Shape shape, ArrayRef<Operand> replaced) {
  Operand operand{static_cast<uint32_t>(homes.size()), kind, shape};
  homes.push_back({operand, {}});
  Life &life = lives.emplace_back(Life{time, time, {}, {}});
  for (Operand other : replaced)
    if (needsScratch(other.id) && other.shape == shape &&
        other.width() == operand.width())
      life.replaced.push_back(other.id);
  return operand;
}

Operand Registers::createView(Kind kind, Shape shape) {
  Operand operand = create(kind, shape);
  lives.back().isView = true;
  return operand;
}

Operand Registers::createConstant(Kind kind, Shape shape,
                                  ArrayRef<std::byte> elements) {
  Operand operand = create(kind, shape);
  homes.back().constant = elements;
  return operand;
}

void Registers::use(ArrayRef<Operand> operands) {
  for (Operand operand : operands)
    lives[operand.id].last = time;
  ++time;
}

void Registers::repeatFrom(int64_t start) {
  for (Life &life : lives)
    if (life.first < start && life.last >= start)
      life.last = time;
  ++time;
}

bool Registers::computeIn(Operand target, Operand value, int64_t start) {
  Life &life = lives[value.id];
  if (!needsScratch(value.id) || life.isView || life.host ||
      life.first < start || value.shape != target.shape)
    return false;
  bool isReplaced = llvm::is_contained(life.replaced, target.id);
  if (lives[target.id].last >= life.first + isReplaced)
    return false;
  life.host = target.id;
  return true;
}

int64_t Registers::plan() {
  struct Cell {
    int64_t offset, bytes, busyUntil;
  };
  std::vector<Cell> places;
  std::vector<size_t> placeOf(homes.size());
  int64_t total = 0;

  auto findPlace = [&](const Life &life, int64_t bytes) {
    for (uint32_t other : life.replaced)
      if (lives[other].last == life.first &&
          places[placeOf[other]].busyUntil == life.first)
        return placeOf[other];
    // The one that was used last is the likeliest to be in the cache.
    std::optional<size_t> best;
    for (auto [index, place] : llvm::enumerate(places))
      if (place.bytes == bytes && place.busyUntil < life.first &&
          (!best || place.busyUntil > places[*best].busyUntil))
        best = index;
    if (best)
      return *best;
    places.push_back({std::exchange(total, total + bytes), bytes, 0});
    return places.size() - 1;
  };

  for (auto [id, home, life] : llvm::enumerate(homes, lives)) {
    if (!needsScratch(id))
      continue;
    int64_t bytes = llvm::alignTo(
        home.operand.shape.size() * home.operand.width(), kScratchAlignment);
    placeOf[id] = life.host ? placeOf[*life.host] : findPlace(life, bytes);
    Cell &place = places[placeOf[id]];
    place.busyUntil = std::max(place.busyUntil, life.last);
    home.offset = place.offset;
  }
  return total;
}

} // namespace tilewright::cpu
