// How much of a difference comes from a host that ran at another speed. docs/diff.md explains the method.
#pragma once

#include <optional>

#include "analyze/summary.h"

namespace warplight::analyze {

// Of the loop's time, the share in which the GPU waited for the host to launch.
double share_of_host(const Summary& summary);

struct HostSpeeds {
  Nanos launch_before = 0;  // the mean time of one call
  Nanos launch_after = 0;
  Nanos effect = 0;  // on the mean step
};

// Absent if the traces' launches cannot be compared.
std::optional<HostSpeeds> host_speeds_of(const Summary& before, const Summary& after);

}  // namespace warplight::analyze
