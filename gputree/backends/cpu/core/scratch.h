// Working space that a thread keeps from one call to the next, since fresh memory is slow to touch.
#pragma once
#include <memory>

#include "arrays.h"

class Scratch {
 public:
  // This thread's own `Space`.
  template <typename Space>
  static Space& of() {
    thread_local std::unique_ptr<Space> space;
    if (!space) {
      space = std::make_unique<Space>();
      releases_.push_back([] { space.reset(); });
    }
    return *space;
  }

  // At least `size` items. If the buffer has to grow, it starts again as zeros.
  template <typename T>
  static T* reserve(std::vector<T>& buffer, int64 size) {
    if (std::ssize(buffer) < size) {
      buffer = std::vector<T>();
      buffer.resize(size);
      large_ |= size * int64(sizeof(T)) > kLargeBytes;
    }
    return buffer.data();
  }

  static void release() {
    for (auto release_one : releases_) release_one();
    releases_.clear();
    large_ = false;
  }

  static void release_if_large() {
    if (large_) release();
  }

 private:
  static constexpr int64 kLargeBytes = 4 << 20;
  static inline thread_local std::vector<void (*)()> releases_;
  static inline thread_local bool large_ = false;
};
