#include "analyze/difference/outside.h"

#include <fmt/format.h>

#include "analyze/labels.h"
#include "analyze/stalls/causes.h"

namespace warplight::analyze {
namespace {

// In the same order for every summary. A wait for a task, such as loading data, is not counted again by its
// reason.
std::vector<OutsideChange> times_of(const Summary& summary) {
  std::vector<OutsideChange> rows;
  const auto add = [&](std::string_view id, std::string name, Nanos total) {
    const auto steps = static_cast<Nanos>(std::max<std::uint64_t>(summary.steps.steady_of_all, 1));
    rows.push_back({id, std::move(name), {.after = total / steps}});
  };
  add("copies", "copies", summary.steady<KernelSection>().all_copies.total);
  Activity rest = summary.activity.loop;
  for (std::size_t index = 0; is_task(static_cast<StallKind>(index)); ++index) {
    const auto kind = static_cast<StallKind>(index);
    add(label(kind), fmt::format("idle: the host was {}", meaning_of(kind)),
        summary.idle_by_stall.at(index).all_idle());
    rest.subtract(summary.idle_by_stall.at(index));
  }
  for (const IdleReason reason : kIdleReasons)
    add(label(reason), fmt::format("idle: {}", meaning_of(reason)), rest.idle(reason));
  return rows;
}

}  // namespace

std::vector<OutsideChange> changes_outside_kernels(const Summary& before, const Summary& after,
                                                   const Change& overall) {
  const std::vector<OutsideChange> old = times_of(before);
  std::vector<OutsideChange> changes = times_of(after);
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const bool is_hosts =
        changes[i].id == label(IdleReason::kLateLaunch) || changes[i].id == label(IdleReason::kHostStall);
    changes[i].time = {old[i].time.after, changes[i].time.after, overall.noise,
                       is_hosts ? overall.by_host : 0};
  }
  std::erase_if(changes,
                [](const OutsideChange& one) { return one.time.before == 0 && one.time.after == 0; });
  std::ranges::stable_sort(changes, std::greater(), [](const OutsideChange& one) {
    return std::abs(one.time.after - one.time.before);
  });
  return changes;
}

}  // namespace warplight::analyze
