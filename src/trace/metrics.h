// Figures of a whole GPU, sampled from outside the program. The names are stored in traces.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace warplight::trace {

struct GpuReading {
  Nanos time = 0;
  std::string gpu;  // its UUID
  std::string metric;
  double value = 0;

  bool operator==(const GpuReading&) const = default;
};

// Readings in the order of time. Beyond a limit neighbours are merged, so that any run fits.
class Series {
 public:
  struct Point {
    Nanos time = 0;  // of its last reading
    float mean = 0;
    float peak = 0;
  };

  void add(Nanos time, float value);
  void halve();
  void shift(Nanos offset);
  const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
  std::uint64_t readings_a_point_ = 1;
  std::uint64_t readings_in_last_ = 0;
};

struct GpuMetrics {
  static constexpr std::string_view kAll = "/";

  std::map<std::string, std::map<std::string, Series>> by_gpu;  // and then by metric
  // Why each metric is left out, by "UUID/metric" or kAll. An empty reason takes an earlier one back.
  std::map<std::string, std::string> omissions;

  void add(const GpuReading& reading) {
    by_gpu[reading.gpu][reading.metric].add(reading.time, static_cast<float>(reading.value));
  }
  void shift(Nanos offset) {
    for (auto& [gpu, by_metric] : by_gpu) {
      for (auto& [metric, series] : by_metric) series.shift(offset);
    }
  }
};

namespace metric {
inline constexpr std::string_view kUtilization = "utilization_percent";
inline constexpr std::string_view kSmActive = "sm_active_percent";
inline constexpr std::string_view kSmOccupancy = "sm_occupancy_percent";
inline constexpr std::string_view kTensorActive = "tensor_active_percent";
inline constexpr std::string_view kDramActive = "dram_bandwidth_percent";
inline constexpr std::string_view kMemoryUsed = "memory_used_bytes";
inline constexpr std::string_view kPower = "power_watts";
inline constexpr std::string_view kTemperature = "temperature_celsius";
inline constexpr std::string_view kSmClock = "sm_clock_mhz";
inline constexpr std::string_view kSmClockLimit = "sm_clock_limit_mhz";
inline constexpr std::string_view kMemoryClock = "memory_clock_mhz";
// 100 while the clock is held down for that reason, and else 0.
inline constexpr std::string_view kPowerThrottle = "power_throttle_percent";
inline constexpr std::string_view kThermalThrottle = "thermal_throttle_percent";
inline constexpr std::string_view kHardwareThrottle = "hardware_throttle_percent";
// 100 while several processes have had work on the GPU within a second, and else 0.
inline constexpr std::string_view kShared = "shared_percent";
inline constexpr std::string_view kPcieSent = "pcie_sent_bytes_per_second";
inline constexpr std::string_view kPcieReceived = "pcie_received_bytes_per_second";
inline constexpr std::string_view kNvlinkSent = "nvlink_sent_bytes_per_second";
inline constexpr std::string_view kNvlinkReceived = "nvlink_received_bytes_per_second";
}  // namespace metric

struct MetricName {
  std::string_view id;
  std::string_view label;
  std::string_view unit;
  bool is_average = false;  // of the time since the reading before; the others are of a moment
};

// In the order in which they are shown.
inline constexpr auto kMetricNames = std::to_array<MetricName>({
    {metric::kUtilization, "time with a kernel", "%", true},
    {metric::kSmActive, "SM activity", "%", true},
    {metric::kSmOccupancy, "SM occupancy", "%", true},
    {metric::kTensorActive, "tensor use", "%", true},
    {metric::kDramActive, "DRAM use", "%", true},
    {metric::kMemoryUsed, "memory", "B"},
    {metric::kPower, "power", "W"},
    {metric::kTemperature, "temperature", "C"},
    {metric::kSmClock, "SM clock", "MHz"},
    {metric::kSmClockLimit, "highest SM clock", "MHz"},
    {metric::kMemoryClock, "memory clock", "MHz"},
    {metric::kPowerThrottle, "throttled for power", "%"},
    {metric::kThermalThrottle, "throttled for heat", "%"},
    {metric::kHardwareThrottle, "slowed by the hardware", "%"},
    {metric::kShared, "shared by processes", "%"},
    {metric::kPcieSent, "PCIe sent", "B/s", true},
    {metric::kPcieReceived, "PCIe received", "B/s", true},
    {metric::kNvlinkSent, "NVLink sent", "B/s", true},
    {metric::kNvlinkReceived, "NVLink received", "B/s", true},
});

}  // namespace warplight::trace
