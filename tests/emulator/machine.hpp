// The emulator's state. One launch runs at a time, and each CUDA thread is a fiber of the caller.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "device.hpp"

namespace emulator {

constexpr int kWarp = 32;

// Counts barriers. An access comes before a barrier if its time is less than the barrier's.
using Time = std::uint64_t;

enum State { kReady, kShuffling, kVoting, kSyncingWarp, kSyncingBlock, kSleeping, kReturned };

struct Copy {
  void* to;
  const void* from;
  int bytes, group;
};

struct Thread {
  Place place;
  int block, warp;  // Among all that are resident.
  State state;
  long long offered, received;
  int from_lane;
  Time last_block_barrier, last_warp_barrier;
  std::vector<Copy> copies;
  int groups;      // Of copies, that it has ended.
  void* start[5];  // For __builtin_longjmp.
  void* resume[5];
};

struct Launch {
  const Kernel* kernel;
  void** arguments;
  Dim grid, block;
  unsigned shared_bytes;
  bool cooperative;
};

// Of blocks, of a block's warps and of a warp's lanes. Each runs as far ahead as it can.
enum Order { kForwards, kBackwards, kShuffled };

constexpr std::size_t kStackBytes = 1 << 18, kMaxResident = 1 << 13;
// Each resident block's shared memory starts at a multiple of this.
constexpr std::size_t kSharedStride = 1 << 20, kMaxBlocks = 256;

extern Thread* running;
extern Launch launch;
extern Time now;
extern Order order;
extern char *const stacks, *const shared_memory;
extern std::map<const char*, std::size_t> allocations;  // Their sizes, by their starts.

// Returns what went wrong, or nothing.
std::string run(const Launch& launch);

// Ends the launch, from the running thread.
[[noreturn]] void fail(const std::string& fault);

// Fails if the access is out of bounds, or races with another. `code` is the caller's address.
void check_access(const void* address, std::size_t bytes, bool writes, const void* code);
void forget_allocations();

}  // namespace emulator
