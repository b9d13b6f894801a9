//===- GlobalConflicts.cpp - Aliases, and conflicts through the cache -----===//

#include "GlobalConflicts.h"
#include "Places.h"

#include <map>

namespace tilewright::sync {

class GlobalConflictFinder {
public:
  explicit GlobalConflictFinder(PipeProgram &program) : program(program) {
    program.cachedWrites = program.transferredWrites = program.noBits;
    for (Claim &claim : program.claims) {
      if (claim.route == Route::None)
        continue;
      bool isCached = claim.route == Route::Cache;
      (isCached ? scalars : transfers).push_back(&claim);
      if (claim.writes)
        (isCached ? program.cachedWrites : program.transferredWrites)
            .set(claim.firstBit, claim.endBit);
      if (std::optional<unsigned> parameter = claim.parameter())
        program.bitsByParameter.try_emplace(*parameter, program.noBits)
            .first->second.set(claim.firstBit, claim.endBit);
    }
    bool calls = llvm::any_of(program.items(), passesGlobalMemory);
    program.cacheMatters =
        (program.cachedWrites.any() && (calls || !transfers.empty())) ||
        (program.transferredWrites.any() && (calls || !scalars.empty()));
  }

  void findAliases() {
    BitVector all = program.noBits, writes = program.cachedWrites;
    writes |= program.transferredWrites;
    for (const auto &[parameter, bits] : program.bitsByParameter)
      all |= bits;
    std::map<std::pair<unsigned, bool>, const BitVector *> known;
    for (Claim *claim : llvm::concat<Claim *>(scalars, transfers)) {
      std::optional<unsigned> parameter = claim->parameter();
      if (!parameter)
        continue;
      auto [entry, isNew] = known.try_emplace({*parameter, claim->writes});
      if (isNew) {
        BitVector bits = all;
        bits.reset(program.bitsOfParameter(*parameter));
        if (!claim->writes)
          bits &= writes;
        if (bits.any())
          entry->second = &program.conflictSets.emplace_back(std::move(bits));
      }
      claim->aliases = entry->second;
    }
  }

  void findCacheConflicts(Indices &indices) {
    if (!program.cacheMatters)
      return;
    DenseMap<const Claim *, BitVector *> sets;
    auto add = [&](Claim &later, const Claim &earlier) {
      if (!earlier.writes || later.lineIsFresh)
        return;
      BitVector *&bits = sets[&later];
      if (!bits)
        later.cacheConflicts = bits =
            &program.conflictSets.emplace_back(program.noBits);
      bits->set(earlier.firstBit, earlier.endBit);
    };
    auto ranges = llvm::map_to_vector(transfers, [&](Claim *claim) {
      return rangeOfWindow(*claim, indices);
    });
    for (Claim *scalar : scalars) {
      std::optional<PointerRange> own = rangeOfWindow(*scalar, indices);
      for (auto [transfer, range] : llvm::zip(transfers, ranges))
        if (scalar->bytes.overlaps(transfer->bytes) &&
            !(own && range && areLinesApart(*own, *range))) {
          add(*scalar, *transfer);
          add(*transfer, *scalar);
        }
    }
  }

private:
  /// Nothing says where in a line the pointer is, so the gap must be a line.
  static bool areLinesApart(PointerRange a, PointerRange b) {
    IndexRange gap = a.bytes + b.bytes * -1;
    return a.pointer == b.pointer &&
           (gap.low >= kCacheLineBytes || gap.high <= -kCacheLineBytes);
  }

  PipeProgram &program;
  SmallVector<Claim *> scalars, transfers;
};

void findGlobalConflicts(PipeProgram &program, Indices &indices,
                         bool mayOverlap) {
  GlobalConflictFinder finder(program);
  finder.findCacheConflicts(indices);
  if (mayOverlap)
    finder.findAliases();
}

} // namespace tilewright::sync
