#include "analyze/steps/statistics.h"

#include <fmt/format.h>

#include "analyze/idle/overhead.h"
#include "analyze/labels.h"
#include "analyze/stalls/causes.h"
#include "base/durations.h"
#include "base/text.h"
#include "base/units.h"

namespace warplight::analyze {
namespace {

// Each figure's median over the steps.
Activity typical_of(const std::vector<const Step*>& steps) {
  std::vector<std::vector<Nanos>> columns;
  Activity typical;
  for (const Step* const step : steps) {
    std::size_t column = 0;
    typical.pair_with(step->activity, [&](Nanos& /*own*/, Nanos figure) {
      if (column == columns.size()) columns.emplace_back();
      columns[column++].push_back(figure);
    });
  }
  std::size_t column = 0;
  typical.pair_with(
      typical, [&](Nanos& own, Nanos /*same*/) { own = quantile_of(std::move(columns.at(column++)), 0.5); });
  return typical;
}

// A stall that every step has explains nothing, so one is named only for what it has beyond all of theirs.
std::string why_more_idle(const Step& step, const Activity& usual, IdleReason reason) {
  const Nanos more = step.activity.idle(reason) - usual.idle(reason);
  if (reason != IdleReason::kHostStall || !step.stall.cause ||
      step.stall.time - usual.idle(reason) < more / 2)
    return std::string(meaning_of(reason));
  const StallCause& cause = *step.stall.cause;
  const std::string place = is_task(cause.kind) && cause.line.file.empty() ? "" : place_of(cause);
  return fmt::format("the host was {}{}{}", meaning_of(cause.kind), place.empty() ? "" : " ", place);
}

std::vector<std::string> differences_of(const Step& step, const Activity& usual, Nanos excess) {
  const Activity& own = step.activity;
  std::vector<std::pair<Nanos, std::string>> causes;
  std::string more_work = format_duration(own.busy - usual.busy) + " more GPU work";
  if (own.operations > usual.operations) {
    more_work +=
        ", in " + count_of(static_cast<std::uint64_t>(own.operations - usual.operations), "extra operation");
  }
  causes.emplace_back(own.busy - usual.busy, more_work);
  for (const IdleReason reason : kIdleReasons) {
    const Nanos more = own.idle(reason) - usual.idle(reason);
    causes.emplace_back(
        more, fmt::format("{} more idle: {}", format_duration(more), why_more_idle(step, usual, reason)));
  }
  std::stable_sort(causes.begin(), causes.end(),
                   [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<std::string> texts;
  for (const auto& [time, text] : causes) {
    if (time > excess / 5) texts.push_back(text);
  }
  if (texts.empty())
    texts.emplace_back(
        "its work and gaps were as usual, so the time went before its first work or after its last");
  return texts;
}

// Against the others of their kind.
void add_slow_steps(const std::vector<ProcessSummary>& processes, StepStatistics& statistics) {
  constexpr std::size_t kMostListed = 10;
  std::map<StepKind, std::vector<const Step*>> by_kind;
  std::map<const Step*, std::size_t> process_by_last_step;
  for (std::size_t i = 0; i < processes.size(); ++i) {
    for (const Step& step : processes[i].steps.steps) {
      if (!step.is_warm_up) by_kind[step.kind].push_back(&step);
    }
    if (!processes[i].steps.steps.empty()) process_by_last_step[&processes[i].steps.steps.back()] = i;
  }
  for (auto& [kind, steps] : by_kind) {
    // Their time goes with the length of the text.
    if (kind == StepKind::kPrefill || kind == StepKind::kMixed) continue;
    std::vector<Nanos> durations;
    durations.reserve(steps.size());
    for (const Step* const step : steps) durations.push_back(step->duration);
    // Only the faster half gives the spread, since every other step may be slow.
    const Nanos usual = quantile_of(durations, 0.499);
    const Nanos margin = std::max(scaled(usual, 0.3), scaled(usual - quantile_of(durations, 0.1), 3));
    if (quantile_of(durations, 1) - usual <= margin) continue;
    std::vector<const Step*> slow;
    const auto is_slow = [&](const Step* step) { return step->duration - step->caught_up - usual > margin; };
    std::ranges::copy_if(steps, std::back_inserter(slow), is_slow);
    std::erase_if(steps, is_slow);
    const Activity typical = typical_of(steps);
    statistics.slow_count += slow.size();
    std::ranges::stable_sort(slow, std::greater(), &Step::duration);
    for (const Step* const step : std::span(slow).first(std::min(slow.size(), kMostListed))) {
      statistics.slowest.push_back({process_by_last_step.lower_bound(step)->second, step->number,
                                    step->duration, differences_of(*step, typical, step->duration - usual)});
    }
  }
  std::ranges::stable_sort(statistics.slowest, std::greater(), &SlowStep::duration);
  statistics.slowest.resize(std::min(statistics.slowest.size(), kMostListed));
}

std::vector<KindOfStep> kinds_in(const std::vector<ProcessSummary>& processes, std::size_t ranks) {
  struct Found {
    std::vector<Nanos> steady;
    std::vector<Nanos> warm_up;
  };
  std::map<StepKind, Found> by_kind;
  for (const ProcessSummary& process : processes) {
    for (const Step& step : process.steps.steps)
      (step.is_warm_up ? by_kind[step.kind].warm_up : by_kind[step.kind].steady).push_back(step.duration);
    for (const Interlude& other : process.steps.interludes)
      by_kind[other.kind].steady.push_back(other.duration);
  }
  const auto in_one_rank = [&](std::size_t count) { return (count + ranks - 1) / ranks; };
  std::vector<KindOfStep> kinds;
  for (const auto& [kind, found] : by_kind) {
    Nanos total = 0;
    for (const Nanos duration : found.steady) add_to(total, duration);
    kinds.push_back({.kind = kind,
                     .count = in_one_rank(found.steady.size() + found.warm_up.size()),
                     .steady_count = in_one_rank(found.steady.size()),
                     .median = quantile_of(found.steady.empty() ? found.warm_up : found.steady, 0.5),
                     .total = total / static_cast<Nanos>(ranks)});
  }
  std::ranges::stable_sort(kinds, std::greater(), &KindOfStep::total);
  return kinds;
}

Nanos mean_cost_of(const std::vector<ProcessSummary>& processes, Nanos otherwise) {
  Nanos total = 0;
  Nanos count = 0;
  for (const ProcessSummary& process : processes) {
    for (const Nanos cost : costs_of(process)) {
      add_to(total, cost);
      ++count;
    }
  }
  return count > 0 ? total / count : otherwise;
}

// Only of our own CUPTI is it known what it does to a program.
std::optional<Nanos> without_profiler(const Summary& summary, const StepStatistics& steps) {
  const Activity& loop = summary.activity.loop;
  if (summary.backend != "cupti" || loop.time() == 0) return std::nullopt;
  // What the GPU loses matters only while it has work waiting.
  const double host_bound = share_of(loop.all_idle() - loop.idle(IdleReason::kQueued), loop.time());
  const double saved = static_cast<double>(summary.activity.by_profiler.all_idle()) +
                       (1 - host_bound) * static_cast<double>(loop.operations) * kGpuCostOfKernel;
  return steps.median -
         std::min(static_cast<Nanos>(saved / static_cast<double>(steps.steady_of_all)), steps.median / 3 * 2);
}

void add_model_figures(const Summary& summary, StepStatistics& statistics) {
  std::vector<const Step*> usual;
  for (const KindOfStep& kind : statistics.kinds) {
    for (const ProcessSummary& process : summary.processes) {
      for (const Step& step : process.steps.steps) {
        if (!step.is_warm_up && step.kind == kind.kind) usual.push_back(&step);
      }
    }
    if (!usual.empty()) break;
  }
  const auto median_of = [&](const auto& figure) {
    std::vector<Nanos> values(usual.size());
    std::ranges::transform(usual, values.begin(), [&](const Step* step) { return figure(*step); });
    return quantile_of(std::move(values), 0.5);
  };
  const auto& model = summary.steady<OperatorSection>();
  if (model.attributed == 0) return;
  for (std::size_t pass = 0; pass < statistics.time_by_pass.size(); ++pass)
    statistics.time_by_pass.at(pass) =
        median_of([&](const Step& step) { return step.model.time_by_pass.at(pass); });
  const Nanos counted = median_of([](const Step& step) { return step.model.counted_time; });
  const Nanos duration = median_of([](const Step& step) { return step.duration; });
  if (counted == 0 || duration == 0 ||
      median_of([](const Step& step) { return step.model.uncounted_time; }) > counted / 20)
    return;
  statistics.flops =
      static_cast<double>(median_of([](const Step& step) { return scaled(1, step.model.flops); }));
  statistics.flops_a_second =
      *statistics.flops / static_cast<double>(model.gpus_a_process) * kSecond / static_cast<double>(duration);
  if (model.gpu != nullptr)
    statistics.mfu = *statistics.flops_a_second / model.gpu->flops_a_second(model.main_precision);
}

}  // namespace

Nanos median_over_steps(const ProcessSummary& process, const std::function<Nanos(const Step&)>& figure) {
  std::vector<Nanos> values;
  values.reserve(process.steps.steps.size());
  for (const Step& step : process.steps.steps) {
    if (!step.is_warm_up) values.push_back(figure(step));
  }
  return quantile_of(values, 0.5);
}

std::vector<Nanos> costs_of(const ProcessSummary& process) {
  std::vector<Nanos> costs;
  for (const Step& step : process.steps.steps) {
    if (!step.is_warm_up && step.cost) costs.push_back(*step.cost);
  }
  return costs;
}

std::vector<Nanos> step_durations(const std::vector<ProcessSummary>& processes) {
  std::vector<Nanos> durations;
  for (const ProcessSummary& process : processes) {
    for (const Step& step : process.steps.steps) {
      if (!step.is_warm_up) durations.push_back(step.duration);
    }
  }
  return durations;
}

StepStatistics statistics_of(const Summary& summary) {
  const std::vector<ProcessSummary>& processes = summary.processes;
  StepStatistics statistics;
  std::map<std::size_t, Nanos> count_by_worker;
  for (const ProcessSummary& process : processes) {
    const ProcessSteps& own = process.steps;
    if (own.steps.empty()) continue;
    statistics.source = count_by_worker.empty() ? own.source : std::min(statistics.source, own.source);
    statistics.timed_on_gpu |= own.timed_on_gpu;
    statistics.may_be_layers |= own.may_be_layers;
    statistics.unlisted += own.unlisted;
    statistics.count_of_all += own.steps.size() + own.unlisted;
    count_by_worker[process.first_cycle] += static_cast<Nanos>(own.steps.size() + own.unlisted);
  }
  if (count_by_worker.empty()) return statistics;
  std::vector<Nanos> counts;
  counts.reserve(count_by_worker.size());
  for (const auto& [worker, count] : count_by_worker) counts.push_back(count);
  statistics.count = static_cast<std::uint64_t>(quantile_of(counts, 0.51));
  const std::vector<Nanos> durations = step_durations(processes);
  statistics.steady_of_all = durations.size() + statistics.unlisted;
  for (const auto& [figure, fraction] : {std::pair{&statistics.shortest, 0.0},
                                         {&statistics.p25, 0.25},
                                         {&statistics.median, 0.5},
                                         {&statistics.p75, 0.75},
                                         {&statistics.p90, 0.9},
                                         {&statistics.p99, 0.99},
                                         {&statistics.longest, 1.0}})
    *figure = quantile_of(durations, fraction);
  statistics.mean = mean_cost_of(processes, statistics.median);
  statistics.unprofiled = without_profiler(summary, statistics);
  statistics.kinds = kinds_in(processes, counts.size());
  add_slow_steps(processes, statistics);
  add_model_figures(summary, statistics);
  return statistics;
}

}  // namespace warplight::analyze
