#include "analyze/findings/advice.h"

#include <fmt/format.h>

#include "analyze/findings/stakes.h"
#include "analyze/findings/stall_advice.h"
#include "analyze/kernels/classes.h"
#include "base/text.h"
#include "base/units.h"

namespace warplight::analyze {
namespace {

class Adviser : Stakes {
 public:
  Adviser(const Summary& summary, const Activity& explained)
      : Stakes(summary),
        summary_(summary),
        kernels_(summary.steady<KernelSection>()),
        loop_(summary.activity.loop),
        explained_(explained),
        steps_(summary.steps.steady_of_all) {}

  std::vector<Advice> advise() {
    check_launches();
    check_copies();
    if (steps_ > 0) check_loop();
    // An event pair also holds the wait for this process's turn, so that even a tiny kernel seems long.
    if (kernels_.all_kernels.uncertainty == 0 ||
        std::ranges::none_of(summary_.devices, &DeviceSummary::is_shared)) {
      check_occupancy();
      check_communication();
    }
    check_throttling();
    return std::move(found_);
  }

 private:
  Nanos unexplained(IdleReason reason) const {
    return std::max<Nanos>(own_idle(reason) - explained_.idle(reason), 0);
  }

  std::string how_often(std::int64_t count) const {
    const double each = static_cast<double>(count) / static_cast<double>(steps_);
    if (each < 0.75)
      return fmt::format("{} in {}", count_of(static_cast<std::uint64_t>(count), "time"),
                         count_of(steps_, "step"));
    return each < 1.5 ? "once a step" : fmt::format("{:.0f} times a step", each);
  }

  void add(std::string id, IdleReason reason, Nanos time, std::string evidence, std::string advice) {
    found_.push_back({std::move(id), time, std::move(evidence), std::move(advice), overhead_in(reason)});
  }

  void check_launches() {
    constexpr std::int64_t kFewestLaunches = 50;
    const Nanos late = unexplained(IdleReason::kLateLaunch);
    const bool is_a_pattern = summary_.steps.count >= 3 || loop_.launches >= kFewestLaunches;
    if (!reaches(late, 0.2) || !is_a_pattern || loop_.launches == 0) return;
    const bool uses_graphs = loop_.operations >= 4 * loop_.launches || kernels_.whole_graphs.count > 0;
    add("launch-bound", IdleReason::kLateLaunch, late,
        fmt::format("the GPU waits for the next launch for {}; a launch keeps it busy for {}. {}",
                    part_of_whole(late), format_duration(loop_.busy / loop_.launches),
                    summary_.backend == trace::kImported
                        ? "This profiler also records operators, so some of the wait may be its own overhead"
                        : "An estimate of the profiler's own overhead has been taken off"),
        uses_graphs ? "The launches are graphs already: raise the batch size, put more into each graph, or "
                      "cut the host's work between them"
                    : "Launch less, and larger: use CUDA graphs (torch.compile with "
                      "mode=\"reduce-overhead\"), fuse kernels, or "
                      "raise the batch size");
  }

  void check_copies() {
    Nanos time = loop_.pageable;
    add_to(time, unexplained(IdleReason::kCopy));
    if (loop_.pageable == 0 || !reaches(time, 0.05)) return;
    Tally pageable;
    for (const auto& [route, tally] : kernels_.copies) {
      if (route.source == trace::MemoryKind::kPageable || route.destination == trace::MemoryKind::kPageable)
        pageable.add(tally);
    }
    add("pageable-copies", IdleReason::kCopy, time,
        fmt::format("copies of pageable memory hold the GPU up for {}; {} in all, at {}/s",
                    part_of_whole(time), format_size(static_cast<double>(pageable.bytes)),
                    format_size(pageable.bytes_per_second().value_or(0))),
        "Pin the host's memory (pin_memory=True, cudaMallocHost), and copy asynchronously on a stream of its "
        "own");
  }

