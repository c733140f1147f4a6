// Runs a launch's threads as fibers, which change places only where a thread must wait.
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "machine.hpp"

namespace emulator {

static char* reserve(std::size_t bytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  return static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0));
}

Thread* running;
Launch launch;
Time now;
Order order;
char* const stacks = reserve(kStackBytes * kMaxResident);
char* const shared_memory = reserve(kSharedStride * kMaxBlocks);

namespace {

// Threads that only wait for memory to change get so many chances to see it change.
constexpr int kMaxIdleRounds = 100;

Thread threads[kMaxResident];
std::size_t fibers_made;
void* scheduler[5];
std::string fault;
std::minstd_rand random_numbers;

// swapcontext makes a system call, which takes far longer than most threads run between two waits.
[[noreturn]] __attribute__((noipa)) void jump(void** to) { __builtin_longjmp(to, 1); }

__attribute__((noipa)) void switch_fibers(void** from, void** to) {
  if (!__builtin_setjmp(from)) jump(to);
}

long long wait(State state, long long offered = 0) {
  running->state = state, running->offered = offered;
  switch_fibers(running->resume, scheduler);
  return running->received;
}

// A fiber serves one thread after another. Each begins at `start`.
void fiber_main() {
  if (!__builtin_setjmp(running->start)) jump(scheduler);
  launch.kernel->run_thread(launch.arguments);
  running->state = kReturned;
  jump(scheduler);
}

__attribute__((noipa)) void make_fiber() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks + fibers_made * kStackBytes;
  // Or the tops of all the stacks would fall in the same lines of the cache.
  context.uc_stack.ss_size = kStackBytes - fibers_made % 61 * 1088;
  makecontext(&context, fiber_main, 0);
  running = &threads[fibers_made++];
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

std::vector<unsigned> in_order(unsigned count) {
  std::vector<unsigned> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  if (order == kBackwards) std::reverse(indices.begin(), indices.end());
  if (order == kShuffled) std::shuffle(indices.begin(), indices.end(), random_numbers);
  return indices;
}

unsigned volume(Dim size) { return size.x * size.y * size.z; }
Dim unravel(unsigned i, Dim size) { return {i % size.x, i / size.x % size.y, i / size.x / size.y}; }

// The state that all share which have not returned, or kReady if they differ.
State common_state(const Thread* first, unsigned count) {
  State common = kReturned;
  for (const Thread* t = first; t < first + count; ++t) {
    if (t->state == kReturned) continue;
    if (common != kReturned && t->state != common) return kReady;
    common = t->state;
  }
  return common;
}

// Completes what the threads wait for, if they all wait for the same. Returns whether it did.
bool release(Thread* first, unsigned count, bool whole_block) {
  const State state = common_state(first, count);
  if (whole_block ? state != kSyncingBlock : state < kShuffling || state > kSyncingWarp) {
    return false;
  }
  long long votes = 0;
  for (unsigned i = 0; i < count && state != kShuffling; ++i) {
    if (first[i].state == state) votes |= first[i].offered << i % kWarp;
  }
  ++now;
  for (Thread* t = first; t < first + count; ++t) {
    if (t->state == kReturned) continue;
    t->state = kReady;
    t->received = state == kShuffling ? first[t->from_lane].offered : votes;
    // As on a GPU, a shuffle or a vote does not order memory.
    if (state == kSyncingWarp) t->last_warp_barrier = now;
    if (state == kSyncingBlock) t->last_block_barrier = now;
  }
  return true;
}

// The blocks that are resident at once.
class Wave {
 public:
  explicit Wave(const std::vector<Dim>& blocks) : blocks_(blocks.size()) {
    while (fibers_made < blocks_ * size_) make_fiber();
    ++now;
    for (unsigned b = 0; b < blocks_; ++b) {
      char* const shared = shared_memory + b * kSharedStride;
      std::memset(shared, 0xff, launch.shared_bytes);  // NaN, until a thread writes there.
      for (unsigned i = 0; i < size_; ++i) {
        Thread& t = threads[b * size_ + i];
        t.place = {unravel(i, launch.block), blocks[b], launch.block, launch.grid, shared};
        t.block = b, t.warp = b * size_ + i / kWarp, t.state = kReady;
        t.last_block_barrier = t.last_warp_barrier = now;
        t.copies.clear(), t.groups = 0;
        std::memcpy(t.resume, t.start, sizeof t.start);
      }
    }
  }

