#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "analyze/idle/activity.h"
#include "analyze/stalls/section.h"
#include "timeline/step_names.h"

namespace warplight::analyze {

using timeline::StepKind;

// What some work holds that tells its purpose, as bits.
namespace trait {
inline constexpr unsigned kTrains = 1U;  // an optimizer, or a backward pass
inline constexpr unsigned kAttends = 2U;
inline constexpr unsigned kSamples = 4U;
inline constexpr unsigned kTakesBatch = 8U;  // a large copy from the host
}  // namespace trait

// The work of a step, or of what lies between two.
struct Content {
  Nanos gpu_start = std::numeric_limits<Nanos>::max();
  Nanos gpu_end = std::numeric_limits<Nanos>::min();
  Nanos kernel_time = 0;
  Nanos unusual_time = 0;  // of that, in kernels that a usual step lacks
  std::uint32_t kernels = 0;
  unsigned traits = 0;

  bool has_work() const { return gpu_start <= gpu_end; }
};

// What the operators of a step did.
struct ModelWork {
  double flops = 0;  // of products, convolutions, attention and recurrent layers
  // The time of such work that has a formula, and of that which has none.
  Nanos counted_time = 0;
  Nanos uncounted_time = 0;
  std::array<Nanos, 4> time_by_pass{};
};

// The cause for which the host launched nothing for longest in a step.
struct MainStall {
  Nanos time = 0;
  std::shared_ptr<const StallCause> cause;
};

struct Step : Content {
  std::int64_t number = 0;
  // What the host launched from `start` and before `end` belongs to it.
  Nanos start = 0;
  Nanos end = 0;
  StepKind kind = StepKind::kUnknown;
  bool is_warm_up = false;
  // When the GPU went on, if it had waited for a request or the recording had paused since the step before.
  std::optional<Nanos> resumed;
  Nanos duration = 0;
  // Of that, on the host, the lead over the GPU that it gave up. The GPU was busy with earlier steps then.
  Nanos caught_up = 0;
  // Its duration and all that came since the step before. Absent if that is not in the trace.
  std::optional<Nanos> cost;
  Activity activity;  // on several GPUs, the times are their mean
  ModelWork model;
  MainStall stall;
};

// Work between the steps that is of a kind of its own, such as a batch of an evaluation.
struct Interlude {
  StepKind kind = StepKind::kOther;
  Nanos gpu_start = 0;
  Nanos duration = 0;
};

enum class StepSource : std::uint8_t { kNone, kInferred, kMarked };

struct ProcessSteps {
  StepSource source = StepSource::kNone;
  bool timed_on_gpu = false;
  std::vector<Step> steps;
  std::vector<Interlude> interludes;
  bool may_be_layers = false;               // nothing in the repeating part tells a step from a layer
  std::uint64_t unlisted = 0;               // later ones, for which there was no room
  std::uint64_t trailing_without_work = 0;  // of torch.profiler's

  // The step that a launch at this time belongs to; null if none.
  const Step* at(Nanos time) const {
    const auto after = std::ranges::upper_bound(steps, time, {}, &Step::start);
    return after != steps.begin() && time < std::prev(after)->end ? &*std::prev(after) : nullptr;
  }
};

}  // namespace warplight::analyze
