// The part of the CUDA driver that batchla calls. All work is done at once, so streams are nothing.
#include "batchla/vendor/driver.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "machine.hpp"

using namespace batchla;
using namespace emulator;

namespace {

struct Card {
  std::string name;
  int arch, shared_bytes, sms;
  bool has_pools;
  int usable_sms = sms;
};

constexpr int kInvalidImage = 200, kLaunchFailed = 719;
constexpr std::size_t kMemoryBytes = std::size_t(4) << 30, kAlignment = 256;

std::vector<Card> cards;
std::map<const char*, int> owners;  // The card of each allocation, or -1 for the host's memory.
std::mutex lock;
thread_local std::vector<int> current_cards;
thread_local std::string last_fault;

int allocate(void** address, std::size_t bytes, int device) {
  if (bytes > kMemoryBytes || posix_memalign(address, kAlignment, bytes)) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  const auto start = static_cast<const char*>(std::memset(*address, 0xff, bytes));
  const std::lock_guard guard(lock);
  allocations[start] = bytes, owners[start] = device;
  return 0;
}

std::string refusal(const Launch& launch) {
  const Card& card = cards.at(current_cards.back());
  const auto [grid, block] = std::pair(launch.grid, launch.block);
  const unsigned threads = block.x * block.y * block.z;
  if (threads == 0 || threads > 1024 || block.z > 64) return "no card has such a block";
  if (!grid.x || !grid.y || !grid.z || grid.x >> 31 || grid.y >> 16 || grid.z >> 16) {
    return "no card has such a grid";
  }
  if (launch.shared_bytes > unsigned(card.shared_bytes)) return "too much shared memory";
  return "";
}

int start(void* function, Dim grid, Dim block, unsigned shared, void** arguments, bool together) {
  const Launch launch{static_cast<Kernel*>(function), arguments, grid, block, shared, together};
  const std::lock_guard guard(lock);
  if (together && grid.x * grid.y * grid.z > unsigned(cards.at(current_cards.back()).usable_sms)) {
    return last_fault = "too many blocks", CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  }
  last_fault = refusal(launch);
  if (last_fault.empty()) last_fault = run(launch);
  return last_fault.empty() ? 0 : kLaunchFailed;
}

// A context or a pool is its card's ordinal, plus one so that it is not null.
void* handle_of(long device) { return reinterpret_cast<void*>(device + 1); }
int device_of(void* handle) { return reinterpret_cast<long>(handle) - 1; }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// So the compiler checks each definition against batchla's own prototype.
#define EMULATOR_DECLARE(name, parameters) int name parameters;
BATCHLA_DRIVER(EMULATOR_DECLARE)

void add_card(const char* name, int arch, int shared_bytes, int sms, bool has_pools) {
  cards.push_back({name, arch, shared_bytes, sms, has_pools});
}

// As a green context does.
void set_usable_sms(int device, int sms) { cards.at(device).usable_sms = sms; }

void set_order(Order chosen) {
  const std::lock_guard guard(lock);
  order = chosen;
}

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuGetErrorString(int, const char** text) { return *text = last_fault.c_str(), 0; }
int cuDeviceGetCount(int* count) { return *count = cards.size(), 0; }

int cuDeviceGetName(char* name, int length, int device) {
  return std::snprintf(name, length, "%s", cards.at(device).name.c_str()), 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const Card& card = cards.at(device);
  *value =
      std::map<int, int>{
          {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, card.sms},
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card.arch / 10},
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card.arch % 10},
          {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, card.arch == 90 ? 2 : 32},
          {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, card.shared_bytes},
      }
          .at(attribute);
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) { return *context = handle_of(device), 0; }
int cuCtxPushCurrent_v2(void* context) { return current_cards.push_back(device_of(context)), 0; }
int cuCtxPopCurrent_v2(void**) { return current_cards.pop_back(), 0; }
int cuCtxSynchronize() { return 0; }

// An image is the path of a shared library.
int cuModuleLoadData(void** module, const void* image) {
  *module = dlopen(static_cast<const char*>(image), RTLD_NOW);
  return *module ? 0 : (last_fault = dlerror(), kInvalidImage);
}

int cuModuleGetFunction(void** function, void* module, const char*) {
  return *function = dlsym(module, "emulated_kernel"), 0;
}

int cuFuncSetAttribute(void*, int, int) { return 0; }

int cuLaunchKernel(void* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void*, void** arguments, void**) {
  return start(function, {gx, gy, gz}, {bx, by, bz}, shared, arguments, false);
}

int cuLaunchCooperativeKernel(void* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                              unsigned by, unsigned bz, unsigned shared, void*, void** arguments) {
  return start(function, {gx, gy, gz}, {bx, by, bz}, shared, arguments, true);
}

int cuMemPoolCreate(void** pool, const PoolProperties* properties) {
  if (!cards.at(properties->device).has_pools) return CUDA_ERROR_NOT_SUPPORTED;
  return *pool = handle_of(properties->device), 0;
}

int cuMemPoolSetAttribute(void*, int, void*) { return 0; }

int cuMemAllocFromPoolAsync(size_t* address, size_t bytes, void* pool, void*) {
  return allocate(reinterpret_cast<void**>(address), bytes, device_of(pool));
}

int cuMemAlloc_v2(size_t* address, size_t bytes) {
  return allocate(reinterpret_cast<void**>(address), bytes, current_cards.back());
}

int cuMemHostAlloc(void** address, size_t bytes, unsigned) { return allocate(address, bytes, -1); }

int cuMemFreeAsync(size_t address, void*) {
  char* const start = reinterpret_cast<char*>(address);
  const std::lock_guard guard(lock);
  allocations.erase(start), owners.erase(start), std::free(start);
  return 0;
}

int cuMemFree_v2(size_t address) { return cuMemFreeAsync(address, nullptr); }

int cuMemsetD8Async(size_t to, unsigned char value, size_t bytes, void*) {
  return std::memset(reinterpret_cast<void*>(to), value, bytes), 0;
}

int cuMemsetD32Async(size_t to, unsigned value, size_t count, void*) {
  return std::fill_n(reinterpret_cast<unsigned*>(to), count, value), 0;
}

int cuMemcpyAsync(size_t to, size_t from, size_t bytes, void*) {
  return std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes), 0;
}

int cuPointerGetAttribute(void* device, int, size_t address) {
  const char* const at = reinterpret_cast<const char*>(address);
  const std::lock_guard guard(lock);
  auto after = allocations.upper_bound(at);
  if (after-- == allocations.begin() || at >= after->first + after->second) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return *static_cast<int*>(device) = owners.at(after->first), 0;
}

int cuStreamSynchronize(void*) { return 0; }
int cuStreamIsCapturing(void*, int* status) { return *status = 0; }
int cuStreamWaitEvent(void*, void*, unsigned) { return 0; }
int cuEventCreate(void** event, unsigned) { return *event = handle_of(0), 0; }
int cuEventRecord(void*, void*) { return 0; }
int cuEventSynchronize(void*) { return 0; }
int cuEventDestroy_v2(void*) { return 0; }
int cuThreadExchangeStreamCaptureMode(int*) { return 0; }
}
#pragma GCC visibility pop
