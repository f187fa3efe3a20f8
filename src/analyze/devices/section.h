// How busy was each GPU and stream, and in what state was the GPU?
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "trace/model.h"

namespace warplight::analyze {

class Accumulator;

// Memsets count as copies.
enum class WorkClass : std::uint8_t { kCompute, kCopy, kCommunication };
inline constexpr std::size_t kWorkClasses = 3;

// Each figure counts overlap once.
struct Occupation {
  std::uint64_t kernels = 0;
  Nanos start = 0;
  Nanos span = 0;  // from the first operation to the last, without the time between a profiler's cycles
  Nanos busy = 0;
  Nanos paused = 0;  // idle because the agent read counters
  std::array<Nanos, kWorkClasses> by_class{};
  Nanos exposed_communication = 0;  // with no compute beside it

  Nanos unpaused_span() const { return span - paused; }
  Nanos of(WorkClass work_class) const { return by_class.at(static_cast<std::size_t>(work_class)); }
};

struct StreamSummary {
  std::size_t process = 0;  // here and below, an index into Summary::processes
  std::uint32_t stream = 0;
  Occupation time;
};

// Of a whole GPU, whoever used it, while the program did.
struct MetricSummary {
  trace::MetricName name;
  double mean = 0;
  double peak = 0;
  std::vector<trace::Series::Point> points;
};

struct DeviceSummary {
  std::string host;
  trace::Device device;               // with the ordinal of the first process that used it
  std::optional<std::uint32_t> rank;  // of that process
  Occupation time;
  Occupation steady;  // without start-up and warm-up
  std::vector<StreamSummary> streams;
  std::vector<MetricSummary> metrics;
  std::vector<std::pair<trace::MetricName, std::string>> unsampled;  // each with the reason

  const MetricSummary* metric(std::string_view id) const {
    const auto found = std::ranges::find(metrics, id, [](const MetricSummary& one) { return one.name.id; });
    return found != metrics.end() ? &*found : nullptr;
  }
  // Processes take turns on a GPU, so one's kernels then hold the time of the others'.
  bool is_shared() const {
    const MetricSummary* const shared = metric(trace::metric::kShared);
    return shared != nullptr && shared->mean >= 10;
  }
};

struct DeviceSection {
  std::vector<DeviceSummary> devices;
  Nanos first_work = 0;
  Nanos busy = 0;
  Nanos span = 0;
  Nanos steady_busy = 0;
  Nanos steady_span = 0;

  static std::unique_ptr<Accumulator> accumulator();
};

}  // namespace warplight::analyze
