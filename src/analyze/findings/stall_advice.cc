#include "analyze/findings/stall_advice.h"

#include "analyze/findings/stakes.h"
#include "analyze/stalls/causes.h"
#include "analyze/steps/statistics.h"
#include "base/durations.h"
#include "base/text.h"

namespace warplight::analyze {
namespace {

struct Remedy {
  std::string more_seen;
  std::string advice;
};

std::optional<Remedy> remedy_for_quota(const CpuLimits& limits) {
  if (limits.throttled < 0.25) return std::nullopt;
  return Remedy{
      fmt::format("Its CPU quota of {:.3g} cores ran out in {:.0f}% of the quota's periods",
                  limits.quota / 1000.0, 100 * limits.throttled),
      "Ask for more CPUs (docker run --cpus, the pod's limits.cpu). Until then run no more workers and "
      "threads than the quota has cores (num_workers, OMP_NUM_THREADS)"};
}

Remedy remedy_for_loader(const LoaderFacts& loader, const CpuLimits& limits) {
  constexpr std::string_view kForStorage =
      "Copy the data to a local disk, or pack it into a few large files. More workers also keep more reads "
      "under way";
  if (const auto remedy = remedy_for_quota(limits)) return *remedy;
  const auto mean = [&](std::uint64_t sum) {
    return share_of(static_cast<Nanos>(sum), static_cast<Nanos>(loader.looks));
  };
  const double computing = mean(loader.computing_children);
  const double in_io = mean(loader.children_in_io);
  const bool is_own_work = loader.computing > loader.in_io + loader.waiting;
  if (is_own_work)
    return {"The thread that launches prepares the batches itself",
            "Load in other processes: DataLoader(..., num_workers=4, pin_memory=True)"};
  if (loader.looks == 0)
    return {"", "Give the loader more workers (num_workers), or make each sample cheaper to load"};
  if (mean(loader.children) < 0.5) {
    return loader.in_io > loader.waiting
               ? Remedy{"It waits for storage, and has no workers", std::string(kForStorage)}
               : Remedy{"It has no worker processes",
                        "Load in other processes: DataLoader(..., num_workers=4, pin_memory=True)"};
  }
  if (in_io > computing && in_io >= 0.5)
    return {fmt::format("Meanwhile {:.1f} workers were waiting for storage, and {:.1f} computing", in_io,
                        computing),
            std::string(kForStorage)};
  if (computing < 0.5)
    return {
        "Meanwhile its workers were neither computing nor reading a disk, so they wait for a network or a "
        "lock",
        "Give it more workers (num_workers), so that more of those waits overlap, or keep a local copy of "
        "the data"};
  const std::string seen =
      fmt::format("Meanwhile {:.1f} workers were computing, on {}", computing, count_of(limits.cpus, "CPU"));
  if (computing + 1.5 < limits.cpus)
    return {seen, fmt::format("Give it more workers, up to num_workers={}", limits.cpus - 1)};
  return {seen,
          "More workers would not help. Ask for more CPUs, prepare the data once beforehand, or transform it "
          "on the GPU"};
}

Remedy remedy_for(StallKind kind, const StallSection& section) {
  switch (kind) {
    case StallKind::kDataLoading: return remedy_for_loader(section.loader, section.cpu_limits);
    case StallKind::kCheckpoint:
      return {"",
              "Save less often, or in the background: torch.distributed.checkpoint.async_save, or "
              "Lightning's AsyncCheckpointIO"};
    case StallKind::kCompile:
      return {"",
              "Run each shape and mode once before the loop, and keep the compiler's cache between runs "
              "(TORCHINDUCTOR_CACHE_DIR, JAX_COMPILATION_CACHE_DIR)"};
    case StallKind::kGarbageCollection:
      return {"",
              "Call gc.freeze() once the model and the data are set up, and do not call gc.collect() in each "
              "step"};
    case StallKind::kImport: return {"", "Import before the loop"};
    case StallKind::kCpuWait:
      return remedy_for_quota(section.cpu_limits)
          .value_or(Remedy{
              section.cpu_limits.cpus > 0 ? "It may use " + count_of(section.cpu_limits.cpus, "CPU") : "",
              "Leave it a CPU of its own: run fewer workers and threads (num_workers, "
              "OMP_NUM_THREADS), or ask for more CPUs"});
    case StallKind::kCollective:
      return {"",
              "Call barriers and collectives of CPU tensors or objects less often, or with async_op=True. "
              "Each lasts until the slowest rank arrives"};
    case StallKind::kLock:
      return {"",
              "Speed up what it waits for there. If it is the GIL, move the other threads' Python into "
              "processes"};
    case StallKind::kIo: return {"", "Read or write less often, or do it in another thread"};
    case StallKind::kSleep: return {"", "Do not sleep or poll between the steps"};
    default: return {"", "Make that code quicker, run it less often, or move it to another process"};
  }
}

// A few compilations and imports are part of most short runs.
double least_share_for(StallKind kind) {
  if (kind == StallKind::kCompile || kind == StallKind::kImport) return 0.15;
  return is_task(kind) ? 0.05 : 0.1;
}

Activity unexplained_part(StallKind kind, const Activity& all, const Stakes& stakes,
                          const Activity& explained) {
  // But for the wait before it, the GPU would have had work. A task is blamed for that part only if it is
  // most.
  const bool follows_waits = is_task(kind) && 2 * all.idle(IdleReason::kSynchronization) > all.all_idle();
  Activity own;
  for (const IdleReason reason : kIdleReasons) {
    if (reason == IdleReason::kSynchronization && !follows_waits) continue;
    own.idle(reason) = std::clamp<Nanos>(stakes.own_idle(reason) - explained.idle(reason), 0,
                                         stakes.own_part(reason, all.idle(reason)));
  }
  return own;
}

}  // namespace

std::string bursts_of(const Summary& summary, Nanos idle) {
  std::uint64_t bursts = 0;
  Nanos in_bursts = 0;
  const std::uint64_t steps = summary.steps.steady_of_all;
  for (const ProcessSummary& process : summary.processes) {
    const std::vector<Nanos> costs = costs_of(process);
    const Nanos usual = quantile_of(costs, 0.25);
    for (const Nanos cost : costs) {
      if (cost - usual <= idle / static_cast<Nanos>(steps)) continue;
      ++bursts;
      add_to(in_bursts, cost - usual);
    }
  }
  return in_bursts <= idle / 2
             ? ""
             : fmt::format(". It comes in bursts, before or in {} of {}", bursts, count_of(steps, "step"));
}

std::vector<Advice> advise_on_stalls(const Summary& summary, Activity& explained) {
  std::vector<Advice> findings;
  if (summary.steps.steady_of_all == 0) return findings;
  const Stakes stakes(summary);
  const auto has_found = [&](const Advice& one) { return one.stall == StallKind::kCompile; };
  for (std::size_t index = 0; index < static_cast<std::size_t>(StallKind::kUnknown); ++index) {
    const auto kind = static_cast<StallKind>(index);
    if (kind == StallKind::kCompile && std::ranges::any_of(summary.findings, has_found)) continue;
    const Activity own = unexplained_part(kind, summary.idle_by_stall.at(index), stakes, explained);
    const Nanos idle = own.all_idle();
    if (!stakes.reaches(idle, least_share_for(kind)) || idle < 10 * trace::kSampleInterval) continue;
    explained.add(own);
    // What the ranks wait for a straggler is at stake in its finding.
    if (kind == StallKind::kCollective && summary.ranks.straggler) continue;
    const auto largest =
        std::ranges::find(summary.stalls, kind, [](const Stall& stall) { return stall.cause.kind; });
    const StallCause cause = largest != summary.stalls.end() ? largest->cause : StallCause{};
    const std::string place = place_of(cause);
    const Remedy remedy = remedy_for(kind, summary);
    const bool is_most = 2 * idle > summary.activity.loop.idle(IdleReason::kHostStall);
    findings.push_back(
        {"host-stalls",
         idle,
         fmt::format("while the host is {}, the GPU idles for {}{}{}{}", meaning_of(kind),
                     stakes.part_of_whole(idle), place.empty() ? "" : ". The largest part is " + place,
                     is_most ? bursts_of(summary, idle) : "",
                     remedy.more_seen.empty() ? "" : ". " + remedy.more_seen),
         remedy.advice,
         std::nullopt,
         {"", cause.line.file, cause.line.number},
         kind});
  }
  return findings;
}

}  // namespace warplight::analyze
