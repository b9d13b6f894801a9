//===- Pack.cpp - Makes wide integers of interleaved elements -------------===//
//
// An access to `t[2 x + 1]` moves one element at a time. If t holds 16-bit
// floats, that is the high half of element x of t as 32-bit integers, and those
// are contiguous. Stores are packed if every part of the integer is stored.
//
//===----------------------------------------------------------------------===//

#include "Forms.h"

#include <map>

namespace tilewright::graph {
namespace {

using namespace arith;

constexpr int64_t kWidestBits = 64;

/// An element, as one of the `count` lanes of a wider one.
struct Lane {
  unsigned buffer;
  Index word;
  int64_t count, position;
};

class Packer {
public:
  explicit Packer(Nest &nest) : nest(nest), builder(nest.loc.getContext()) {}

  bool run();

private:
  std::optional<Lane> laneOf(unsigned buffer, const Index &address) const;
  unsigned bufferOf(const Lane &lane);
  Type integersFor(unsigned buffer, int64_t count = 1) {
    return builder.getIntegerType(
        count * nest.buffers[buffer].element.getIntOrFloatBitWidth());
  }
  NodeId shiftOf(const Lane &lane);
  template <typename Op>
  NodeId apply(Type type, ArrayRef<NodeId> operands) {
    return nest.add(Node::of<Op>(type, operands));
  }
  NodeId reinterpret(NodeId value, Type type) {
    return nest.nodes[value].type == type ? value
                                          : apply<BitcastOp>(type, {value});
  }
  void packLoad(NodeId id, const Lane &lane);
  bool packStores();

  Nest &nest;
  Builder builder;
  std::map<Node::Key, NodeId> words;
};

std::optional<Lane> Packer::laneOf(unsigned number,
                                   const Index &address) const {
  const Buffer &buffer = nest.buffers[number];
  int64_t bits = buffer.element.getIntOrFloatBitWidth(), count = INT64_MAX;
  for (unsigned variable : listOf(nest.space.variablesOf(address)))
    if (std::optional<int64_t> slope =
            address.slope(variableAtom(variable)).constant();
        slope > 0)
      count = std::min(count, *slope);
  // An update's reads must come before it, which their one type makes plain.
  bool isUpdated = nest.mayUpdate(buffer);
  if (bits < CHAR_BIT || count < 2 || count > kWidestBits / bits ||
      !llvm::isPowerOf2_64(count) || isUpdated)
    return std::nullopt;
  int64_t position = address.constantTerm() & (count - 1);
  for (const Index &each : {address - position, buffer.begin, buffer.end})
    if (each.alignment(count) < count)
      return std::nullopt;
  return Lane{number, (address - position).dividedBy(count).first, count,
              position};
}

unsigned Packer::bufferOf(const Lane &lane) {
  Buffer narrow = nest.buffers[lane.buffer];
  Type type = integersFor(lane.buffer, lane.count);
  for (auto [number, each] : llvm::enumerate(nest.buffers))
    if (each.tensor == narrow.tensor && each.element == type)
      return number;
  nest.buffers.push_back({narrow.tensor, type,
                          narrow.begin.dividedBy(lane.count).first,
                          narrow.end.dividedBy(lane.count).first});
  return nest.buffers.size() - 1;
}

NodeId Packer::shiftOf(const Lane &lane) {
  Type type = integersFor(lane.buffer, lane.count);
  return nest.add(
      {.kind = Node::Constant,
       .type = type,
       .attribute = builder.getIntegerAttr(
           type, lane.position * type.getIntOrFloatBitWidth() / lane.count)});
}

/// The load becomes the last step of its unpacking, and so keeps its users.
void Packer::packLoad(NodeId id, const Lane &lane) {
  Type wide = integersFor(lane.buffer, lane.count),
       element = nest.nodes[id].type;
  Node load = {.kind = Node::Load,
               .type = wide,
               .buffer = bufferOf(lane),
               .index = lane.word,
               .guard = nest.nodes[id].guard};
  auto [word, isNew] = words.try_emplace(load.key());
  if (isNew)
    word->second = nest.add(std::move(load));
  NodeId shifted = apply<ShRUIOp>(wide, {word->second, shiftOf(lane)});
  NodeId last = reinterpret(
      apply<TruncIOp>(integersFor(lane.buffer), {shifted}), element);
  nest.nodes[id] = nest.nodes[last];
}

bool Packer::packStores() {
  std::map<std::pair<unsigned, Index>, SmallVector<std::pair<Lane, Store>>>
      byWord;
  SmallVector<Store> stores;
  for (const Store &store : nest.stores)
    if (std::optional<Lane> lane = laneOf(store.buffer, store.address))
      byWord[{lane->buffer, lane->word}].emplace_back(*lane, store);
    else
      stores.push_back(store);
  for (auto &[word, parts] : byWord) {
    const Lane &first = parts[0].first;
    if (std::ssize(parts) != first.count) {
      llvm::append_range(stores, llvm::make_second_range(parts));
      continue;
    }
    Type wide = integersFor(first.buffer, first.count);
    std::optional<NodeId> all;
    for (const auto &[lane, store] : parts) {
      NodeId bits = apply<ExtUIOp>(
          wide, {reinterpret(store.value, integersFor(lane.buffer))});
      bits = apply<ShLIOp>(wide, {bits, shiftOf(lane)});
      all = all ? apply<OrIOp>(wide, {*all, bits}) : bits;
    }
    stores.push_back(
        {bufferOf(first), first.word, parts[0].second.variables, *all});
  }
  bool hasPacked = stores.size() < nest.stores.size();
  if (hasPacked)
    nest.stores = std::move(stores);
  return hasPacked;
}

bool Packer::run() {
  for (NodeId id : llvm::seq<NodeId>(nest.nodes.size()))
    if (nest.nodes[id].kind == Node::Load)
      if (std::optional<Lane> lane =
              laneOf(nest.nodes[id].buffer, nest.nodes[id].index))
        packLoad(id, *lane);
  if (!packStores() && words.empty())
    return false;
  nest.prune();
  nest.coalesce();
  return true;
}

} // namespace

bool packStridedAccesses(Nest &nest) { return Packer(nest).run(); }

} // namespace tilewright::graph