  void run() const {
    for (int idle = 0; fault.empty() && common_state(threads, blocks_ * size_) != kReturned;) {
      const Time before = now;
      for (unsigned b : in_order(blocks_)) run_block(threads + b * size_);
      idle = now == before ? idle + 1 : 0;
      if (idle > kMaxIdleRounds) fault = "deadlock: " + describe_waits();
    }
  }

 private:
  void run_block(Thread* block) const {
    for (Thread* t = block; t < block + size_; ++t) {
      if (t->state == kSleeping) t->state = kReady;
    }
    do {
      for (unsigned warp : in_order((size_ + kWarp - 1) / kWarp)) {
        run_warp(block + warp * kWarp, std::min<unsigned>(kWarp, size_ - warp * kWarp));
      }
    } while (fault.empty() && release(block, size_, true));
  }

  void run_warp(Thread* warp, unsigned count) const {
    do {
      for (unsigned lane : lanes_) {
        if (lane >= count || warp[lane].state != kReady || !fault.empty()) continue;
        running = warp + lane;
        switch_fibers(scheduler, running->resume);
      }
    } while (fault.empty() && release(warp, count, false));
  }

  std::string describe_waits() const {
    const char* const names[] = {"",           "a shuffle",     "a vote",
                                 "__syncwarp", "__syncthreads", "memory"};
    std::string text;
    for (int state = kShuffling; state < kReturned; ++state) {
      const auto count = std::count_if(threads, threads + blocks_ * size_,
                                       [&](const Thread& t) { return t.state == state; });
      if (count) text += std::to_string(count) + " threads wait for " + names[state] + ". ";
    }
    return text;
  }

  const unsigned blocks_, size_ = volume(launch.block);
  const std::vector<unsigned> lanes_ = in_order(kWarp);
};

}  // namespace

// Blocks of a cooperative launch may wait for those that differ from them only in y.
std::string run(const Launch& asked) {
  launch = asked;
  fault.clear();
  random_numbers.seed(volume(launch.grid));
  forget_allocations();
  Dim waves = launch.grid;
  if (launch.cooperative) waves.y = 1;
  for (unsigned i : in_order(volume(waves))) {
    std::vector<Dim> blocks(launch.grid.y / waves.y, unravel(i, waves));
    for (unsigned y = 1; y < blocks.size(); ++y) blocks[y].y = y;
    if (fault.empty()) Wave(blocks).run();
  }
  return fault;
}

void fail(const std::string& what) {
  fault = what;
  jump(scheduler);
}

const Place& place() { return running->place; }

long long shuffle(long long bits, int from_lane) {
  running->from_lane = from_lane;
  return wait(kShuffling, bits);
}

unsigned ballot(bool vote) { return wait(kVoting, vote); }
void sync_warp() { wait(kSyncingWarp); }
bool sync_block(bool vote) { return wait(kSyncingBlock, vote); }
void sleep() { wait(kSleeping); }

void start_copy(void* to, const void* from, int bytes) {
  check_access(from, bytes, false, __builtin_return_address(0));
  check_access(to, bytes, true, __builtin_return_address(0));
  std::memset(to, 0xff, bytes);
  running->copies.push_back({to, from, bytes, running->groups});
}

void end_group() { ++running->groups; }

void wait_for_groups(int pending) {
  const void* const code = __builtin_return_address(0);
  std::erase_if(running->copies, [&](const Copy& copy) {
    if (copy.group >= running->groups - pending) return false;
    check_access(copy.to, copy.bytes, true, code);
    std::memcpy(copy.to, copy.from, copy.bytes);
    return true;
  });
}

int atomic(int* x, int (*update)(int, int, int), int first, int second) {
  const int old = *x;
  *x = update(old, first, second);
  return old;
}

}  // namespace emulator
