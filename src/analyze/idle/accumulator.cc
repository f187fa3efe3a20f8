#include <utility>

#include "analyze/accumulator.h"
#include "analyze/idle/overhead.h"
#include "analyze/kernels/names.h"

namespace warplight::analyze {
namespace {

constexpr std::size_t kMostGaps = 20;

bool is_pageable(const trace::OpShape& shape) {
  return shape.source == trace::MemoryKind::kPageable || shape.destination == trace::MemoryKind::kPageable;
}

// Works out how each process's time was spent, in all and in each of its steps.
class ActivityMeter final : public Accumulator {
 public:
  [[gnu::flatten]] void add(const timeline::Batch& batch, StepFinder& steps) override {
    const trace::Process& process = batch.slice.process;
    auto gap = batch.gaps.begin();
    for (std::size_t i = 0; i < batch.work.size(); ++i) {
      const timeline::Work& work = batch.work[i];
      Step* const step = steps.of(work);
      if (step != nullptr) {
        if (std::exchange(has_tail_, false)) tail_ = {};
        last_launch_in_step_ = work.launched;
      }
      overhead_.add_launch(batch.slice, work);
      if (batch.shares[i].gap > 0) {
        add_gap(*gap, step, steps);
        if (longest_.size() < kMostGaps || gap->length > longest_.back().length) keep(process, *gap);
        ++gap;
      }
      add_work(process, work, batch.shares[i].busy, step);
    }
    for (const trace::HostCall& call : batch.calls) {
      if (timeline::is_launch(call)) count(&Activity::launches, call, steps);
    }
    for (const auto& [call, reason] : batch.blocking_calls) {
      if (reason == IdleReason::kSynchronization) count(&Activity::waits, *call, steps);
      if (call->kind == trace::CallKind::kAllocate) count(&Activity::allocations, *call, steps);
    }
  }

  void begin_steady_state() override {
    start_up_.add(std::exchange(current_, {}));
    paused_ = {};
    overhead_ = {};
    is_steady_ = true;
  }

  void end_process(const ProcessEnd& end, Summary& summary) override {
    Activities& own = end.own.activity;
    own = {current_, current_, current_, overhead_.idle()};
    own.whole.add(start_up_);
    own.loop.subtract(paused_);
    if (last_launch_in_step_ && !end.steps.has_more_than_listed()) own.loop.subtract(tail_);
    start_up_ = current_ = paused_ = tail_ = {};
    overhead_ = {};
    last_launch_in_step_.reset();
    is_steady_ = false;
    end.own.has_gpu_work = own.whole.operations > 0;
    const std::vector<LongGap> own_gaps = std::exchange(longest_, {});
    if (!end.is_program()) return;
    summary.activity.add(end.own.activity);
    std::vector<LongGap>& gaps = summary.longest_gaps;
    for (const LongGap& gap : own_gaps) gaps.emplace_back(gap).process = end.index;
    std::ranges::stable_sort(gaps, std::greater(), &LongGap::length);
    gaps.resize(std::min(gaps.size(), kMostGaps));
  }

  void conclude(Summary& /*summary*/, const Narrowing* /*narrowing*/) override {}

 private:
  Activity& tail() {
    has_tail_ = true;
    return tail_;
  }

  void count(std::int64_t Activity::*figure, const trace::HostCall& call, StepFinder& steps) {
    ++(current_.*figure);
    if (Step* const step = steps.at(call.start)) {
      ++(step->activity.*figure);
    } else if (call.start > last_launch_in_step_) {
      ++(tail().*figure);
    }
  }

  void add_work(const trace::Process& process, const timeline::Work& work, Nanos busy, Step* step) {
    const bool is_slow_copy =
        work.op.bytes >= timeline::kLargeCopy && is_pageable(process.shapes[work.op.shape]);
    for (Activity* const activity : {&current_, step != nullptr ? &step->activity : &tail()}) {
      ++activity->operations;
      add_to(activity->busy, busy);
      add_to<Nanos>(activity->uncertainty, work.op.uncertainty);
      if (is_slow_copy) add_to(activity->pageable, busy);
    }
  }

  void add_gap(const timeline::Gap& gap, Step* step, StepFinder& steps) {
    // Nearly every gap lies between two pieces of one step's work.
    if (step == nullptr || gap.start() < std::max(step->start, step->gpu_start) || step->resumed)
        [[unlikely]] {
      return add_gap_at_edge(gap, step, steps);
    }
    overhead_.add_gap(gap);
    for (const timeline::Gap::Part& part : gap.parts()) {
      add_to(current_.idle(part.reason), part.length);
      add_to(step->activity.idle(part.reason), part.length);
    }
  }

  [[gnu::noinline]] void add_gap_at_edge(const timeline::Gap& gap, Step* step, StepFinder& steps) {
    const auto add_into = [&](Activity& activity, Nanos most) {
      for (const timeline::Gap::Part& part : gap.parts()) {
        add_to(activity.idle(part.reason), std::min(part.length, most));
        most -= std::min(part.length, most);
      }
    };
    const timeline::Work& next = *gap.next;
    const bool ends_start_up =
        gap.is_ours || (is_steady_ && steps.steady_start() && gap.start() < steps.steady_start()->on_gpu);
    const bool is_pause = steps.follows_pause(next);
    add_into(ends_start_up ? start_up_ : current_, gap.length);
    if (is_pause && !ends_start_up) add_into(paused_, gap.length);
    if (!is_pause && !ends_start_up) {
      overhead_.add_gap(gap);
      if (step == nullptr) add_into(tail(), gap.length);
    }
    if (step == nullptr) return;
    // The time between two marked steps is part of neither, and nor is the time before the first.
    const bool counts_from_start = steps.is_marked() || is_pause || steps.is_first(*step);
    add_into(step->activity,
             counts_from_start ? std::max<Nanos>(next.op.start - step->start, 0) : gap.length);
  }

  [[gnu::noinline]] void keep(const trace::Process& process, const timeline::Gap& gap) {
    const trace::OpShape& shape = process.shapes[gap.next->op.shape];
    const auto place =
        std::ranges::partition_point(longest_, [&](const LongGap& one) { return one.length >= gap.length; });
    longest_.insert(place, {0, shape.device, gap.start(), gap.length, gap.reason(),
                            short_kernel_name(name_of_op(process, shape))});
    longest_.resize(std::min(longest_.size(), kMostGaps));
  }

  Activity start_up_;
  Activity current_;
  // Parts of the current: waits that the program is not to blame for, and all since the latest step.
  Activity paused_;
  Activity tail_;
  bool has_tail_ = false;
  bool is_steady_ = false;
  std::optional<Nanos> last_launch_in_step_;
  OverheadMeter overhead_;
  std::vector<LongGap> longest_;
};

}  // namespace

std::unique_ptr<Accumulator> IdleSection::accumulator() { return std::make_unique<ActivityMeter>(); }

}  // namespace warplight::analyze
