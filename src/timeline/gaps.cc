#include "timeline/gaps.h"

#include <algorithm>
#include <utility>

#include "base/sums.h"
#include "timeline/sorting.h"

namespace warplight::timeline {
namespace {

using trace::CallKind;
using trace::HostCall;

// No launch takes longer than this to reach an idle GPU, and an unhindered copy call returns within it.
constexpr Nanos kPromptly = 50 * kMicrosecond;

std::size_t index_of(IdleReason reason) { return static_cast<std::size_t>(reason); }

std::optional<IdleReason> how_it_blocks(const HostCall& call, const trace::OpShape* shape,
                                        std::uint64_t bytes) {
  switch (call.kind) {
    case CallKind::kSynchronize:
    case CallKind::kSynchronizeDevice: return IdleReason::kSynchronization;
    case CallKind::kAllocate:
    case CallKind::kFree: return IdleReason::kAllocation;
    case CallKind::kCopy:
      if (call.end - call.start < kPromptly) return std::nullopt;
      // Fetching one number, as .item() does, takes no time but that of waiting for the GPU.
      return shape != nullptr && bytes < kLargeCopy && shape->direction == trace::CopyDirection::kDeviceToHost
                 ? IdleReason::kSynchronization
                 : IdleReason::kCopy;
    default: return std::nullopt;
  }
}

}  // namespace

std::span<const Work> work_held_up_by(const Slice& slice, const trace::Pause& pause) {
  const auto after = [&](Nanos time) {
    return std::ranges::upper_bound(slice.work, time, {}, &Work::launched);
  };
  const auto first = std::ranges::prev(after(pause.start), 1, slice.work.begin());
  return {first, std::max(first, std::ranges::next(after(pause.end), 1, slice.work.end()))};
}

IdleReason Gap::reason() const { return std::ranges::max(parts(), {}, &Part::length).reason; }

std::pair<Batch, Batch> Batch::split_at(Nanos time) const {
  const auto count_before = [time](const auto& items, auto time_of) {
    return static_cast<std::size_t>(std::ranges::lower_bound(items, time, {}, time_of) - items.begin());
  };
  const std::size_t called = count_before(calls, &HostCall::start);
  const std::size_t launched = count_before(work, &Work::launched);
  const std::size_t idled = count_before(gaps, [](const Gap& gap) { return gap.next->launched; });
  const std::size_t blocked = count_before(blocking_calls, [](const auto& one) { return one.call->start; });
  return {{slice, calls.first(called), work.first(launched), shares.first(launched), gaps.first(idled),
           blocking_calls.first(blocked)},
          {slice, calls.subspan(called), work.subspan(launched), shares.subspan(launched),
           gaps.subspan(idled), blocking_calls.subspan(blocked)}};
}

[[gnu::flatten]] void GapFinder::add(const Slice& slice, const std::function<void(const Batch&)>& on_batch) {
  sweep(slice);
  const std::span<const HostCall> calls = slice.calls;
  const std::span<const Work> work = slice.work;
  std::size_t call = 0;
  std::size_t next = 0;
  do {
    const std::size_t first_call = call;
    const std::size_t first = next;
    for (std::size_t taken = 0; taken < kBatch && (call < calls.size() || next < work.size()); ++taken) {
      const bool has_work = next < work.size();
      if (call < calls.size() && (!has_work || calls[call].start <= work[next].launched)) {
        add_call(slice, calls[call], has_work && call == work[next].call ? &work[next] : nullptr);
        ++call;
      } else {
        if (shares_[next].gap > 0) add_gap(slice, work[next], shares_[next].gap);
        ++next;
      }
    }
    on_batch({slice, calls.subspan(first_call, call - first_call), work.subspan(first, next - first),
              std::span(shares_).subspan(first, next - first), std::span(gaps_).first(gap_count_),
              blocking_calls_});
    gap_count_ = 0;
    blocking_calls_.clear();
  } while (call < calls.size() || next < work.size());
}

void GapFinder::sweep(const Slice& slice) {
  by_start_.clear();
  for (std::size_t i = 0; i < slice.work.size(); ++i) by_start_.emplace_back(slice.work[i].op.start, i);
  sort_runs(by_start_, [](const auto& entry) { return entry.first; });
  shares_.resize(slice.work.size());
  auto device = busy_until_.end();
  for (const auto& [start, index] : by_start_) {
    const trace::GpuOp& op = slice.work[index].op;
    const std::uint32_t ordinal = slice.process.shapes[op.shape].device;
    if (device == busy_until_.end() || device->first != ordinal)
      device = busy_until_.try_emplace(ordinal, start).first;
    Nanos& until = device->second;
    shares_[index] = {std::max<Nanos>(start - until, 0), std::max<Nanos>(op.end - std::max(start, until), 0)};
    until = std::max(until, op.end);
  }
  is_held_up_.assign(slice.work.size(), false);
  for (const trace::Pause& pause : slice.others.rows<trace::Pause>()) {
    const std::span<const Work> held = work_held_up_by(slice, pause);
    std::fill_n(is_held_up_.begin() + (held.data() - slice.work.data()), held.size(), true);
  }
}

void GapFinder::add_call(const Slice& slice, const HostCall& call, const Work* its_work) {
  constexpr std::size_t kMostThreads = 64;
  const bool is_launching = std::find(launching_threads_.begin(), launching_threads_.end(), call.thread) !=
                            launching_threads_.end();
  if (is_launch(call)) {
    if (!is_launching && launching_threads_.size() < kMostThreads) launching_threads_.push_back(call.thread);
    return is_stale_.fill(true);
  }
  // A thread that only watches or loads may wait as long as it likes.
  if (!is_launching && !launching_threads_.empty()) return;
  const std::optional<IdleReason> reason =
      how_it_blocks(call, its_work != nullptr ? &slice.process.shapes[its_work->op.shape] : nullptr,
                    its_work != nullptr ? its_work->op.bytes : 0);
  if (!reason) return;
  blocking_calls_.push_back({&call, *reason});
  blocked_in_[index_of(*reason)] = call.stack;
  Nanos& lost = lost_[index_of(*reason)];
  if (std::exchange(is_stale_[index_of(*reason)], false)) lost = 0;
  add_to(lost, call.end - call.start);
}

// Had the host not been held up, it would have been that much earlier. So a blocking call is charged with the
// lateness that follows it, up to its own length, until the host is ahead of the GPU again.
void GapFinder::add_gap(const Slice& slice, const Work& work, Nanos length) {
  Gap& gap = gaps_[gap_count_++];
  gap.next = &work;
  gap.length = length;
  gap.is_ours = is_held_up_[static_cast<std::size_t>(&work - slice.work.data())];
  gap.part_count = 0;
  const auto charge = [&](IdleReason reason, Nanos time, trace::FrameId culprit = 0) {
    if (time > 0) gap.all_parts[gap.part_count++] = {time, culprit, reason};
  };
  if (work.call == Work::kNoCall) return charge(IdleReason::kUnknown, length);
  const HostCall& call = slice.calls[work.call];
  skew_.add(call, work, length);
  const Nanos lateness = call.end + skew_.value() - gap.start();
  if (lateness < -4 * kPromptly) lost_.fill(0);
  Nanos late = lateness > 0 ? std::min(length, lateness + kPromptly) : 0;
  charge(IdleReason::kQueued, length - late);
  for (const IdleReason reason : {IdleReason::kAllocation, IdleReason::kCopy, IdleReason::kSynchronization}) {
    const Nanos time = std::min(late, lost_[index_of(reason)]);
    if (time == 0) continue;
    charge(reason, time, blocked_in_[index_of(reason)]);
    lost_[index_of(reason)] -= time;
    late -= time;
  }
  charge(late < kMillisecond ? IdleReason::kLateLaunch : IdleReason::kHostStall, late, call.stack);
}

}  // namespace warplight::timeline
