// Runs a grid one block at a time, with one fiber per thread, in shuffled order.
#include "scheduler.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "fiber.h"

extern "C" char __ehdr_start[], _end[];  // the linker's bounds of this library

namespace emulator {

constexpr int kMaxThreads = 1024;
constexpr Word kStackBytes = 64 * 1024 + 320;  // uneven, to spread the stacks over cache sets
constexpr Word kDynamicSharedCapacity = 1 << 20;
constexpr int kPoison = 0x7b;
constexpr Word kPoisonWord = 0x7b7b7b7b7b7b7b7b;
constexpr unsigned kWritesPerPreemption = 32;

alignas(256) char dynamic_shared[kDynamicSharedCapacity];

// Mirrored by `Launch` in library.py.
struct Launch {
  void (*kernel)(const Word*);
  const Word* arguments;
  const Word* array_starts;
  const Word* array_bytes;  // 0 for a scalar or a null pointer
  Word n_arguments, grid[3], threads, dynamic_bytes, seed;
  Word static_bytes, fault_line, fault_address;
  char fault[256];
};

namespace {

struct Thread {
  Fiber fiber;
  WarpOperation operation;
  unsigned mask;
  int source_lane, line;
  Word value, result;
};

struct Warp {
  unsigned alive, waiting;
};

alignas(64) char stacks[kMaxThreads][kStackBytes];
Thread threads[kMaxThreads];
Warp warps[kMaxThreads / 32];
Fiber host;
Launch* launch;
Word random_state;
unsigned writes_until_preemption;

dim3 block;
int current, n_alive;
// Last in, first out: one warp runs as far ahead of the others as the barriers allow.
int ready[kMaxThreads], n_ready;
int at_barrier[kMaxThreads], n_at_barrier, barrier_line, n_votes;
int last_tally;
std::vector<const volatile void*> declared_shared;
Word declared_bytes;

unsigned random_below(unsigned limit) {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return (random_state >> 32) * limit >> 32;
}

template <typename T>
void shuffle(T* items, unsigned count) {
  for (; count > 1; --count) std::swap(items[count - 1], items[random_below(count)]);
}

[[noreturn, gnu::cold]] void fail(int line, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(launch->fault, sizeof launch->fault, format, values);
  va_end(values);
  launch->fault_line = line;
  threads[current].fiber.switch_to(host);
  __builtin_unreachable();
}

[[noreturn]] void fail_with_deadlock() {
  int warp = 0;
  while (!warps[warp].waiting) ++warp;
  current = warp * 32 + __builtin_ctz(warps[warp].waiting);
  fail(threads[current].line, "deadlock: not every lane of mask %#x reaches this warp operation",
       threads[current].mask);
}

inline void run_next() {
  if (!n_ready) fail_with_deadlock();
  const int previous = std::exchange(current, ready[--n_ready]);
  if (current != previous) threads[previous].fiber.switch_to(threads[current].fiber);
}

void release_barrier_if_full() {
  if (n_at_barrier < n_alive) return;
  last_tally = std::exchange(n_votes, 0);
  n_ready = std::exchange(n_at_barrier, 0);
  memcpy(ready, at_barrier, n_ready * sizeof(int));
  shuffle(ready, n_ready);
}

template <typename Visit>
inline void for_each_lane(unsigned lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

void fill_results(Thread* lanes, unsigned group, WarpOperation operation) {
  const auto holding = [&](Word value) {
    unsigned found = 0;
    for_each_lane(group, [&](int lane) { found |= unsigned(lanes[lane].value == value) << lane; });
    return found;
  };
  if (operation == WarpOperation::kShuffle) {
    for_each_lane(group, [&](int lane) {
      const int source = lanes[lane].source_lane;
      lanes[lane].result = group >> source & 1 ? lanes[source].value : kPoisonWord;
    });
  } else if (operation == WarpOperation::kVote) {
    const unsigned ballot = holding(1);
    for_each_lane(group, [&](int lane) { lanes[lane].result = ballot; });
  } else if (operation == WarpOperation::kMatch) {
    for_each_lane(group, [&](int lane) { lanes[lane].result = holding(lanes[lane].value); });
  }
}

// `waiter`'s operation completes once all its partners wait at the same kind, with the same mask.
inline void release_lanes_if_full(int waiter) {
  Warp& warp = warps[waiter / 32];
  const unsigned mask = threads[waiter].mask, group = mask & warp.alive;
  if (group & ~warp.waiting) return;

  const int first = waiter & ~31;
  Thread* lanes = threads + first;
  const WarpOperation operation = threads[waiter].operation;
  bool agreed = true;
  for_each_lane(group, [&](int lane) {
    agreed &= (lanes[lane].mask == mask) & (lanes[lane].operation == operation);
  });
  if (!agreed) return;

  fill_results(lanes, group, operation);
  warp.waiting &= ~group;
  const int flip = group == ~0u ? random_below(32) : 0;  // a cheap shuffle for the common case
  for_each_lane(group, [&](int lane) { ready[n_ready++] = first + (lane ^ flip); });
  if (group != ~0u) shuffle(ready + n_ready - __builtin_popcount(group), __builtin_popcount(group));
}

void run_thread() {
  launch->kernel(launch->arguments);

  // As on hardware, nobody waits for a thread that has returned.
  Warp& warp = warps[current / 32];
  warp.alive &= ~(1u << current % 32);
  if (--n_alive == 0) threads[current].fiber.switch_to(host);
  for_each_lane(warp.waiting, [&](int lane) {
    if (warp.waiting >> lane & 1) release_lanes_if_full((current & ~31) + lane);
  });
  release_barrier_if_full();
  run_next();
}

void run_block(Word number) {
  const Word* grid = launch->grid;
  block = {unsigned(number % grid[0]), unsigned(number / grid[0] % grid[1]),
           unsigned(number / grid[0] / grid[1])};
  memset(dynamic_shared, kPoison, launch->dynamic_bytes);
  memset(warps, 0, sizeof warps);
  declared_shared.clear();
  declared_bytes = n_at_barrier = n_votes = 0;
  n_alive = n_ready = launch->threads;
  for (int thread = 0; thread < n_alive; ++thread) {
    threads[thread].fiber.prepare(stacks[thread], kStackBytes, run_thread);
    warps[thread / 32].alive |= 1u << thread % 32;
    ready[thread] = thread;
  }
  shuffle(ready, n_ready);
  current = ready[--n_ready];
  host.switch_to(threads[current].fiber);
  if (declared_bytes > launch->static_bytes) launch->static_bytes = declared_bytes;
}

inline bool within(Word address, Word bytes, Word start, Word size) {
  return address - start < size && address - start + bytes <= size;
}

}  // namespace

unsigned thread_index() { return current; }
dim3 block_index() { return block; }
dim3 block_size() { return {unsigned(launch->threads), 1, 1}; }
dim3 grid_size() {
  return {unsigned(launch->grid[0]), unsigned(launch->grid[1]), unsigned(launch->grid[2])};
}

int barrier(bool vote, int line) {
  if (n_at_barrier && line != barrier_line)
    fail(line, "divergent barrier: other threads wait at line %d", barrier_line);
  barrier_line = line;
  n_votes += vote;
  at_barrier[n_at_barrier++] = current;
  release_barrier_if_full();
  run_next();
  return last_tally;
}

Word exchange(WarpOperation operation, unsigned mask, Word value, int source_lane, int line) {
  const unsigned own_bit = 1u << current % 32;
  if (!(mask & own_bit)) fail(line, "mask %#x leaves out the calling lane", mask);
  Thread& self = threads[current];
  self.operation = operation;
  self.mask = mask;
  self.value = value;
  self.source_lane = source_lane;
  self.line = line;
  warps[current / 32].waiting |= own_bit;
  release_lanes_if_full(current);
  run_next();
  return self.result;
}

void declare_shared(const volatile void* address, Word bytes) {
  for (const volatile void* declared : declared_shared)
    if (declared == address) return;
  declared_shared.push_back(address);
  declared_bytes += bytes;
  memset(const_cast<void*>(address), kPoison, bytes);
}

void check_access(const volatile void* pointer, Word bytes) {
  const Word address = Word(pointer), shared_offset = address - Word(dynamic_shared);
  if (shared_offset < kDynamicSharedCapacity) {
    if (shared_offset + bytes <= launch->dynamic_bytes) return;
    fail(0, "out of bounds: byte %llu of %llu bytes of dynamic shared memory", shared_offset,
         launch->dynamic_bytes);
  }
  // The library holds the stacks, the constants and the static shared variables.
  if (within(address, bytes, Word(__ehdr_start), _end - __ehdr_start)) return;
  for (Word i = 0; i < launch->n_arguments; ++i)
    if (within(address, bytes, launch->array_starts[i], launch->array_bytes[i])) return;
  launch->fault_address = address;
  fail(0, "out of bounds: %llu bytes at address %#llx", bytes, address);
}

// Switching between the read and the write of `x += 1` loses an update, as a GPU would.
void before_write(const volatile void* address, Word bytes) {
  if (within(Word(address), bytes, Word(stacks), sizeof stacks)) return;
  check_access(address, bytes);
  if (writes_until_preemption--) return;
  writes_until_preemption = random_below(2 * kWritesPerPreemption);
  if (!n_ready) return;
  ready[n_ready] = std::exchange(ready[random_below(n_ready)], current);
  ++n_ready;
  run_next();
}

extern "C" [[gnu::visibility("default")]] void emulator_run(Launch* request) {
  launch = request;
  random_state = launch->seed;
  writes_until_preemption = random_below(kWritesPerPreemption);
  std::vector<Word> order(launch->grid[0] * launch->grid[1] * launch->grid[2]);
  for (Word i = 0; i < order.size(); ++i) order[i] = i;
  shuffle(order.data(), order.size());
  for (const Word number : order) {
    run_block(number);
    if (!launch->fault[0]) continue;
    const size_t used = strlen(launch->fault);
    snprintf(launch->fault + used, sizeof launch->fault - used, " (block %u,%u, thread %d)",
             block.x, block.y, current);
    return;
  }
}

// Kernels are compiled with the sanitizers' calls but linked with these instead of their runtimes.
extern "C" {

#define ACCESS_HOOKS(bytes)                                             \
  void __tsan_read##bytes(void* address) { check_access(address, bytes); } \
  void __tsan_write##bytes(void* address) { before_write(address, bytes); }
ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)
void __tsan_read_range(void* address, size_t bytes) { check_access(address, bytes); }
void __tsan_write_range(void* address, size_t bytes) { before_write(address, bytes); }
void __tsan_init() {}

struct Location {
  const char* file;
  unsigned line;
};
void __ubsan_handle_type_mismatch_v1(Location* at) { fail(at->line, "misaligned address"); }
void __ubsan_handle_divrem_overflow(Location* at) { fail(at->line, "integer division by zero"); }
void __ubsan_handle_out_of_bounds(Location* at, int index) {
  fail(at->line, "out of bounds: index %d of a fixed-size array", index);
}

}  // extern "C"

}  // namespace emulator
