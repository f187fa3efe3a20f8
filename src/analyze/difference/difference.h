// Compares two traces of one program. docs/diff.md explains the allowance for noise.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyze/summary.h"

namespace warplight::analyze {

struct Change {
  Nanos before = 0;
  Nanos after = 0;
  Nanos noise = 0;    // a difference of up to this much says nothing
  Nanos by_host = 0;  // of the difference, what the host's own speed would account for

  // The difference as measured and at equal speed of the host. The program may be what slowed the host.
  Nanos least() const { return after - before - std::max<Nanos>(by_host, 0); }
  Nanos most() const { return after - before - std::min<Nanos>(by_host, 0); }
  bool is_significant() const { return least() > noise || most() < -noise; }
  bool is_within_noise() const { return least() >= -noise && most() <= noise; }
  bool do_hosts_differ() const { return std::abs(by_host) > noise / 2; }
  // Absent if there was nothing before.
  std::optional<double> percent() const;
};

struct KernelChange {
  std::string name;
  std::string short_name;
  std::uint64_t count_before = 0;
  std::uint64_t count_after = 0;
  Change time;  // in a step, if both traces have steps, and else in all
};

// Of a layer, the time that is in none of its own layers. Repetitions are summed unless one stands out.
struct ModuleChange {
  ModuleName name;
  std::string type;
  Change time;
};

// Copies, or a reason for which the GPU waited.
struct OutsideChange {
  std::string_view id;
  std::string name;
  Change time;
};

enum class Outcome : std::uint8_t { kPassed, kFailed, kUndecided };

struct Difference {
  bool by_step = false;  // else `overall` is the GPUs' busy time
  Change overall;
  std::vector<KernelChange> kernels;  // the largest change first
  std::vector<Remark> warnings;
  // Why the two figures say nothing, as when a run that did less takes less time. Else empty.
  std::string why_unknown;
  std::vector<ModuleChange> modules;   // as the kernels; empty unless both traces have some
  std::vector<OutsideChange> outside;  // as the kernels; empty without steps
  double least_noise = 0;  // the part of the overall noise that more steps would not shrink, as a share

  // Whether the second is slower by more than so many percent.
  Outcome against(double gate_percent) const;
};

Difference difference_of(const Summary& before, const Summary& after);

}  // namespace warplight::analyze
