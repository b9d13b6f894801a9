//===- Blocks.cpp - Using freed memory again ------------------------------===//
//
// The C library soon returns a large block to the system, which clears it when
// it is next touched. That takes as long as the operation that fills it. So the
// last few blocks that were freed are kept. NumPy's functions get them from an
// allocator (NEP 49) that is in force only while we call those.
//
//===----------------------------------------------------------------------===//

#include "Eager.h"

#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

namespace tilewright::eager {
namespace {

/// From this size on, a block has huge pages, and the system may take them back
/// while it is kept.
constexpr size_t hugeBytes = 4 << 20;
/// A `double` counts exactly up to here.
constexpr double mostBytes = 0x1p53;

/// To the pages that lie wholly in a block.
void advise(void *block, size_t bytes, int advice) {
  size_t page = getpagesize();
  if (std::align(page, page, block, bytes))
    madvise(block, bytes / page * page, advice);
}

/// NumPy may allocate without the GIL. Nobody waits for the lock, which a fork
/// may have left held.
class Shelf {
public:
  explicit Shelf(size_t room) : room(room) { blocks.reserve(room + 1); }

  /// The latest that is large enough, but not by much. Null if there is none.
  void *take(size_t bytes) {
    std::unique_lock lock(mutex, std::try_to_lock);
    for (size_t n = lock ? blocks.size() : 0; n--;)
      if (auto [block, size] = blocks[n];
          bytes <= size && size - bytes <= bytes / 4) {
        blocks.erase(blocks.begin() + n);
        return block;
      }
    return nullptr;
  }

  /// Gives the block for which there is no room, if any.
  void *put(void *block, size_t bytes) {
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock)
      return block;
    blocks.emplace_back(block, bytes);
    if (blocks.size() <= room)
      return nullptr;
    void *oldest = blocks[0].first;
    blocks.erase(blocks.begin());
    return oldest;
  }

private:
  size_t room;
  std::mutex mutex;
  std::vector<std::pair<void *, size_t>> blocks;
};

/// Arrays may be freed after the statics are.
Shelf &shelfFor(size_t bytes) {
  static Shelf &medium = *new Shelf(16), &huge = *new Shelf(4);
  return bytes < hugeBytes ? medium : huge;
}

void *withHugePages(void *block, size_t bytes) {
  if (block && bytes >= hugeBytes)
    advise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void *allocate(void *, size_t bytes) {
  void *block = bytes < leastKeptBytes ? nullptr : shelfFor(bytes).take(bytes);
  return block ? block : withHugePages(std::malloc(bytes), bytes);
}

void *allocateZeros(void *, size_t count, size_t width) {
  return withHugePages(std::calloc(count, width), count * width);
}

void *resize(void *, void *block, size_t bytes) {
  return std::realloc(block, bytes);
}

void release(void *, void *block, size_t) {
  size_t bytes = malloc_usable_size(block);
  if (bytes >= hugeBytes)
    advise(block, bytes, MADV_FREE);
  std::free(bytes < leastKeptBytes ? block : shelfFor(bytes).put(block, bytes));
}

PyObject *handler() {
  static PyDataMem_Handler table{
      "tilewright", 1, {nullptr, allocate, allocateZeros, resize, release}};
  static PyObject *capsule = PyCapsule_New(&table, "mem_handler", nullptr);
  return capsule;
}

} // namespace

nb::object makeArray(PyArray_Descr *type, std::span<const npy_intp> shape) {
  double bytes = PyDataType_ELSIZE(type);
  for (npy_intp extent : shape)
    bytes *= extent;
  // This takes less time than putting our allocator in force. If it fails,
  // NumPy gives the error.
  void *block = bytes >= leastKeptBytes && bytes < mostBytes
                    ? allocate(nullptr, bytes)
                    : nullptr;
  nb::object owner;
  if (block) {
    owner = nb::steal(PyCapsule_New(block, nullptr, [](PyObject *capsule) {
      release(nullptr, PyCapsule_GetPointer(capsule, nullptr), 0);
    }));
    if (!owner) {
      std::free(block);
      return {};
    }
  }
  Py_INCREF(asObject(type));
  nb::object array = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, type, shape.size(), shape.data(), nullptr, block,
      block ? NPY_ARRAY_CARRAY : 0, nullptr));
  if (array && owner &&
      PyArray_SetBaseObject(as<PyArrayObject>(array), owner.release().ptr()))
    return {};
  return array;
}

void KeptBlocks::enter() {
  // A program's own allocator stays in force.
  if (nb::steal(PyDataMem_GetHandler()).ptr() == PyDataMem_DefaultHandler)
    outer = nb::steal(PyDataMem_SetHandler(handler()));
}

void KeptBlocks::leave() {
  nb::error_scope pending;
  Py_XDECREF(PyDataMem_SetHandler(outer.ptr()));
}

} // namespace tilewright::eager
