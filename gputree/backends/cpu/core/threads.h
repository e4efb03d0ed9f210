// A small thread pool. OpenMP would hang after a fork, and clash with other libraries' copies.
//
// Each calling thread has a team of its own, so concurrent fits share nothing. The caller works
// too, and never waits for a worker that has not begun: on a busy machine it does the tasks alone.
#pragma once
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "lanes.h"
#include "scratch.h"

#ifndef _WIN32
#include <pthread.h>
#endif

struct Interrupted {};

class Team {
 public:
  using Clock = std::chrono::steady_clock;
  using Task = void (*)(void* context, int64 number);
  static constexpr int kMaxThreads = 256;

  // Asks the interpreter whether a signal handler has raised an error.
  static inline thread_local bool (*is_signalled)() = nullptr;

  static Team& own() {
    thread_local Owner owner;
    if (!owner.team || owner.n_forks != n_forks_) owner.renew();
    return *owner.team;
  }

  void run(int n_threads, int64 n_tasks, Task task, void* context) {
    while (n_workers_ + 1 < n_threads) {
      std::thread([team = self_.lock(), index = n_workers_ + 1] { team->serve(index); }).detach();
      ++n_workers_;
    }
    task_ = task, context_ = context, n_tasks_ = n_tasks, n_threads_ = n_threads;
    next_.store(n_threads, std::memory_order_relaxed);
    for (int i = 0; i < n_threads; ++i) begun_[i].store(false, std::memory_order_relaxed);
    state_ += kRound + kOpen;
    if (n_asleep_) wake();
    work(0);
    state_ -= kOpen;
    for (int64 spins = 0; state_ % kOpen; ++spins) {
      relax(spins);
      if (spins > kEagerSpins && !failed_) guarded([] { look_for_signals(); });
    }
    if (failed_) {
      failed_ = false;
      std::rethrow_exception(std::exchange(error_, nullptr));
    }
  }

  // Long loops call this with the work done since their last call. It throws after Ctrl-C, and
  // once another task has failed.
  static void checkpoint(int64 nanoseconds) {
    thread_local int64 unchecked = 0;
    if ((unchecked += nanoseconds) < kCheckNanoseconds) return;
    unchecked = 0;
    if (serving_ && serving_->failed_) throw Interrupted{};
    look_for_signals();
  }

 private:
  // `state_` counts the rounds, tells whether workers may still join, and counts those at work.
  static constexpr uint64 kOpen = 1 << 16, kRound = 2 * kOpen;
  static constexpr int kEagerSpins = 2000;
  static constexpr int64 kCheckNanoseconds = 1'000'000;
  static constexpr std::chrono::milliseconds kSignalInterval{50}, kScratchLife{200};
  static constexpr std::chrono::microseconds kAlertTime{1000};  // outlasts Python between two calls

  struct Owner {
    std::shared_ptr<Team> team;
    int n_forks = 0;

    // After a fork the old team's workers are gone, and their references keep it from being
    // destroyed, which is as well: its mutex may be locked for ever.
    void renew() {
#ifndef _WIN32
      [[maybe_unused]] static int once = pthread_atfork(nullptr, nullptr, [] { ++n_forks_; });
#endif
      team = std::make_shared<Team>();
      team->self_ = team;
      n_forks = n_forks_;
    }

    ~Owner() {
      if (!team || n_forks != n_forks_) return;
      team->dismissed_ = true;
      team->wake();
    }
  };

  static void look_for_signals() {
    thread_local Clock::time_point last_look;
    if (!is_signalled || Clock::now() - last_look < kSignalInterval) return;
    last_look = Clock::now();
    if (is_signalled()) throw Interrupted{};
  }

  static void relax(int64 spins) {
    if (spins > kEagerSpins) std::this_thread::yield();
#ifdef __AVX2__
    _mm_pause();
#endif
  }

  void wake() {
    std::lock_guard lock(mutex_);
    wakeup_.notify_all();
  }

