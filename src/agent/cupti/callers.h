#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <vector>

#include "agent/cupti/seen_threads.h"
#include "base/clock.h"

namespace warplight::agent::cupti {

// Finds a thread that can call cuptiFinalize. That frees CUPTI under any other thread that is inside it, and
// a thread that the scheduler has stopped there is inside for milliseconds. So the one thread that is busy
// with CUDA makes the call, while all others rest.
class Callers {
 public:
  static pid_t own_thread() noexcept;

  // From a thread's callbacks. This also ends any other thread's turn.
  void note(bool is_in_call) noexcept;
  void forget() noexcept;
  bool has_any_but(std::thread::id thread) const noexcept { return seen_.has_any_but(thread); }

  // Watches for a few milliseconds, and returns the threads that may be inside CUPTI.
  std::vector<pid_t> find_busy() const;

  void give_turn(pid_t thread) noexcept { turn_ = thread; }
  // For that thread. True at most once for each turn, and not after it has ended.
  bool take_turn() noexcept;
  bool is_turn_open() const noexcept { return turn_ > 0; }
  // Returns whether it was taken.
  bool end_turn() noexcept;

 private:
  struct alignas(64) Caller {
    std::atomic<pid_t> thread{0};
    std::atomic<clockid_t> cpu_clock{0};
    std::atomic<std::uint32_t> callbacks{0};
    std::atomic<bool> is_in_call{false};
  };

  static constexpr pid_t kTaken = -1;

  std::array<Caller, 1024> callers_;  // by thread id; the later of two that share a place keeps it
  SeenThreads seen_;
  std::atomic<pid_t> turn_{0};
};

}  // namespace warplight::agent::cupti
