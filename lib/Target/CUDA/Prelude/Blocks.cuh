// How the threads of a block, and blocks and launches, wait for each other.

namespace tw {

// A block's place in its own launch, which may be one of several in a grid.
struct Block {
  u32 id, count;
};

// Waits for the first `Threads` threads.
template <int Threads, int Id = 1>
TW_FN void barrier() {
  asm volatile("bar.sync %0, %1;" ::"n"(Id), "n"(Threads) : "memory");
}

template <int Threads>
TW_FN bool arrive(i32 *counter, int count) {
  barrier<Threads>();
  u32 isLast = 0;
  if (threadIdx.x == 0) {
    // It wraps to zero at the last. The barriers extend its order to the block.
    u32 before;
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(counter), "r"(count - 1)
                 : "memory");
    isLast = before == u32(count - 1);
  }
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %0, 0; bar.red.or.pred p, 1, %1, p;"
      " selp.u32 %0, 1, 0, p; }"
      : "+r"(isLast)
      : "n"(Threads)
      : "memory");
  return isLast;
}

TW_FN void pdlTrigger() { asm volatile("griddepcontrol.launch_dependents;"); }
TW_FN void pdlWait() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

} // namespace tw
