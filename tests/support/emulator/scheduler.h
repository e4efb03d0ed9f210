// What a kernel can ask of the scheduler.
#pragma once

struct dim3 {
  unsigned x, y, z;
};

namespace emulator {

using Word = unsigned long long;

enum class WarpOperation { kSync, kShuffle, kVote, kMatch };

// These never change within one thread, so the compiler may hoist them.
[[gnu::const]] unsigned thread_index();
[[gnu::const]] dim3 block_index();
[[gnu::const]] dim3 block_size();
[[gnu::const]] dim3 grid_size();

// Waits for every thread of the block that has not returned, and counts their votes.
int barrier(bool vote, int line);

// Waits for every lane in `mask` that has not returned.
Word exchange(WarpOperation operation, unsigned mask, Word value, int source_lane, int line);

// Poisons a static shared variable the first time that a block reaches it.
void declare_shared(const volatile void* address, Word bytes);
extern char dynamic_shared[];

// Stops the launch unless the kernel may use these bytes.
void check_access(const volatile void* address, Word bytes);
// The same, and now and then lets another thread run first.
void before_write(const volatile void* address, Word bytes);

}  // namespace emulator
