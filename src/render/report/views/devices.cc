#include <map>

#include "render/report/views.h"

namespace warplight::render {
namespace {

std::string metric_text(double value, std::string_view unit) {
  if (unit.starts_with('B')) return format_size(value) + std::string(unit.substr(1));
  return fmt::format("{:.0f}{}{}", value, unit == "%" ? "" : " ", unit);
}

// Which metrics are left out, and why; empty if none is.
std::string unsampled_text(const analyze::DeviceSummary& gpu) {
  std::map<std::string, std::vector<std::string_view>> by_reason;
  for (const auto& [name, why] : gpu.unsampled) by_reason[why].push_back(name.label);
  if (gpu.metrics.empty() && !by_reason.empty()) return "no metrics: " + gpu.unsampled.front().second;
  std::vector<std::string> parts;
  parts.reserve(by_reason.size());
  for (const auto& [why, labels] : by_reason)
    parts.push_back(fmt::format("no {}: {}", fmt::join(labels, ", "), why));
  return fmt::format("{}", fmt::join(parts, "; "));
}

// Those that tell nothing on a healthy GPU are left to --json.
void add_metrics(Page& page, const analyze::DeviceSummary& gpu) {
  namespace metric = trace::metric;
  std::vector<std::string> parts;
  for (const analyze::MetricSummary& one : gpu.metrics) {
    const std::string_view id = one.name.id;
    if (id == metric::kSmClockLimit || id == metric::kMemoryClock ||
        (one.peak == 0 && (contains(id, "throttle") || one.name.unit == "B/s")))
      continue;
    const bool by_peak = id == metric::kMemoryUsed || id == metric::kTemperature;
    parts.push_back(fmt::format("{} {}{}", one.name.label, by_peak ? "up to " : "",
                                metric_text(by_peak ? one.peak : one.mean, one.name.unit)));
  }
  if (!parts.empty()) page.field("  whole GPU", fmt::format("{}", fmt::join(parts, ", ")));
  if (!gpu.unsampled.empty()) page.field(parts.empty() ? "  whole GPU" : "", unsampled_text(gpu));
}

void devices_in_terminal(Page& page, const Summary& summary, const TerminalContext& /*context*/) {
  constexpr std::size_t kMostDevices = 16;
  const bool several_hosts =
      !summary.devices.empty() && summary.devices.front().host != summary.devices.back().host;
  for (std::size_t i = 0; i < std::min(summary.devices.size(), kMostDevices); ++i) {
    const analyze::DeviceSummary& gpu = summary.devices[i];
    const analyze::Occupation& time = gpu.steady;
    const bool is_ambiguous =
        gpu.rank && std::ranges::count_if(summary.devices, [&](const auto& other) {
                      return other.host == gpu.host && other.device.ordinal == gpu.device.ordinal;
                    }) > 1;
    std::string text = fmt::format(
        "{}{}{}: busy {} ({}), idle {}{}", gpu.device.name.empty() ? "unknown model" : gpu.device.name,
        is_ambiguous ? fmt::format(" of rank {}", *gpu.rank) : "", several_hosts ? " on " + gpu.host : "",
        format_duration(time.busy), percent(time.busy, time.unpaused_span()),
        format_duration(time.unpaused_span() - time.busy),
        summary.start_up ? "" : ", between its first and last work");
    if (time.paused > 0)
      text += fmt::format(", and {} more for reading counters", format_duration(time.paused));
    if (time.of(analyze::WorkClass::kCommunication) > 0) {
      text += fmt::format("; compute {}, communication {}, of which {} alone",
                          format_duration(time.of(analyze::WorkClass::kCompute)),
                          format_duration(time.of(analyze::WorkClass::kCommunication)),
                          format_duration(time.exposed_communication));
    }
    page.field(fmt::format("GPU {}", gpu.device.ordinal), text);
    if (summary.devices.size() <= 2 || i == 0) add_metrics(page, gpu);
  }
  if (summary.devices.size() > kMostDevices) {
    page.field("", count_of(summary.devices.size() - kMostDevices, "more GPU") + " in --json");
  }
}

Json with_occupation(Json object, const analyze::Occupation& time) {
  object.update({{"kernels", time.kernels},
                 {"busy_ns", time.busy},
                 {"paused_ns", time.paused},
                 {"idle_ns", time.span - time.busy},
                 {"span_ns", time.span},
                 {"compute_ns", time.of(analyze::WorkClass::kCompute)},
                 {"copy_ns", time.of(analyze::WorkClass::kCopy)},
                 {"communication_ns", time.of(analyze::WorkClass::kCommunication)},
                 {"exposed_communication_ns", time.exposed_communication}});
  return object;
}

Json device(const analyze::DeviceSummary& summary) {
  Json object = with_occupation({{"host", or_null(summary.host)},
                                 {"index", summary.device.ordinal},
                                 {"name", or_null(summary.device.name)},
                                 {"uuid", or_null(summary.device.uuid)}},
                                summary.time);
  object["steady"] = with_occupation(Json::object(), summary.steady);
  object["streams"] = array_of(summary.streams, [](const analyze::StreamSummary& stream) {
    return with_occupation({{"process", stream.process}, {"id", stream.stream}}, stream.time);
  });
  object["properties"] = summary.device.properties;
  object["whole_gpu"] = object["unsampled"] = Json::object();
  for (const analyze::MetricSummary& metric : summary.metrics)
    object["whole_gpu"][std::string(metric.name.id)] = {{"mean", metric.mean}, {"peak", metric.peak}};
  for (const auto& [name, why] : summary.unsampled) object["unsampled"][std::string(name.id)] = why;
  return object;
}

void devices_in_json(Json& document, const Summary& summary) {
  document["devices"] = array_of(summary.devices, device);
}

void devices_on_page(Json& data, const Summary& summary) {
  constexpr std::size_t kMostGpus = 16;
  data["devices"] = first_of(summary.devices, kMostGpus, [&](const analyze::DeviceSummary& gpu) {
    return Json{
        {"name", shortened(trim(gpu.rank ? fmt::format("Rank {} GPU {}", *gpu.rank, gpu.device.ordinal)
                                         : fmt::format("GPU {} {}", gpu.device.ordinal, gpu.host)),
                           40)},
        {"model", shortened(gpu.device.name, 60)},
        {"span", gpu.steady.unpaused_span()},
        {"busy", gpu.steady.busy},
        {"compute", gpu.steady.of(analyze::WorkClass::kCompute)},
        {"exposed", gpu.steady.exposed_communication},
        {"unsampled", shortened(unsampled_text(gpu), kLongestText)}};
  });
}

}  // namespace

View view_of(const analyze::DeviceSection& /*section*/) {
  return {devices_in_terminal, devices_in_json, devices_on_page};
}

}  // namespace warplight::render