  template <typename Action>
  void guarded(Action action) {
    try {
      action();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
      if (!is_signalled) Scratch::release();  // a worker's may have been left in any state
    }
  }

  // Thread i begins with task i, so that successive rounds find their data in the same cache.
  void work(int index) {
    auto run_first = [&](int number) {
      if (!failed_ && !begun_[number].exchange(true)) task_(context_, number);
    };
    serving_ = this;
    guarded([&] {
      run_first(index);
      for (int64 number; !failed_ && (number = next_++) < n_tasks_;) task_(context_, number);
      for (int number = 0; number < n_threads_; ++number) run_first(number);
    });
    serving_ = nullptr;
  }

  void serve(int index) {
    for (uint64 served = 0; !dismissed_;) {
      uint64 state = await_round(served);
      if ((state & kOpen) && !state_.compare_exchange_weak(state, state + 1)) continue;
      served = state / kRound;
      if (!(state & kOpen)) continue;
      if (index < n_threads_) work(index);
      --state_;
    }
  }

  uint64 await_round(uint64 served) {
    auto has_news = [&] { return state_ / kRound != served || dismissed_; };
    const auto bedtime = Clock::now() + kAlertTime;
    for (int spins = 0; !has_news(); ++spins) {
      relax(spins);
      if (spins <= kEagerSpins || Clock::now() < bedtime) continue;
      Scratch::release_if_large();
      std::unique_lock lock(mutex_);
      ++n_asleep_;
      if (!wakeup_.wait_for(lock, kScratchLife, has_news)) Scratch::release();
      wakeup_.wait(lock, has_news);
      --n_asleep_;
    }
    return state_;
  }

  static inline std::atomic<int> n_forks_ = 0;
  static inline thread_local Team* serving_ = nullptr;

  std::atomic<uint64> state_ = 0;
  std::atomic<int64> next_ = 0;
  std::atomic<int> n_asleep_ = 0;
  std::atomic<bool> failed_ = false, dismissed_ = false;
  Task task_ = nullptr;
  void* context_ = nullptr;
  int64 n_tasks_ = 0;
  int n_threads_ = 0, n_workers_ = 0;
  std::atomic<bool> begun_[kMaxThreads];
  std::exception_ptr error_;
  std::weak_ptr<Team> self_;
  std::mutex mutex_;
  std::condition_variable wakeup_;
};

// How many threads some work may use. Inside a task that is always one.
struct Threads {
  static constexpr int64 kWorthAThread = 2500;  // nanoseconds
  int count = 1;                                // at most Team::kMaxThreads

  // No more threads than about this much work repays.
  Threads for_work(int64 nanoseconds) const {
    return {int(std::clamp<int64>(nanoseconds / kWorthAThread, 1, count))};
  }

  // Calls `task` with each number below `n_tasks`, in any order.
  template <typename Task>
  void run(int64 n_tasks, Task task) const {
    if (count == 1 || n_tasks <= 1) {
      for (int64 number = 0; number < n_tasks; ++number) task(number);
      return;
    }
    auto call = [](void* context, int64 number) { (*static_cast<Task*>(context))(number); };
    Team::own().run(int(std::min<int64>(count, n_tasks)), n_tasks, call, &task);
  }

  // Calls `task(first, end)` on stretches that cover `size` items of about `nanoseconds` each.
  template <typename Task>
  void over(int64 size, int64 nanoseconds, Task task) const {
    constexpr int64 kLongestTask = 250'000;
    const Threads used = for_work(size * nanoseconds);
    const int64 n_turns = divide_up(size * nanoseconds, used.count * kLongestTask);
    const int64 n_tasks = std::min(size, used.count * n_turns);
    used.run(n_tasks, [&](int64 number) {
      task(size * number / n_tasks, size * (number + 1) / n_tasks);
      Team::checkpoint(size * nanoseconds / n_tasks);
    });
  }
};