  void check_loop() {
    const Nanos after_waits = unexplained(IdleReason::kSynchronization);
    if (loop_.waits > 0 && reaches(after_waits, 0.05)) {
      add("sync-every-step", IdleReason::kSynchronization, after_waits,
          fmt::format("the host waits for the GPU {}, and the GPU then idles for {}", how_often(loop_.waits),
                      part_of_whole(after_waits)),
          "Fetch results only now and then: .item(), .cpu(), printing a tensor and synchronize() all wait");
    }
    const Nanos allocating = unexplained(IdleReason::kAllocation);
    if (loop_.allocations > 0 && reaches(allocating, 0.05)) {
      add("allocation-in-loop", IdleReason::kAllocation, allocating,
          fmt::format("the program allocates {}; allocating and freeing idle the GPU for {}",
                      how_often(loop_.allocations), part_of_whole(allocating)),
          "Allocate once and reuse, or use a pool (cudaMallocAsync); in PyTorch, do not call empty_cache() "
          "in the loop");
    }
    const Nanos stalled = unexplained(IdleReason::kHostStall);
    if (reaches(stalled, 0.15)) {
      add("host-stalls", IdleReason::kHostStall, stalled,
          fmt::format("the host makes no launch for milliseconds at a time, which idles the GPU for {}{}",
                      part_of_whole(stalled), bursts_of(summary_, stalled)),
          summary_.backend == trace::kImported || !summary_.stalls.empty()
              ? "See what the host does in the longest gaps, and do that less often or in the background. "
                "`warplight run` names the lines"
              : "Record it with `warplight run` and without --minimal, which says what the host does in "
                "those gaps");
    }
  }

  void check_occupancy() {
    constexpr double kEnough = 0.5;
    const Activity& steady = summary_.activity.steady;
    for (const KernelSummary& kernel : kernels_.kernels) {
      // Its share of the wall time: a kernel that the GPU mostly waits for is not worth tuning.
      const double share = share_of(kernel.tally.total, std::max(steady.time(), kernels_.all_kernels.total));
      const ShapeSummary& shape = kernel.shapes.at(0);
      if (share < 0.1) break;
      // Short kernels spend their time starting and stopping.
      const bool is_long =
          (shape.tally.total - shape.tally.uncertainty) / static_cast<Nanos>(shape.tally.count) >=
              20 * kMicrosecond &&
          share * share_of(kernel.tally.total - kernel.tally.uncertainty, kernel.tally.total) >= 0.1;
      // Nobody who calls PyTorch can change its launches.
      if (!shape.occupancy || !is_long || is_tuned_for_low_occupancy(kernel.family, kernel.name) ||
          contains(kernel.name, "at::native::"))
        continue;
      const Occupancy& occupancy = *shape.occupancy;
      const double reached = occupancy.theoretical * occupancy.grid_fill;
      if (reached > kEnough / 2) continue;
      const bool grid_is_limit = occupancy.theoretical > kEnough / 2;
      found_.push_back(
          {"low-occupancy", scaled(shape.tally.total, 1 - std::max(reached / kEnough, 0.5)),
           fmt::format("{} takes {:.0f}% of the time, and can keep {} of the GPU's warps "
                       "resident; the limit is its {}",
                       kernel.short_name, 100 * share,
                       reached < 0.01 ? "under 1%" : fmt::format("at most {:.0f}%", 100 * reached),
                       grid_is_limit ? "grid" : what_limits(occupancy)),
           std::string(remedy_for(grid_is_limit ? "grid" : occupancy.limit))});
      return;
    }
  }

  static std::string_view what_limits(const Occupancy& occupancy) {
    if (occupancy.limit == "shared-memory") return "shared memory";
    return occupancy.limit == "registers" ? "registers" : "block size";
  }

