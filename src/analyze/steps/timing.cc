#include "analyze/steps/timing.h"

#include <span>

#include "analyze/tally.h"
#include "base/durations.h"

namespace warplight::analyze {
namespace {

// Returns whether they are timed on the GPU.
bool time_marked(std::vector<Step>& steps, Nanos backlog_end) {
  std::vector<Nanos> on_host;
  std::vector<Nanos> on_gpu;
  std::vector<Nanos> lags;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    on_host.push_back(steps[i].end - steps[i].start);
    const Nanos start = std::max(steps[i].gpu_start, i > 0 ? steps[i - 1].gpu_end : backlog_end);
    on_gpu.push_back(std::max<Nanos>(steps[i].gpu_end - start, 0));
    lags.push_back(steps[i].gpu_end - steps[i].end);
  }
  // A range that only queues the work says little of how long that takes, and nor does a host that runs
  // ahead. One that is barely faster than the GPU gains its lead late.
  const Nanos host_median = quantile_of(on_host, 0.5);
  const Nanos margin = quantile_of(lags, 0.9) > host_median / 2 ? 0 : host_median / 10;
  const bool is_on_gpu = quantile_of(on_gpu, 0.5) > host_median + margin;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    const Nanos gpu_free = std::max(i > 0 ? steps[i - 1].gpu_end : backlog_end, step.start);
    if (is_on_gpu) {
      // It has the GPU's wait for its first work too, but nothing that ran between the steps.
      step.duration = std::max(on_gpu[i], std::min(step.activity.time(), step.gpu_end - gpu_free));
    } else {
      step.duration = on_host[i];
      step.caught_up = std::max<Nanos>(gpu_free - step.start - std::max<Nanos>(lags[i], 0), 0);
    }
  }
  return is_on_gpu;
}

// With streams that overlap, or a host that runs ahead, a step's work is not all within its own time.
void fit_activity(Step& step) {
  Activity& activity = step.activity;
  step.duration = std::max(step.duration, activity.busy);
  const Nanos idle = activity.all_idle();
  if (idle <= step.duration - activity.busy) return;
  for (Nanos& part : activity.idle_by_reason)
    part = scaled(part, share_of(step.duration - activity.busy, idle));
}

void set_costs(ProcessSteps& found) {
  Nanos reached = INT64_MIN;
  for (Step& step : found.steps) {
    const Nanos end = found.timed_on_gpu ? step.gpu_end : step.end;
    if (&step == found.steps.data()) {
      // On the GPU's side nothing shows how long the host took to begin the first.
      if (!found.timed_on_gpu || found.steps.size() < 3 || step.kind == StepKind::kPrefill)
        step.cost = step.duration;
    } else if (step.resumed) {
      step.cost = std::max(step.duration, end - *step.resumed);
    } else {
      step.cost = std::max<Nanos>(end - reached, 0);
    }
    reached = std::max(reached, end);
  }
}

}  // namespace

void time_steps(ProcessSteps& found, std::size_t gpus, Nanos backlog_end) {
  for (Step& step : gpus > 1 ? std::span(found.steps) : std::span<Step>()) {
    step.activity.divide_times(static_cast<Nanos>(gpus));
    step.stall.time /= static_cast<Nanos>(gpus);
  }
  const bool is_marked = found.source == StepSource::kMarked;
  found.timed_on_gpu = !is_marked || time_marked(found.steps, backlog_end);
  for (Step& step : found.steps) {
    if (!is_marked) step.duration = step.activity.time();
    if (step.end == timeline::Range::kOpen) step.end = std::max(step.start, step.gpu_end) + 1;
    fit_activity(step);
  }
  set_costs(found);
}

}  // namespace warplight::analyze
