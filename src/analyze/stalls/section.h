// What was the host doing while the GPU waited for it?
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "analyze/idle/activity.h"
#include "analyze/lines/frames.h"

namespace warplight::analyze {

class Accumulator;

enum class StallKind : std::uint8_t {
  // What the host was at.
  kDataLoading,
  kCheckpoint,
  kCompile,
  kGarbageCollection,
  kImport,
  kCpuWait,
  // Only its state is known.
  kCollective,
  kLock,
  kIo,
  kSleep,
  kPython,
  kNative,
  kUnknown,
};
inline constexpr std::size_t kStallKinds = 13;

constexpr bool is_task(StallKind kind) { return kind <= StallKind::kCpuWait; }

struct StallCause {
  StallKind kind = StallKind::kUnknown;
  Line line;              // the user's
  std::string library;    // the function that tells the kind, or else the one that the line has called
  std::string range;      // only where there is no Python
  bool is_users = false;  // if not, the line is the innermost of a library

  auto operator<=>(const StallCause&) const = default;
};

struct Stall {
  StallCause cause;
  Nanos idle = 0;
};

// Of the waits for data.
struct LoaderFacts {
  // What the waiting thread did itself.
  Nanos computing = 0;
  Nanos in_io = 0;
  Nanos waiting = 0;
  // Sums over looks at its child processes.
  std::uint64_t looks = 0;
  std::uint64_t children = 0;
  std::uint64_t computing_children = 0;
  std::uint64_t children_in_io = 0;
};

struct CpuLimits {
  std::uint32_t cpus = 0;
  std::uint32_t quota = 0;  // in thousandths of a CPU
  double throttled = 0;     // the share of the quota's periods in which it ran out
};

// Of the steady state, up to the end of the last step.
struct StallSection {
  std::vector<Stall> stalls;  // the longest first
  std::array<Activity, kStallKinds> idle_by_stall{};
  LoaderFacts loader;
  CpuLimits cpu_limits;  // of the process that was throttled most

  static std::unique_ptr<Accumulator> accumulator();
};

}  // namespace warplight::analyze
