#include "analyze/difference/difference.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "analyze/difference/host_speed.h"
#include "analyze/difference/layers.h"
#include "analyze/difference/noise.h"
#include "analyze/difference/outside.h"
#include "analyze/difference/shortfall.h"
#include "analyze/kernels/short_names.h"
#include "analyze/steps/statistics.h"
#include "analyze/steps/warm_up.h"
#include "base/units.h"

namespace warplight::analyze {
namespace {

// Two runs of one program differ by more than the steps of one run let on.
constexpr double kLeastNoise = 0.02;
// A host's speed differs far more from one process to the next than a GPU's does.
constexpr double kNoiseOfHost = 0.1;

// Three standard errors of a median, with the spread taken from the quartiles so that outliers do not count.
double error_of_median(Nanos p25, Nanos p75, std::uint64_t count) {
  return count == 0 ? 0 : 3 * 0.93 * static_cast<double>(p75 - p25) / std::sqrt(static_cast<double>(count));
}

// The timing's own uncertainty is no random error, so it is added in full.
Nanos noise_of(Nanos before, double error_before, double error_after, double uncertainty = 0) {
  return static_cast<Nanos>(
      std::min(std::max(kLeastNoise * static_cast<double>(before), std::hypot(error_before, error_after)) +
                   uncertainty,
               9e18));
}

struct Side {
  std::uint64_t count = 0;
  Nanos time = 0;
  double error = 0;
  double uncertainty = 0;
};

// Start-up is left out where there are steps, so that runs with different set-up compare.
std::map<std::string_view, Side> sides_of(const Summary& summary, bool by_step) {
  const double steps = by_step ? static_cast<double>(summary.steps.steady_of_all) : 1;
  const auto each = [&](auto figure) { return static_cast<double>(figure) / steps; };
  std::map<std::string_view, Side> sides;
  for (const KernelSummary& kernel : by_step ? summary.steady<KernelSection>().kernels : summary.kernels) {
    const Tally& tally = kernel.tally;
    sides[kernel.name] = {tally.count, scaled(tally.total, 1 / steps),
                          error_of_median(kernel.p25, kernel.p75, tally.count) * each(tally.count),
                          each(tally.uncertainty)};
  }
  return sides;
}

std::vector<KernelChange> kernel_changes(const Summary& before, const Summary& after, bool by_step) {
  std::map<std::string_view, std::pair<Side, Side>> by_name;
  for (const auto& [name, side] : sides_of(before, by_step)) by_name[name].first = side;
  for (const auto& [name, side] : sides_of(after, by_step)) by_name[name].second = side;
  ShortNames names;
  for (const auto& [name, sides] : by_name) names.add(name);
  std::vector<KernelChange> changes;
  for (const auto& [name, sides] : by_name) {
    const auto& [old, now] = sides;
    changes.push_back(
        {std::string(name),
         names.of(name),
         old.count,
         now.count,
         {old.time, now.time, noise_of(old.time, old.error, now.error, old.uncertainty + now.uncertainty)}});
  }
  std::stable_sort(changes.begin(), changes.end(), [](const KernelChange& a, const KernelChange& b) {
    return std::abs(a.time.after - a.time.before) > std::abs(b.time.after - b.time.before);
  });
  return changes;
}

std::set<std::string> models_in(const Summary& summary) {
  std::set<std::string> models;
  for (const DeviceSummary& device : summary.devices) models.insert(device.device.name);
  models.erase("");
  return models;
}

std::vector<Remark> warnings_for(const Summary& before, const Summary& after, bool by_step) {
  constexpr std::uint64_t kFewestSteps = 5;
  std::vector<Remark> warnings;
  for (const auto& [summary, which] : {std::pair{&before, "before"}, {&after, "after"}}) {
    for (const Remark& warning : summary->warnings)
      warnings.push_back({warning.id, fmt::format("{}: {}", which, warning.text)});
  }
  if (!by_step) {
    warnings.push_back({"no-steps",
                        "not both traces have steps, so totals are compared; that holds only if both runs "
                        "did the same work"});
  } else if (std::min(before.steps.count, after.steps.count) < kFewestSteps) {
    warnings.push_back({"few-steps", "there are too few steps to tell much of the noise; record 20 or more"});
  }
  if (by_step && before.steps.source != after.steps.source)
    warnings.push_back(
        {"steps-differ",
         "one trace's steps are marked and the other's inferred, so they may not be the same"});
  if (!models_in(before).empty() && !models_in(after).empty() && models_in(before) != models_in(after))
    warnings.push_back({"gpus-differ", "the traces are from different models of GPU"});
  if (before.backend != after.backend)
    warnings.push_back(
        {"recorders-differ", "the traces are from different profilers or backends, whose overheads differ"});
  return warnings;
}

std::string why_totals_differ(const Summary& before, const Summary& after) {
  for (const auto& [summary, which] : {std::pair{&after, "after"}, {&before, "before"}}) {
    if (const std::string shortfall = shortfall_of(*summary); !shortfall.empty())
      return fmt::format(
          "the trace {} is incomplete, as {}, so its totals cannot be compared; record it again", which,
          shortfall);
  }
  return {};
}

// The same work may have been cut into steps of another size.
std::string why_steps_differ(const Summary& before, const Summary& after) {
  const auto ratio = [](auto a, auto b) {
    return static_cast<double>(std::max(a, b)) / static_cast<double>(std::min(a, b));
  };
  if ((before.steps.source == StepSource::kMarked && after.steps.source == StepSource::kMarked) ||
      ratio(before.steps.count_of_all, after.steps.count_of_all) < 1.5 ||
      ratio(before.activity.whole.operations, after.activity.whole.operations) > 1.1)
    return {};
  return fmt::format(
      "both runs launch about as much, but in {} and in {} steps, so their steps are not the same; put "
      "a range named \"step\" around each",
      before.steps.count, after.steps.count);
}

// Ranks wait for one another, so one stands for all.
std::vector<Nanos> costs_of_a_rank(const Summary& summary) {
  const auto most =
      std::ranges::max_element(summary.processes, {}, [](const auto& one) { return one.steps.steps.size(); });
  std::vector<Nanos> costs;
  for (const ProcessSummary& process : summary.processes) {
    if (process.first_cycle == most->first_cycle)
      std::ranges::copy(costs_of(process), std::back_inserter(costs));
  }
  return costs;
}

// What two runs of one program may differ by, however even their steps are.
double noise_between_runs(const Summary& before, const Summary& after) {
  return std::max(kLeastNoise, kNoiseOfHost * (share_of_host(before) + share_of_host(after)) / 2);
}

Change change_of_steps(const Summary& before, const Summary& after, double least_noise) {
  std::vector<Nanos> old = costs_of_a_rank(before);
  std::vector<Nanos> now = costs_of_a_rank(after);
  Change change{before.steps.mean, after.steps.mean};
  // Runs of one length are compared over the same steps, even if one took more to warm up.
  if (before.steps.count == after.steps.count && old.size() != now.size() && !old.empty() && !now.empty() &&
      before.steps.count - std::min(old.size(), now.size()) <= kMostWarmUp + 1) {
    const auto shared = static_cast<std::ptrdiff_t>(std::min(old.size(), now.size()));
    for (const auto& [costs, mean] : {std::pair{&old, &change.before}, {&now, &change.after}}) {
      costs->erase(costs->begin(), costs->end() - shared);
      *mean = 0;
      for (const Nanos cost : *costs) add_to(*mean, cost);
      *mean /= shared;
    }
  }
  const double between_runs = least_noise * static_cast<double>(change.before);
  change.noise = noise_of(change.before, std::max(noise_of_means(old, now), between_runs), 0);
  return change;
}

void allow_for_host(const HostSpeeds& speeds, Difference& difference) {
  Change& overall = difference.overall;
  overall.by_host = speeds.effect;
  if (!overall.do_hosts_differ()) return;
  difference.warnings.push_back(
      {"hosts-differ",
       fmt::format("the host ran {} in the second run, where a launch took {} against {}. At equal speed the "
                   "step would change by about {:+.0f}%. If that holds when you record both again, the "
                   "change itself affects the host",
                   speeds.effect > 0 ? "slower" : "faster", format_duration(speeds.launch_after),
                   format_duration(speeds.launch_before),
                   100 * share_of(overall.after - overall.before - speeds.effect,
                                  overall.before + std::min<Nanos>(speeds.effect, 0)))});
}

}  // namespace

std::optional<double> Change::percent() const {
  if (before <= 0) return std::nullopt;
  return 100 * static_cast<double>(after - before) / static_cast<double>(before);
}

Outcome Difference::against(double gate_percent) const {
  if (!why_unknown.empty()) return Outcome::kUndecided;
  const auto in_percent = [this](Nanos change) { return 100 * share_of(change, overall.before); };
  if (overall.is_significant() && in_percent(overall.least()) > gate_percent) return Outcome::kFailed;
  // Half of the noise is about what one side of a 90% interval takes.
  const double doubt = 100 * (share_of(overall.noise, overall.before) - least_noise) / 2;
  return in_percent(overall.most()) + doubt <= std::max(gate_percent, 100 * kLeastNoise)
             ? Outcome::kPassed
             : Outcome::kUndecided;
}

Difference difference_of(const Summary& before, const Summary& after) {
  const bool by_step = before.steps.count > 0 && after.steps.count > 0;
  const double uncertainty = static_cast<double>(before.activity.whole.uncertainty) +
                             static_cast<double>(after.activity.whole.uncertainty);
  const double least_noise = by_step ? noise_between_runs(before, after) : kLeastNoise;
  Difference difference{by_step,
                        by_step ? change_of_steps(before, after, least_noise)
                                : Change{before.busy, after.busy, noise_of(before.busy, 0, 0, uncertainty)},
                        kernel_changes(before, after, by_step),
                        warnings_for(before, after, by_step),
                        by_step ? why_steps_differ(before, after) : why_totals_differ(before, after),
                        module_changes(before, after, by_step)};
  difference.least_noise = least_noise;
  if (by_step) {
    if (const auto speeds = host_speeds_of(before, after)) allow_for_host(*speeds, difference);
    difference.outside = changes_outside_kernels(before, after, difference.overall);
  }
  if (!difference.why_unknown.empty())
    difference.warnings.push_back({by_step ? "steps-differ" : "incomplete", difference.why_unknown});
  return difference;
}

}  // namespace warplight::analyze
