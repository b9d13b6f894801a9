//===- PipeProgram.cpp - A planned function, as its pipes see it ----------===//

#include "tilewright/Sync/PipeProgram.h"
#include "Claims.h"
#include "Places.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Support/Loops.h"

#include "llvm/ADT/SetVector.h"

namespace tilewright::sync {
namespace {

/// Claims that are further apart than this, among those on the same bytes, are
/// taken to conflict without a closer look. That keeps the work linear.
constexpr ptrdiff_t kLookedAt = 256;
/// A function that is more calls away than this is taken to use the pipes.
constexpr int kDeepestCall = 8;

bool isIdentity(Value value) { return pto::getIdentity(value).has_value(); }

/// The claims on exactly the same bytes.
struct Group {
  std::vector<Claim *> members;
  std::vector<const Group *> overlapping;
  /// What a read, and a write, conflicts with, before any closer look.
  std::array<const BitVector *, 2> conflicts = {};
};

} // namespace

class ProgramBuilder {
public:
  ProgramBuilder(PipeProgram &program, const MemoryTrace &trace)
      : program(program), trace(trace), indices(isIdentity) {
    steps.reserve(trace.steps().size());
    for (const Step &step : trace.steps())
      if (step.op)
        steps[step.op] = &step;
  }

  void build(Region &body) {
    pops = countPops(body.getParentOfType<FunctionOpInterface>());
    Scope &root = addScope(body, nullptr);
    groupClaims();
    numberScope(root);
    for (BitVector &bits : program.bitsByPipe)
      bits.resize(program.allInstances.size());
    for (const Claim &claim : program.claims)
      program.bitsByPipe[number(claim.item->last)].set(claim.firstBit,
                                                       claim.endBit);
    for (Group &group : groups)
      for (Claim *claim : group.members)
        claim->conflicts = conflictsOf(*claim, group);
  }

private:
  Scope &addScope(Region &region, Item *parent);
  std::optional<Item::Kind> classify(Operation *op) const;
  void groupClaims();
  void numberScope(const Scope &scope);
  void numberClaim(Claim &claim);
  const BitVector *conflictsOf(const Claim &claim, Group &group);

  /// The tree is const to its users only.
  template <typename T>
  static T &edit(const T &part) {
    return const_cast<T &>(part);
  }

  PipeProgram &program;
  const MemoryTrace &trace;
  Indices indices;
  PopCounts pops;
  DenseMap<Operation *, const Step *> steps;
  std::deque<Group> groups;
  /// Reads of global memory that nothing writes.
  DenseSet<const Claim *> uncontested;
  bool hasSignals = false;
  Point nextPoint = 0;
};

std::optional<Item::Kind> ProgramBuilder::classify(Operation *op) const {
  if (op->getNumRegions() > 0 || isa<CallOpInterface>(op)) {
    if (isa<scf::IfOp>(op))
      return Item::If;
    if (isa<scf::ForOp, scf::WhileOp>(op))
      return isa<scf::ForOp>(op) ? Item::For : Item::While;
    if (usesPipes(op))
      return Item::Opaque;
    // A scalar helper may read through the pointers that it is given.
    return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<pto::PtrType>)
               ? std::optional(Item::Work)
               : std::nullopt;
  }
  const Step *step = steps.lookup(op);
  if (!step || step->defines)
    return std::nullopt;
  if (isa<pto::FlagOpInterface>(op))
    return Item::Flag;
  if (isa<pto::BarrierOpInterface>(op))
    return Item::Barrier;
  if (isa<pto::PipeOpInterface>(op))
    return Item::Work;
  if (step->touches.empty() && step->globals.empty())
    return std::nullopt;
  return Item::Opaque;
}

