#pragma once

#include <map>
#include <unordered_map>
#include <utility>

#include "timeline/timeline.h"

namespace warplight::timeline {

// Gives the work of one process its sites. Our agent tells of an operator in the launch's stack,
// torch.profiler by a range around the launch, and XLA and Inductor in the work's own record.
class SiteFinder {
 public:
  // The work's ranges and stack are known by now.
  void locate(const trace::Process& process, RangeStacks& stacks, const Around& around, Work& work) {
    const trace::OpShape& shape = process.shapes[work.op.shape];
    const Key key{work.enclosure.stack, work.enclosure.ranges, around.ops, around.op, shape.op,
                  shape.direction};
    if (key.stack >= last_by_stack_.size()) last_by_stack_.resize(process.frames.size());
    auto& [last_key, found] = last_by_stack_[key.stack];
    if (last_key != key) [[unlikely]] {
      last_key = key;
      found = find(process, stacks, key);
    }
    work.enclosure.site = found.site & Enclosure::kMostSites;
    // All the work of a graph's launch has that call's stack and ranges, unless it has an origin.
    const bool is_same_call =
        std::exchange(last_launch_, work.op.correlation) == work.op.correlation && shape.origin == 0;
    work.enclosure.begins_operator =
        found.begins == Begins::kAlways ||
        (!is_same_call &&
         (found.begins == Begins::kByRange ? around.is_first : found.begins == Begins::kWithCall));
  }

 private:
  enum class Begins : std::uint8_t { kNever, kByRange, kWithCall, kAlways };

  struct Key {
    trace::FrameId stack = 0;
    PathId ranges = 0;
    PathId ops = 0;
    trace::OperatorId of_range = 0;
    trace::OperatorId of_record = 0;
    trace::CopyDirection direction = trace::CopyDirection::kUnknown;

    bool operator==(const Key&) const = default;
  };

  struct Hash {
    std::size_t operator()(const Key& key) const noexcept;
  };

  struct Found {
    SiteId site = 0;
    Begins begins = Begins::kNever;
  };

  Found find(const trace::Process& process, RangeStacks& stacks, const Key& key);

  std::vector<std::pair<Key, Found>> last_by_stack_;
  std::unordered_map<Key, Found, Hash> by_key_;
  std::map<Site, SiteId> by_value_{{{}, 0}};
  std::uint64_t last_launch_ = 0;
};

}  // namespace warplight::timeline
