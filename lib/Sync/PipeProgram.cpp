//===- PipeProgram.cpp - A planned function, as its pipes see it ----------===//

#include "tilewright/Sync/PipeProgram.h"
#include "Claims.h"
#include "GlobalConflicts.h"
#include "Places.h"
#include "tilewright/Dialect/PTO/Cores.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/SyncOps.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Sync/CorePairs.h"
#include "tilewright/Sync/Extents.h"

#include "llvm/ADT/SetVector.h"

namespace tilewright::sync {
namespace {

/// Claims that are further apart than this, among those on the same bytes, are
/// taken to conflict without a closer look. That keeps the work linear.
constexpr ptrdiff_t kLookedAt = 256;
/// A function that is more calls away than this is taken to use the pipes.
constexpr int kDeepestCall = 8;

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
  ProgramBuilder(PipeProgram &program, const MemoryTrace &trace,
                 const ProgramOptions &options)
      : program(program), trace(trace), options(options),
        indices(indicesOfKernel()), pops(trace) {}

  void build(Region &body) {
    auto function = body.getParentOfType<FunctionOpInterface>();
    Scope &root = addScope(body, nullptr);
    if (options.mayOverlap)
      widenUnbounded(function);
    groupClaims();
    numberScope(root);
    program.noBits.resize(program.allInstances.size());
    for (BitVector &bits : program.bitsByPipe)
      bits.resize(program.allInstances.size());
    for (const Claim &claim : program.claims)
      program.bitsByPipe[number(claim.item->last)].set(claim.firstBit,
                                                       claim.endBit);
    for (Group &group : groups)
      for (Claim *claim : group.members)
        claim->conflicts =
            claim->waits ? conflictsOf(*claim, group) : &program.noBits;
    findGlobalConflicts(program, indices, options.mayOverlap);
  }

private:
  Scope &addScope(Region &region, Item *parent);
  SmallVector<std::reference_wrapper<Operation>> opsOf(Region &region) const;
  void addOps(Region &region, Scope &scope);
  void addSection(Operation *section, Scope &scope);
  void addOp(Operation *op, Item::Kind kind, Scope &scope);
  void describeWork(Item &item);
  Item &newItem(Operation *op, Item::Kind kind, const Scope &scope);
  std::optional<Item::Kind> classify(Operation *op) const;
  void widenUnbounded(FunctionOpInterface function);
  void groupClaims();
  void numberScope(const Scope &scope);
  void numberClaim(Claim &claim);
  const BitVector *conflictsOf(const Claim &claim, Group &group);

  PipeProgram &program;
  const MemoryTrace &trace;
  const ProgramOptions &options;
  Indices indices;
  Pops pops;
  std::deque<Group> groups;
  /// Reads of global memory that nothing can write.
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
  const Step *step = trace.stepOf(op);
  if (!step || step->defines)
    return std::nullopt;
  if (isa<pto::FlagOpInterface>(op))
    return Item::Flag;
  if (isa<pto::BarrierOpInterface>(op))
    return Item::Barrier;
  if (isa<pto::PipeOpInterface>(op))
    return Item::Work;
  if (auto cache = dyn_cast<pto::CacheInvalidOp>(op);
      cache && !cache.getAddress())
    return Item::Invalidate;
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
  addOps(region, scope);
  if (parent)
    for (const Item *item : scope.items)
      parent->pipes |= item->pipes;
  return scope;
}

Item &ProgramBuilder::newItem(Operation *op, Item::Kind kind,
                              const Scope &scope) {
  Item &item = program.allItems.emplace_back();
  item.kind = kind;
  item.op = op;
  item.parent = &scope;
  item.firstClaim = item.endClaim = program.claims.size();
  return item;
}

SmallVector<std::reference_wrapper<Operation>>
ProgramBuilder::opsOf(Region &region) const {
  const Stretch &body = program.body;
  if (&region != body.region || (!body.after && !body.before))
    return {region.op_begin(), region.op_end()};
  Block &block = region.front();
  return {body.after ? std::next(body.after->getIterator()) : block.begin(),
          body.before ? body.before->getIterator() : block.end()};
}

void ProgramBuilder::addOps(Region &region, Scope &scope) {
  for (Operation &op : opsOf(region)) {
    if (options.core &&
        pto::coreOf(&op).value_or(*options.core) != *options.core) {
      // Flags between pipes that both kinds of core have run on both, and so
      // must stay clear of those that the other kind's routines use.
      if (auto work = dyn_cast<pto::PipeOpInterface>(op);
          work && !work.getLibraryFlags().empty()) {
        Item &item = newItem(&op, Item::Work, scope);
        item.libraryFlags = work.getLibraryFlags();
        scope.items.push_back(&item);
      }
    } else if (isa<pto::SectionOpInterface>(op)) {
      addSection(&op, scope);
    } else if (std::optional<Item::Kind> kind = classify(&op)) {
      addOp(&op, *kind, scope);
    }
  }
}

void ProgramBuilder::addSection(Operation *section, Scope &scope) {
  scope.items.push_back(&newItem(section, Item::Enter, scope));
  size_t count = scope.items.size();
  addOps(section->getRegion(0), scope);
  if (scope.items.size() > count) {
    scope.items.push_back(&newItem(section, Item::Leave, scope));
  } else {
    scope.items.pop_back();
    program.allItems.pop_back();
  }
}

void ProgramBuilder::addOp(Operation *op, Item::Kind kind, Scope &scope) {
  Item &item = newItem(op, kind, scope);
  if (kind == Item::Work) {
    describeWork(item);
  } else if (kind == Item::Barrier) {
    item.first = cast<pto::BarrierOpInterface>(op).getPipe();
    auto fence = dyn_cast<pto::FenceOp>(op);
    item.isFence = fence && fence.getScope() != pto::FenceScope::LocalMemory;
  } else if (kind >= Item::If) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      item.trips = constantTripCount(loop);
    item.ifOverlap = kind == Item::If && op->hasAttr(kIfOverlapAttrName);
    for (Region &inner : op->getRegions())
      item.scopes.push_back(&addScope(inner, &item));
    if (&program.allItems.back() == &item) {
      program.scopes.resize(program.scopes.size() - item.scopes.size());
      program.allItems.pop_back();
      return;
    }
  }
  scope.items.push_back(&item);
  // A barrier between cores hands memory over, once it has drained the pipes.
  if (kind == Item::Barrier && !options.sharedParameters.empty() &&
      handoverOf(op).sends) {
    Item &handover = newItem(op, Item::Work, scope);
    findHandoverClaims(handover, options.sharedParameters, program.claims);
    handover.endClaim = program.claims.size();
    scope.items.push_back(&handover);
  }
}