  static std::string_view remedy_for(std::string_view limit) {
    if (limit == "grid") return "Give it more blocks, by splitting the work more finely or by a larger batch";
    if (limit == "registers") return "Use fewer registers a thread (__launch_bounds__), or split the kernel";
    if (limit == "shared-memory")
      return "Use less shared memory a block, or more threads for the same amount";
    return "Use blocks of 128 or 256 threads";
  }

  void check_communication() {
    Nanos exposed = 0;
    Nanos all = 0;
    Nanos span = 0;
    for (const DeviceSummary& device : summary_.devices) {
      add_to(exposed, device.steady.exposed_communication);
      add_to(all, device.steady.of(WorkClass::kCommunication));
      add_to(span, device.steady.unpaused_span());
    }
    // What the ranks wait for a straggler is at stake in its finding.
    Nanos at_stake = exposed;
    for (const ProcessSummary& process : summary_.processes)
      at_stake -= summary_.ranks.straggler ? std::min(at_stake, process.collectives.waiting) : 0;
    if (share_of(at_stake - kernels_.all_kernels.uncertainty, span) < 0.1) return;
    found_.push_back(
        {"communication-not-overlapped", at_stake,
         fmt::format(
             "for {} ({:.0f}% of the GPUs' time) communication runs with no compute beside it, which is "
             "{:.0f}% of all communication",
             format_duration(exposed), 100 * share_of(exposed, span), 100 * share_of(exposed, all)),
         "Start collectives early and on a stream of their own (smaller DDP buckets, async_op=True, FSDP "
         "prefetching). A collective also lasts as long as it waits for a slower rank"});
  }

  void check_throttling() {
    struct Cause {
      std::string_view metric;
      double
          slowest_clock;  // a busy GPU is meant to run at its power limit, somewhat below its highest clock
      std::string_view advice;
    };
    static constexpr auto kCauses = std::to_array<Cause>({
        {trace::metric::kThermalThrottle, 0.95,
         "The GPU is too hot: tell the machine's administrator, and use another meanwhile"},
        {trace::metric::kHardwareThrottle, 0.95,
         "Its cooling or power supply is at fault: tell the machine's administrator, and use another "
         "meanwhile"},
        {trace::metric::kPowerThrottle, 0.7,
         "See whether its power limit has been lowered, with `nvidia-smi -q -d POWER`; only an administrator "
         "can raise it"},
    });
    std::optional<Advice> worst;
    for (const DeviceSummary& gpu : summary_.devices) {
      const MetricSummary* const clock = gpu.metric(trace::metric::kSmClock);
      const MetricSummary* const limit = gpu.metric(trace::metric::kSmClockLimit);
      if (clock == nullptr || limit == nullptr || limit->peak <= 0 || clock->points.size() < 3) continue;
      const double speed = clock->mean / limit->peak;
      for (const Cause& cause : kCauses) {
        const MetricSummary* const held = gpu.metric(cause.metric);
        if (held == nullptr || held->mean < 10 || speed > cause.slowest_clock) continue;
        const Nanos at_stake =
            scaled(gpu.steady.of(WorkClass::kCompute), std::min(1 - speed, held->mean / 100));
        if (worst && at_stake <= worst->at_stake) continue;
        worst = {
            "throttling", at_stake,
            fmt::format("GPU {} on {} is {} {:.0f}% of the time, and runs at {:.0f} of its {:.0f} MHz",
                        gpu.device.ordinal, gpu.host, held->name.label, held->mean, clock->mean, limit->peak),
            std::string(cause.advice)};
      }
    }
    if (worst) found_.push_back(*worst);
  }

  const Summary& summary_;
  const KernelSection& kernels_;
  const Activity& loop_;
  const Activity& explained_;
  std::uint64_t steps_;
  std::vector<Advice> found_;
};

}  // namespace

std::vector<Advice> find_advice(const Summary& summary, const Activity& explained) {
  return Adviser(summary, explained).advise();
}

}  // namespace warplight::analyze
