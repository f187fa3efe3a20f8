// Finds every gap in the work of a process, and why it was there. docs/analysis.md explains the method.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "timeline/timeline.h"

namespace warplight::timeline {

// Why a GPU had nothing of a process to run.
enum class IdleReason : std::uint8_t {
  kLateLaunch,       // the host launched the next work too late, by less than a millisecond
  kHostStall,        // the same, by more
  kSynchronization,  // it was late because it had waited for the GPU
  kAllocation,       // or had been in an allocation
  kCopy,             // or in a copy
  kQueued,           // the next work had been launched: it waited for another stream, or was being started
  kUnknown,          // the trace lacks the launch
};

inline constexpr std::array kIdleReasons{
    IdleReason::kLateLaunch, IdleReason::kHostStall, IdleReason::kSynchronization, IdleReason::kAllocation,
    IdleReason::kCopy,       IdleReason::kQueued,    IdleReason::kUnknown};

// A smaller copy takes next to no time of its own.
inline constexpr std::uint64_t kLargeCopy = 64 * 1024;

inline bool is_launch(const trace::HostCall& call) {
  return call.kind == trace::CallKind::kLaunch || call.kind == trace::CallKind::kGraphLaunch;
}

// A time in which one GPU ran nothing of the process, between two pieces of its work.
struct Gap {
  struct Part {
    Nanos length = 0;
    trace::FrameId culprit = 0;  // the stack of the call that blocked, or that was late; 0 if unknown
    IdleReason reason = IdleReason::kUnknown;
  };

  const Work* next = nullptr;  // the work that ended it
  Nanos length = 0;
  bool is_ours = false;  // the agent held the program up, to read counters
  std::size_t part_count = 0;
  std::array<Part, 5> all_parts;

  Nanos start() const { return next->op.start - length; }
  // They sum to its length. Each has another reason, and none is empty.
  std::span<const Part> parts() const { return {all_parts.data(), part_count}; }
  // Of the largest part.
  IdleReason reason() const;
};

// A call that held up a launching thread, whether or not a gap came of it.
struct BlockingCall {
  const trace::HostCall* call = nullptr;
  IdleReason reason = IdleReason::kSynchronization;
};

// Of one piece of work: the idle time before it, and the time that it alone kept its GPU busy.
struct Share {
  Nanos gap = 0;
  Nanos busy = 0;
};

// A pause lies within one launch, so the GPU waits before that one's work and before the next.
std::span<const Work> work_held_up_by(const Slice& slice, const trace::Pause& pause);

// The next few hundred calls and pieces of work of a slice, with all their gaps, in the order of the host's
// calls. It stays in the processor's cache however many read it, and no gap is kept beyond it.
struct Batch {
  const Slice& slice;
  std::span<const trace::HostCall> calls;
  std::span<const Work> work;
  std::span<const Share> shares;  // one for each piece of work
  std::span<const Gap> gaps;
  std::span<const BlockingCall> blocking_calls;

  // What was called or launched before `time`, and the rest.
  std::pair<Batch, Batch> split_at(Nanos time) const;
};

// The GPU's clock can be some tenths of a millisecond off the host's, which is more than most gaps.
class ClockSkew {
 public:
  // From a call to its work, on an idle GPU.
  static constexpr Nanos kUsualLatency = 8 * kMicrosecond;

  // `gap` is the idle time before the work.
  void add(const trace::HostCall& call, const Work& work, Nanos gap) {
    constexpr std::size_t kRound = 64;
    if (gap <= kUsualLatency) return;
    if (++latencies_seen_ % kRound == 0) latency_ = {latency_[1], Range::kOpen};
    latency_[1] = std::min(latency_[1], work.op.start - call.start);
  }

  // What to add to a time of the host, to get the GPU's.
  Nanos value() const {
    const Nanos least = std::min(latency_[0], latency_[1]);
    return least > kMillisecond ? 0 : std::max(least, -kMillisecond) - kUsualLatency;
  }

 private:
  // The shortest in the last round of gaps, and in this one.
  std::array<Nanos, 2> latency_{Range::kOpen, Range::kOpen};
  std::size_t latencies_seen_ = 0;
};

// Follows the slices of one process.
class GapFinder {
 public:
  // Gives at least one batch, if only an empty one.
  void add(const Slice& slice, const std::function<void(const Batch&)>& on_batch);

 private:
  static constexpr std::size_t kBatch = 512;

  void sweep(const Slice& slice);
  void add_call(const Slice& slice, const trace::HostCall& call, const Work* its_work);
  void add_gap(const Slice& slice, const Work& work, Nanos length);

  std::vector<Gap> gaps_ = std::vector<Gap>(kBatch);
  std::size_t gap_count_ = 0;
  std::vector<BlockingCall> blocking_calls_;
  std::vector<Share> shares_;
  std::vector<bool> is_held_up_;
  std::vector<std::pair<Nanos, std::uint32_t>> by_start_;
  std::map<std::uint32_t, Nanos> busy_until_;
  std::vector<std::uint32_t> launching_threads_;
  // The time that the host has lately lost in each kind of blocking call, and which no gap has used up.
  std::array<Nanos, kIdleReasons.size()> lost_{};
  std::array<bool, kIdleReasons.size()> is_stale_{};
  std::array<trace::FrameId, kIdleReasons.size()> blocked_in_{};  // the stack of the last such call
  ClockSkew skew_;
};

}  // namespace warplight::timeline
