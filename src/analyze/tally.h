// The sums that several questions keep.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/clock.h"
#include "base/sums.h"
#include "trace/model.h"

namespace warplight::analyze {

inline Nanos overlap_of(Nanos start, Nanos end, Nanos other_start, Nanos other_end) {
  return std::max<Nanos>(std::min(end, other_end) - std::max(start, other_start), 0);
}

struct Tally {
  std::uint64_t count = 0;
  Nanos total = 0;
  Nanos shortest = 0;
  Nanos longest = 0;
  std::uint64_t bytes = 0;
  Nanos uncertainty = 0;  // by how much `total` may be off, either way

  void add(Nanos duration) { add({1, duration, duration, duration}); }
  void add_op(const trace::GpuOp& op) {
    const Nanos duration = op.end - op.start;
    add({1, duration, duration, duration, op.bytes, op.uncertainty});
  }
  void add(const Tally& other) {
    if (other.count == 0) return;
    shortest = count == 0 ? other.shortest : std::min(shortest, other.shortest);
    longest = std::max(longest, other.longest);
    count += other.count;
    add_to(total, other.total);
    add_to(bytes, other.bytes);
    add_to(uncertainty, other.uncertainty);
  }

  std::optional<double> bytes_per_second() const {
    if (total <= 0) return std::nullopt;
    return static_cast<double>(bytes) * kSecond / static_cast<double>(total);
  }
};

template <typename Key>
std::vector<std::pair<Key, Tally>> largest_first(const std::map<Key, Tally>& tallies) {
  std::vector<std::pair<Key, Tally>> rows(tallies.begin(), tallies.end());
  std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
    return std::tie(a.second.total, a.second.count) > std::tie(b.second.total, b.second.count);
  });
  return rows;
}

using NamedTimes = std::vector<std::pair<std::string, Nanos>>;

inline NamedTimes longest_of(const std::map<std::string_view, Nanos>& times) {
  constexpr std::size_t kMostNames = 24;
  std::vector<std::pair<std::string_view, Nanos>> all(times.begin(), times.end());
  std::ranges::stable_sort(all, std::greater(), [](const auto& entry) { return entry.second; });
  all.resize(std::min(all.size(), kMostNames));
  return {all.begin(), all.end()};
}

inline Nanos scaled(Nanos time, double factor) {
  return static_cast<Nanos>(std::min(static_cast<double>(time) * factor, 9e18));
}

inline double share_of(Nanos part, Nanos whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace warplight::analyze