void ProgramBuilder::describeWork(Item &item) {
  auto work = dyn_cast<pto::PipeOpInterface>(item.op);
  Step helperReads;
  if (work) {
    item.libraryFlags = work.getLibraryFlags();
    item.first = work.getPipe();
    item.last = work.getLastPipe();
  } else {
    for (Value operand : item.op->getOperands())
      if (isa<pto::PtrType>(operand.getType()))
        helperReads.globals.push_back({operand, false});
  }
  item.pipes = 1U << number(item.first) | 1U << number(item.last);
  findClaims(item, work ? *trace.stepOf(item.op) : helperReads, trace, pops,
             indices, program.claims);
  if (!options.sharedParameters.empty())
    findHandoverClaims(item, options.sharedParameters, program.claims);
  item.endClaim = program.claims.size();
}

void ProgramBuilder::widenUnbounded(FunctionOpInterface function) {
  Extents extents(Extents::OneCore);
  DenseMap<unsigned, bool> bounded;
  for (Claim &claim : program.claims) {
    std::optional<unsigned> parameter = claim.parameter();
    if (!parameter)
      continue;
    auto [entry, isNew] = bounded.try_emplace(*parameter);
    if (isNew)
      entry->second =
          extents.spansOf(function.getArgument(*parameter)).has_value();
    if (!entry->second)
      claim.bytes = everywhere();
  }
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

  bool mayBeAliased = options.mayOverlap &&
                      llvm::any_of(program.claims, [](const Claim &claim) {
                        return claim.writes && claim.parameter();
                      });
  for (Group &group : groups) {
    hasSignals |= llvm::any_of(group.members, std::mem_fn(&Claim::onlySignals));
    if (group.members.front()->space)
      continue;
    if (llvm::any_of(group.overlapping, [](const Group *other) {
          return llvm::any_of(other->members, std::mem_fn(&Claim::writes));
        })) {
      for (Claim *claim : group.members)
        if (claim->operand)
          findWindow(*claim, indices);
    } else if (!mayBeAliased) {
      uncontested.insert_range(group.members);
    }
  }
}

void ProgramBuilder::numberClaim(Claim &claim) {
  std::vector<Instance> &instances = program.allInstances;
  claim.firstBit = instances.size();
  if (claim.isAwaited && !uncontested.contains(&claim))
    instances.push_back({&claim});
  for (const Item *loop = claim.item->parent->loop; loop && claim.moves();
       loop = loop->parent->loop) {
    int ages = slotPeriod(claim, *loop);
    unsigned youngest = instances.size();
    for (int age = 1; age <= ages; ++age)
      instances.push_back({&claim, loop, age, age == ages});
    auto &ageing = PipeProgram::edit(*loop).ageing;
    for (unsigned bit = instances.size() - 1; bit-- > claim.firstBit;)
      ageing.emplace_back(bit, std::max(bit + 1, youngest));
  }
  claim.endBit = instances.size();
}

void ProgramBuilder::numberScope(const Scope &scope) {
  auto enter = [&](const Extent &part) {
    PipeProgram::edit(part).begin = nextPoint++;
    PipeProgram::edit(part).firstBit = program.allInstances.size();
  };
  auto leave = [&](const Extent &part) {
    PipeProgram::edit(part).end = nextPoint++;
    PipeProgram::edit(part).endBit = program.allInstances.size();
  };
  enter(scope);
  for (const Item *item : scope.items) {
    enter(*item);
    for (const Claim &claim : program.claimsOf(*item))
      numberClaim(PipeProgram::edit(claim));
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
        if ((claim.writes || member->writes || sharesAcc) &&
            !member->isOtherCores)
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

PipeProgram::PipeProgram(Stretch body, const MemoryTrace &trace,
                         const ProgramOptions &options)
    : body(body), target(getTarget(body.region->getParentOp())) {
  ProgramBuilder(*this, trace, options).build(*body.region);
}

void PipeProgram::narrow(const Claim &claim, BitVector conflicts,
                         BitVector aliases) {
  auto keep = [&](BitVector &bits, const BitVector *ifNone) {
    return bits.any() ? &conflictSets.emplace_back(std::move(bits)) : ifNone;
  };
  edit(claim).conflicts = keep(conflicts, &noBits);
  edit(claim).aliases = keep(aliases, nullptr);
}

void PipeProgram::pair(const Item &set, const Item &wait) {
  edit(set).pairedSet = edit(wait).pairedSet = &set;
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

bool passesGlobalMemory(const Item &item) {
  return item.kind == Item::Opaque && isa<CallOpInterface>(item.op) &&
         llvm::any_of(item.op->getOperandTypes(), isGlobalMemory);
}

bool hasFlags(Operation *op) {
  return op->walk([](pto::FlagOpInterface) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

} // namespace tilewright::sync