Scope &ProgramBuilder::addScope(Region &region, Item *parent) {
  Scope &scope = program.scopes.emplace_back();
  scope.region = &region;
  scope.parent = parent;
  if (parent)
    scope.loop = parent->kind == Item::If ? parent->parent->loop : parent;
  for (Operation &op : region.getOps()) {
    std::optional<Item::Kind> kind = classify(&op);
    if (!kind)
      continue;
    Item &item = program.allItems.emplace_back();
    item.kind = *kind;
    item.op = &op;
    item.parent = &scope;
    item.firstClaim = item.endClaim = program.claims.size();
    auto work = dyn_cast<pto::PipeOpInterface>(op);
    if (kind == Item::Work && !work) {
      Step reads;
      for (Value operand : op.getOperands())
        if (isa<pto::PtrType>(operand.getType()))
          reads.globals.push_back({operand, false});
      item.pipes = 1U << number(Pipe::S);
      findClaims(item, reads, trace, pops, indices, program.claims);
      item.endClaim = program.claims.size();
    } else if (kind == Item::Work) {
      item.libraryFlags = work.getLibraryFlags();
      item.first = work.getPipe();
      item.last = work.getLastPipe();
      item.pipes = 1U << number(item.first) | 1U << number(item.last);
      findClaims(item, *steps.at(&op), trace, pops, indices, program.claims);
      item.endClaim = program.claims.size();
    } else if (kind == Item::Barrier) {
      item.first = cast<pto::BarrierOpInterface>(op).getPipe();
    } else if (kind >= Item::If) {
      if (auto loop = dyn_cast<scf::ForOp>(op))
        item.trips = constantTripCount(loop);
      for (Region &inner : op.getRegions())
        item.scopes.push_back(&addScope(inner, &item));
      if (&program.allItems.back() == &item) {
        program.scopes.resize(program.scopes.size() - item.scopes.size());
        program.allItems.pop_back();
        continue;
      }
    }
    scope.items.push_back(&item);
    if (parent)
      parent->pipes |= item.pipes;
  }
  return scope;
}

void ProgramBuilder::groupClaims() {
  std::vector<Claim *> sorted;
  sorted.reserve(program.claims.size());
  for (Claim &claim : program.claims)
    sorted.push_back(&claim);
  auto key = [](const Claim *claim) {
    Interval hull = claim->bytes.hull();
    return std::tuple(claim->space, hull.begin, hull.end,
                      claim->bytes.intervals().size(), claim);
  };
  std::ranges::sort(sorted, {}, key);

  std::vector<Group *> open;
  for (Claim *claim : sorted) {
    if (const Claim *other =
            groups.empty() ? nullptr : groups.back().members.front();
        !other || other->space != claim->space ||
        other->bytes != claim->bytes) {
      Group &group = groups.emplace_back();
      group.overlapping.push_back(&group);
      std::erase_if(open, [&](const Group *earlier) {
        const Claim &member = *earlier->members.front();
        return member.space != claim->space ||
               member.bytes.hull().end <= claim->bytes.hull().begin;
      });
      for (Group *earlier : open)
        if (earlier->members.front()->bytes.overlaps(claim->bytes)) {
          earlier->overlapping.push_back(&group);
          group.overlapping.push_back(earlier);
        }
      open.push_back(&group);
    }
    groups.back().members.push_back(claim);
  }

  for (Group &group : groups) {
    hasSignals |= llvm::any_of(group.members, std::mem_fn(&Claim::onlySignals));
    if (group.members.front()->space)
      continue;
    if (llvm::none_of(group.overlapping, [](const Group *other) {
          return llvm::any_of(other->members, std::mem_fn(&Claim::writes));
        }))
      uncontested.insert_range(group.members);
    else
      for (Claim *claim : group.members)
        findWindow(*claim, indices);
  }
}

void ProgramBuilder::numberClaim(Claim &claim) {
  std::vector<Instance> &instances = program.allInstances;
  claim.firstBit = instances.size();
  if (!uncontested.contains(&claim))
    instances.push_back({&claim});
  for (const Item *loop = claim.item->parent->loop; loop && claim.moves();
       loop = loop->parent->loop) {
    int ages = slotPeriod(claim, *loop);
    unsigned youngest = instances.size();
    for (int age = 1; age <= ages; ++age)
      instances.push_back({&claim, loop, age, age == ages});
    auto &ageing = edit(*loop).ageing;
    for (unsigned bit = instances.size() - 1; bit-- > claim.firstBit;)
      ageing.emplace_back(bit, std::max(bit + 1, youngest));
  }
  claim.endBit = instances.size();
}

