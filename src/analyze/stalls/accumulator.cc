#include "analyze/accumulator.h"
#include "analyze/stalls/episodes.h"

namespace warplight::analyze {
namespace {

// Of one process.
struct StallSums {
  std::map<Episodes::CauseId, Activity> by_cause;
  // A stall that is shorter than the time between samples may have none. Those that have one stand for it.
  std::map<Episodes::CauseId, Nanos> of_short_stalls;
  Activity unsampled;
  LoaderFacts loader;
};

void add_facts(LoaderFacts& sum, const LoaderFacts& more) {
  for (const auto time : {&LoaderFacts::computing, &LoaderFacts::in_io, &LoaderFacts::waiting})
    add_to(sum.*time, more.*time);
  for (const auto count : {&LoaderFacts::looks, &LoaderFacts::children, &LoaderFacts::computing_children,
                           &LoaderFacts::children_in_io})
    add_to(sum.*count, more.*count);
}

// A task is to blame for the copies and allocations that it makes. A mere state may be that of such a call.
void add_share(Activity& sum, const Activity& idle, double share, bool is_of_task) {
  for (const IdleReason reason : kIdleReasons) {
    if (is_of_task || reason == IdleReason::kHostStall || reason == IdleReason::kSynchronization)
      add_to(sum.idle(reason), scaled(idle.idle(reason), share));
  }
}

// Gives each step of one process its main stall.
class MainStalls {
 public:
  void add(Step& step, const std::vector<Episodes::Part>& parts, double share, const Episodes& episodes) {
    if (std::exchange(number_, step.number) != step.number) in_step_.clear();
    for (const Episodes::Part& part : parts) {
      if (episodes.cause(part.cause).kind == StallKind::kUnknown) continue;
      Nanos& time = in_step_[part.cause];
      add_to(time, scaled(part.time, share));
      if (time <= step.stall.time) continue;
      std::shared_ptr<const StallCause>& cause = causes_[part.cause];
      if (!cause) cause = std::make_shared<StallCause>(episodes.cause(part.cause));
      step.stall = {time, cause};
    }
  }

 private:
  std::int64_t number_ = 0;
  std::map<Episodes::CauseId, Nanos> in_step_;
  std::map<Episodes::CauseId, std::shared_ptr<const StallCause>> causes_;
};

class StallFinder final : public Accumulator {
 public:
  void add(const timeline::Batch& batch, StepFinder& steps) override {
    if (!std::exchange(knows_slice_, true)) episodes_.read(batch.slice);
    const auto add_gaps = [&](std::span<const timeline::Gap> gaps) {
      for (const timeline::Gap& gap : gaps) {
        if (gap.length >= (episodes_.has_samples() ? 50 * kMicrosecond : kMillisecond))
          add_gap(batch.slice, gap, steps);
      }
    };
    const auto last_in_step =
        std::find_if(batch.work.rbegin(), batch.work.rend(),
                     [&](const timeline::Work& work) { return steps.of(work) != nullptr; });
    if (last_in_step == batch.work.rend()) return add_gaps(batch.gaps);
    const auto tail = std::ranges::upper_bound(batch.gaps, &*last_in_step, std::less(), &timeline::Gap::next);
    add_gaps({batch.gaps.begin(), tail});
    keep_tail();
    add_gaps({tail, batch.gaps.end()});
  }

  void begin_steady_state() override {
    kept_ = tail_ = {};
    is_steady_ = true;
  }

  void add_slice(const timeline::Slice& slice, StepFinder& steps) override {
    knows_slice_ = false;
    for (const trace::HostLoad& load : slice.others.rows<trace::HostLoad>()) {
      if (steps.steady_start() && load.time < steps.steady_start()->launch) continue;
      if (load.periods < last_load_.periods && first_load_) continue;
      if (!first_load_) first_load_ = load;
      last_load_ = load;
    }
  }

  void end_process(const ProcessEnd& end, Summary& summary) override {
    if (!has_steps_ || end.steps.has_more_than_listed()) keep_tail();
    Nanos sampled = 0;
    for (const auto& [cause, time] : kept_.of_short_stalls) add_to(sampled, time);
    for (const auto& [cause, time] : kept_.of_short_stalls)
      add_share(kept_.by_cause[cause], kept_.unsampled, share_of(time, sampled), false);
    for (const auto& [id, idle] : kept_.by_cause) {
      add_to(idle_[episodes_.cause(id)], idle.all_idle());
      summary.idle_by_stall.at(static_cast<std::size_t>(episodes_.cause(id).kind)).add(idle);
    }
    add_facts(summary.loader, kept_.loader);
    if (first_load_) {
      const double throttled =
          share_of(static_cast<Nanos>(last_load_.throttled_periods - first_load_->throttled_periods),
                   static_cast<Nanos>(last_load_.periods - first_load_->periods));
      if (throttled >= summary.cpu_limits.throttled)
        summary.cpu_limits = {last_load_.cpus, last_load_.quota, std::min(throttled, 1.0)};
    }
    episodes_ = {};
    main_stalls_ = {};
    kept_ = tail_ = {};
    first_load_.reset();
    is_steady_ = has_steps_ = false;
  }

