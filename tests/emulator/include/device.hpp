// What an emulated kernel asks of the emulator.
#pragma once

#pragma GCC visibility push(default)
namespace emulator {

struct Dim {
  unsigned x, y, z;
};

// The running thread's place in its launch.
struct Place {
  Dim thread, block, block_size, grid_size;
  char* shared;
};

// What a compiled kernel's library exports. Its constants lie between `start` and `end`.
struct Kernel {
  void (*run_thread)(void** arguments);
  const char *start, *end;
};

__attribute__((const)) const Place& place();

// All of the warp's threads that have not yet returned must make the same one of these calls.
long long shuffle(long long bits, int from_lane);
unsigned ballot(bool vote);
void sync_warp();

// Returns whether any thread voted for it.
bool sync_block(bool vote);

// Lets the other threads run, those of other blocks too.
void sleep();

// The copy happens only when its group is waited for. Until then its target holds NaN.
void start_copy(void* to, const void* from, int bytes);
void end_group();
void wait_for_groups(int pending);

// Sets `*x` to `update(*x, first, second)`, and returns what it was.
int atomic(int* x, int (*update)(int, int, int), int first, int second);

}  // namespace emulator
#pragma GCC visibility pop