void ProgramBuilder::numberScope(const Scope &scope) {
  auto enter = [&](const Extent &part) {
    edit(part).begin = nextPoint++;
    edit(part).firstBit = program.allInstances.size();
  };
  auto leave = [&](const Extent &part) {
    edit(part).end = nextPoint++;
    edit(part).endBit = program.allInstances.size();
  };
  enter(scope);
  for (const Item *item : scope.items) {
    enter(*item);
    for (const Claim &claim : program.claimsOf(*item))
      numberClaim(edit(claim));
    for (const Scope *inner : item->scopes)
      numberScope(*inner);
    leave(*item);
  }
  leave(scope);
}

const BitVector *ProgramBuilder::conflictsOf(const Claim &claim, Group &group) {
  // Two pipes cannot read an accumulator at once.
  bool sharesAcc = claim.space == hw::Space::Acc && !claim.writes;
  const BitVector *&rough = group.conflicts[claim.writes];
  if (!rough) {
    BitVector &bits =
        program.conflictSets.emplace_back(program.allInstances.size());
    for (const Group *other : group.overlapping)
      for (const Claim *member : other->members)
        if (claim.writes || member->writes || sharesAcc)
          bits.set(member->firstBit, member->endBit);
    rough = &bits;
  }

  if (!claim.moves() && !sharesAcc && !hasSignals)
    return rough;
  BitVector *exact = nullptr;
  auto clear = [&](unsigned bit) {
    if (!exact)
      exact = &program.conflictSets.emplace_back(*rough);
    exact->reset(bit);
  };
  for (const Group *other : group.overlapping) {

    auto near = std::ranges::lower_bound(other->members, &claim);
    for (const Claim *member : llvm::make_range(
             near - std::min(kLookedAt, near - other->members.begin()),
             near + std::min(kLookedAt, other->members.end() - near))) {
      bool inOrder = member->item->last == claim.item->first &&
                     (claim.onlySignals || member->onlySignals ||
                      (sharesAcc && !member->writes));
      if (!inOrder && !(claim.moves() && member->moves()))
        continue;
      for (unsigned bit = member->firstBit; bit < member->endBit; ++bit)
        if (rough->test(bit) &&
            (inOrder || areApart(program.allInstances[bit], claim, indices)))
          clear(bit);
    }
  }
  return exact ? exact : rough;
}

PipeProgram::PipeProgram(Region &body, const MemoryTrace &trace)
    : target(getTarget(body.getParentOp())) {
  ProgramBuilder(*this, trace).build(body);
}

bool PipeProgram::keepsOrder(Pipe pipe) const {
  return pipe == Pipe::S || (pipe == Pipe::V && target.arch == hw::Arch::A5);
}

bool usesPipes(Operation *root) {
  // A level of calls at a time, so that no function is seen once for each path.
  llvm::SetVector<Operation *> callees;
  callees.insert(root);
  auto visit = [&](Operation *op) {
    bool uses = isa<pto::PipeOpInterface, pto::FlagOpInterface>(op) &&
                !isa<pto::LoadScalarOp>(op);
    if (auto call = dyn_cast<CallOpInterface>(op)) {
      auto callee =
          dyn_cast_or_null<FunctionOpInterface>(call.resolveCallable());
      uses = !callee || callee.isExternal();
      if (!uses)
        callees.insert(callee);
    }
    return uses ? WalkResult::interrupt() : WalkResult::advance();
  };
  for (int depth = 0; depth <= kDeepestCall; ++depth)
    for (Operation *caller : callees.takeVector())
      if (caller->walk(visit).wasInterrupted())
        return true;
  return !callees.empty();
}

bool hasFlags(Operation *op) {
  return op->walk([](pto::FlagOpInterface) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

} // namespace tilewright::sync