  void conclude(Summary& summary, const Narrowing* /*narrowing*/) override {
    constexpr std::size_t kMostListed = 100;
    for (const auto& [cause, idle] : idle_) {
      if (idle > 0 && (cause.kind != StallKind::kUnknown || !cause.range.empty()))
        summary.stalls.push_back({cause, idle});
    }
    std::ranges::stable_sort(summary.stalls, std::greater(), &Stall::idle);
    summary.stalls.resize(std::min(summary.stalls.size(), kMostListed));
  }

 private:
  void add_gap(const timeline::Slice& slice, const timeline::Gap& gap, StepFinder& steps) {
    const timeline::Work& next = *gap.next;
    if (next.call == timeline::Work::kNoCall) return;
    Activity late;
    for (const timeline::Gap::Part& part : gap.parts()) late.idle(part.reason) = part.length;
    late.idle(IdleReason::kQueued) = 0;
    const Nanos length = late.all_idle();
    const std::uint32_t thread = slice.calls[next.call].thread;
    const Nanos end = gap.start() + length;
    if (length == 0 || (length < kMillisecond && !episodes_.has_task_near(thread, gap.start(), end))) return;
    if ((is_steady_ && gap.start() < steps.steady_start()->on_gpu) || steps.follows_pause(next)) return;
    const std::vector<Episodes::Part> parts =
        episodes_.divide_lateness(slice, slice.calls[next.call], gap.start(), end);
    if (parts.empty()) tail_.unsampled.add(late);
    for (const Episodes::Part& part : parts) {
      const StallKind kind = episodes_.cause(part.cause).kind;
      add_share(tail_.by_cause[part.cause], late, share_of(part.time, length), is_task(kind));
      if (length >= kMillisecond && length < 2 * trace::kSampleInterval)
        add_to(tail_.of_short_stalls[part.cause], part.time);
      if (kind == StallKind::kDataLoading && part.activity) add_wait_for_data(*part.activity, part.time);
    }
    if (std::ranges::any_of(parts, [&](const Episodes::Part& part) {
          return episodes_.cause(part.cause).kind == StallKind::kDataLoading;
        }))
      add_children(slice, gap.start(), end);
    Step* const step = steps.of(next);
    const double share = share_of(late.idle(IdleReason::kHostStall), length);
    if (step == nullptr || share == 0) return;
    // The time between two marked steps is part of neither.
    if (!steps.is_marked() || gap.start() >= step->start)
      return main_stalls_.add(*step, parts, share, episodes_);
    if (end - step->start >= kMillisecond)
      main_stalls_.add(*step, episodes_.divide_lateness(slice, slice.calls[next.call], step->start, end),
                       share, episodes_);
  }

  // A wait for a worker's pipe looks like I/O, which its children then tell apart.
  void add_wait_for_data(trace::ThreadActivity activity, Nanos time) {
    LoaderFacts& loader = tail_.loader;
    if (activity == trace::ThreadActivity::kRunning) return add_to(loader.computing, time);
    add_to(activity == trace::ThreadActivity::kInIo ? loader.in_io : loader.waiting, time);
  }

  void add_children(const timeline::Slice& slice, Nanos start, Nanos end) {
    const std::vector<trace::HostLoad>& loads = slice.others.rows<trace::HostLoad>();
    for (auto load = std::ranges::lower_bound(loads, start, {}, &trace::HostLoad::time);
         load != loads.end() && load->time < end; ++load)
      add_facts(tail_.loader, {.looks = 1,
                               .children = load->children,
                               .computing_children = load->computing,
                               .children_in_io = load->in_io});
  }

  void keep_tail() {
    has_steps_ = true;
    for (const auto& [cause, idle] : tail_.by_cause) kept_.by_cause[cause].add(idle);
    for (const auto& [cause, time] : tail_.of_short_stalls) add_to(kept_.of_short_stalls[cause], time);
    kept_.unsampled.add(tail_.unsampled);
    add_facts(kept_.loader, tail_.loader);
    tail_ = {};
  }

  Episodes episodes_;
  MainStalls main_stalls_;
  StallSums kept_;
  StallSums tail_;  // since the latest step
  std::optional<trace::HostLoad> first_load_;
  trace::HostLoad last_load_;
  bool knows_slice_ = false;
  bool is_steady_ = false;
  bool has_steps_ = false;
  std::map<StallCause, Nanos> idle_;
};

}  // namespace

std::unique_ptr<Accumulator> StallSection::accumulator() { return std::make_unique<StallFinder>(); }

}  // namespace warplight::analyze
