// Checks each load and store of a kernel for bounds, alignment and races within its block.
//
// Kernels are compiled with -fsanitize=thread, which calls a function before every access. Those
// functions are defined here, and ThreadSanitizer's own library is not used. Two threads race if
// one writes a word that the other touches, with no barrier of theirs in between.
#include <dlfcn.h>

#include <cstdio>

#include "machine.hpp"

namespace emulator {

std::map<const char*, std::size_t> allocations;

namespace {

struct Access {
  const Thread* thread;
  Time time;
  const void* code;
};

// The last write to four bytes, and the two reads that are likeliest to race with the next.
struct Word {
  std::uintptr_t index;
  Access write, reads[2];
};

// Words that share an entry make it forget, which can hide a race but cannot invent one.
Word history[1 << 19];

struct Span {
  const char* start;
  std::size_t bytes;

  bool holds(const void* address, std::size_t length = 1) const {
    const std::size_t offset = static_cast<const char*>(address) - start;
    return offset < bytes && length <= bytes - offset;
  }
};

Span recent[4];
unsigned next_recent;

// `addr2line -i -e FILE OFFSET` gives the lines of source.
std::string where(const void* code) {
  Dl_info info;
  char text[1024];
  dladdr(code, &info);
  std::snprintf(text, sizeof text, "%s %#tx", info.dli_fname,
                static_cast<const char*>(code) - 1 - static_cast<const char*>(info.dli_fbase));
  return text;
}

bool is_allocated(const void* address, std::size_t bytes) {
  for (const Span& span : recent) {
    if (span.holds(address, bytes)) return true;
  }
  auto after = allocations.upper_bound(static_cast<const char*>(address));
  if (after-- == allocations.begin()) return false;
  return (recent[next_recent++ % 4] = {after->first, after->second}).holds(address, bytes);
}

bool is_concurrent(const Access& earlier) {
  if (earlier.time < running->last_block_barrier || earlier.thread == running) return false;
  if (earlier.thread->block != running->block) return false;
  return earlier.thread->warp != running->warp || earlier.time >= running->last_warp_barrier;
}

void require_ordered(const Access& earlier, const char* kind, const void* code) {
  if (!is_concurrent(earlier)) return;
  fail(std::string("race: ") + kind + " of thread " +
       std::to_string(earlier.thread->place.thread.x) + " at " + where(earlier.code) +
       " and thread " + std::to_string(running->place.thread.x) + " at " + where(code));
}

void check_word(std::uintptr_t index, bool writes, bool shared, const void* code) {
  Word& word = history[index % std::size(history)];
  if (word.index != index) word = {index};
  // Threads that find the same failure may all report it in global memory.
  if (shared || !writes) require_ordered(word.write, "a write", code);
  if (writes) {
    for (const Access& read : word.reads) require_ordered(read, "a read", code);
    word.write = {running, now, code};
    return;
  }
  // A read of another warp stays a danger for longer than one of this warp.
  const auto danger = [](const Access& read) {
    return !is_concurrent(read) ? 0 : read.thread->warp == running->warp ? 1 : 2;
  };
  if (danger(word.reads[0]) > danger(word.reads[1])) word.reads[1] = word.reads[0];
  word.reads[0] = {running, now, code};
}

__attribute__((noinline)) void check_beyond_stack(const void* address, std::size_t bytes,
                                                  bool writes, const void* code) {
  if (address >= launch.kernel->start && address < launch.kernel->end) return;
  const bool shared = Span{shared_memory, kSharedStride * kMaxBlocks}.holds(address);
  if (shared ? !Span{running->place.shared, launch.shared_bytes}.holds(address, bytes)
             : !is_allocated(address, bytes)) {
    fail(std::string("out of bounds: ") + (shared ? "shared" : "global") + " memory at " +
         where(code));
  }
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  if (bytes <= 16 && (bytes & (bytes - 1)) == 0 && start % bytes) {
    fail("misaligned: " + std::to_string(bytes) + " bytes at " + where(code));
  }
  for (auto index = start / 4; index < (start + bytes + 3) / 4; ++index) {
    check_word(index, writes, shared, code);
  }
}

inline void check(const void* address, std::size_t bytes, bool writes, const void* code) {
  if (Span{stacks, kStackBytes * kMaxResident}.holds(address)) return;
  if (Span{reinterpret_cast<const char*>(&running->place), sizeof(Place)}.holds(address)) return;
  check_beyond_stack(address, bytes, writes, code);
}

}  // namespace

void check_access(const void* address, std::size_t bytes, bool writes, const void* code) {
  check(address, bytes, writes, code);
}

void forget_allocations() {
  for (Span& span : recent) span = {};
}

#pragma GCC visibility push(default)

#define EMULATOR_HOOK(name, parameters, bytes, writes)     \
  extern "C" void __tsan_##name parameters {               \
    check(at, bytes, writes, __builtin_return_address(0)); \
  }

// A volatile access is the kernel's own way to order memory, or to keep a load narrow.
#define EMULATOR_HOOKS(bytes)                                 \
  EMULATOR_HOOK(read##bytes, (const void* at), bytes, false)  \
  EMULATOR_HOOK(write##bytes, (const void* at), bytes, true)  \
  extern "C" void __tsan_volatile_read##bytes(const void*) {} \
  extern "C" void __tsan_volatile_write##bytes(const void*) {}

EMULATOR_HOOKS(1)
EMULATOR_HOOKS(2)
EMULATOR_HOOKS(4)
EMULATOR_HOOKS(8)
EMULATOR_HOOKS(16)
EMULATOR_HOOK(read_range, (const void* at, std::size_t bytes), bytes, false)
EMULATOR_HOOK(write_range, (const void* at, std::size_t bytes), bytes, true)
extern "C" void __tsan_init() {}

#pragma GCC visibility pop

}  // namespace emulator
