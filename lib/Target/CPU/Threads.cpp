//===- Threads.cpp - Sharing work with a pool of threads ------------------===//

#include "Threads.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ThreadPool.h"

#include <cfenv>
#include <unistd.h>

namespace tilewright::cpu {
namespace {

/// A forked process has none of its parent's threads, and may have their locks
/// held, so it starts a pool of its own. No pool is ever destroyed.
llvm::DefaultThreadPool &getPool() {
  struct Owned {
    pid_t process = getpid();
    llvm::DefaultThreadPool pool;
  };
  static std::atomic<Owned *> current;
  Owned *found = current;
  if (found && found->process == getpid())
    return found->pool;
  auto made = std::make_unique<Owned>();
  return current.compare_exchange_strong(found, made.get())
             ? made.release()->pool
             : found->pool;
}

/// Work that threads may join until it is closed.
class Job {
public:
  explicit Job(function_ref<void()> work) : work(work) {
    std::fegetenv(&environment);
  }

  void join() {
    std::unique_lock lock(mutex);
    if (isClosed)
      return;
    ++working;
    lock.unlock();
    llvm::scope_exit leave([&] {
      lock.lock();
      --working;
      left.notify_one();
    });
    // A caller that flushes subnormals gets that from every thread.
    std::fesetenv(&environment);
    work();
  }

  void close(function_ref<void()> poll) {
    constexpr std::chrono::milliseconds kPatience(50);
    std::unique_lock lock(mutex);
    isClosed = true;
    while (!left.wait_for(lock, kPatience, [&] { return working == 0; }))
      poll();
  }

private:
  function_ref<void()> work;
  std::fenv_t environment;
  std::mutex mutex;
  std::condition_variable left;
  int64_t working = 0;
  bool isClosed = false;
};

} // namespace

void runTogether(int64_t threads, function_ref<void()> work,
                 function_ref<void()> poll) {
  if (threads <= 1)
    return work();
  llvm::DefaultThreadPool &pool = getPool();
  auto job = std::make_shared<Job>(work);
  llvm::scope_exit close([&] { job->close(poll); });
  int64_t others = std::min<int64_t>(threads - 1, pool.getMaxConcurrency());
  for (int64_t n = 0; n < others; ++n)
    pool.async([job] { job->join(); });
  work();
}

} // namespace tilewright::cpu
