#include "analyze/difference/host_speed.h"

namespace warplight::analyze {
namespace {

Nanos mean_launch_of(const Summary& summary) {
  constexpr std::uint64_t kFewest = 200;
  const Tally& launches = summary.prompt_launches;
  return launches.count < kFewest ? 0 : launches.total / static_cast<Nanos>(launches.count);
}

}  // namespace

double share_of_host(const Summary& summary) {
  const Activity& loop = summary.activity.loop;
  return share_of(loop.idle(IdleReason::kLateLaunch), loop.time()) +
         share_of(loop.idle(IdleReason::kHostStall), loop.time());
}

std::optional<HostSpeeds> host_speeds_of(const Summary& before, const Summary& after) {
  const Nanos old = mean_launch_of(before);
  const Nanos now = mean_launch_of(after);
  if (old <= 0 || now <= 0 || before.backend != after.backend) return std::nullopt;
  // The slower host is sped up, since no trace shows when the faster one would begin to fall behind the GPU.
  const Summary& slower = now > old ? after : before;
  const Nanos saved = scaled(slower.steps.mean,
                             share_of_host(slower) * (1 - share_of(std::min(old, now), std::max(old, now))));
  return HostSpeeds{old, now, now > old ? saved : -saved};
}

}  // namespace warplight::analyze
