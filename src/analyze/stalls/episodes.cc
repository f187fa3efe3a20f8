#include "analyze/stalls/episodes.h"

#include <ranges>

#include "analyze/stalls/causes.h"
#include "analyze/tally.h"

namespace warplight::analyze {
namespace {

template <typename Episode>
std::span<const Episode> episodes_in(const std::vector<Episode>& all, Nanos start, Nanos end) {
  const auto first = std::ranges::lower_bound(all, start, {}, &Episode::end);
  return {first, std::find_if(first, all.end(), [&](const Episode& one) { return one.start > end; })};
}

}  // namespace

Episodes::CauseId Episodes::id_of(const StallCause& cause) {
  const auto [known, is_new] = ids_.try_emplace(cause, static_cast<CauseId>(causes_.size()));
  if (is_new) causes_.push_back(cause);
  return known->second;
}

void Episodes::add(const trace::Process& process, const trace::Sample& sample) {
  const auto [known, is_new] =
      by_look_.try_emplace(std::uint64_t{sample.stack} << 32U | static_cast<std::uint32_t>(sample.activity));
  if (is_new) known->second = id_of(cause_of(process, sample));
  const Episode episode{sample.start, sample.end, known->second, sample.activity};
  Thread& thread = threads_[sample.thread];
  const auto append = [&](std::vector<Episode>& all) {
    if (all.empty() || all.back().end <= episode.end) all.push_back(episode);
  };
  if (sample.activity == trace::ThreadActivity::kWaitingForCpu) return append(thread.waits_for_cpu);
  append(thread.sampled);
  if (is_task(causes_[episode.cause].kind)) append(thread.tasks);
}

// The gap before a slice's first work lies in the slice before, so the end of that is kept.
void Episodes::read(const timeline::Slice& slice) {
  constexpr std::ptrdiff_t kMostKept = 20'000;
  long_ranges_.reset();
  for (auto& [id, thread] : threads_) {
    for (std::vector<Episode>* const all : {&thread.sampled, &thread.waits_for_cpu, &thread.tasks})
      all->erase(all->begin(), all->end() - std::min(std::ssize(*all), kMostKept));
  }
  for (const trace::Sample& sample : slice.others.rows<trace::Sample>()) add(slice.process, sample);
  has_samples_ = !threads_.empty();
}

bool Episodes::has_task_near(std::uint32_t thread, Nanos start, Nanos end) const {
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return false;
  // Between two of its samples, or within one.
  const auto near =
      episodes_in(found->second.tasks, start - 2 * trace::kSampleInterval, end + 2 * trace::kSampleInterval);
  return !near.empty() && near.front().start <= start && near.back().end >= end;
}

// The innermost first.
std::vector<const timeline::Range*> Episodes::ranges_in(const timeline::Slice& slice, std::uint32_t thread,
                                                        Nanos start, Nanos end) {
  constexpr std::ptrdiff_t kMostLookedAt = 256;
  if (!long_ranges_) {
    long_ranges_.emplace();
    for (const timeline::Range& range : slice.ranges) {
      if (range.end - range.start >= 300 * kMicrosecond) (*long_ranges_)[range.thread].push_back(&range);
    }
    for (auto& [id, ranges] : *long_ranges_)
      std::ranges::sort(ranges, {}, [](const auto* range) { return std::pair(range->start, -range->end); });
  }
  const std::vector<const timeline::Range*>& all = (*long_ranges_)[thread];
  const auto after = std::ranges::lower_bound(all, end, {}, &timeline::Range::start);
  std::vector<const timeline::Range*> found;
  std::copy_if(std::reverse_iterator(after),
               std::reverse_iterator(after - std::min(after - all.begin(), kMostLookedAt)),
               std::back_inserter(found), [&](const timeline::Range* range) { return range->end > start; });
  return found;
}

// The innermost that holds most of the time.
std::string Episodes::range_around(const timeline::Slice& slice, std::uint32_t thread, Nanos start,
                                   Nanos end) {
  const std::vector<timeline::Label>& labels = slice.stacks.labels();
  for (const timeline::Range* const range : ranges_in(slice, thread, start, end)) {
    if (2 * overlap_of(start, end, range->start, range->end) > end - start)
      return labels[labels[range->label].summed_as].name;
  }
  return {};
}

std::vector<Episodes::Part> Episodes::divide_by_ranges(const timeline::Slice& slice, std::uint32_t thread,
                                                       Nanos start, Nanos end) {
  std::vector<Part> parts;
  Nanos until = end;
  for (const timeline::Range* const range : ranges_in(slice, thread, start, end)) {
    const std::string& name = slice.stacks.labels()[range->label].name;
    const std::optional<StallKind> kind = kind_of_range(name);
    if (const Nanos time = kind ? overlap_of(start, until, range->start, range->end) : 0; time > 0) {
      parts.push_back({id_of({.kind = *kind, .range = name}), time});
      until = range->start;
    }
  }
  Nanos rest = end - start;
  for (const Part& part : parts) rest -= part.time;
  // Samples of other short stalls will tell more than a range.
  if (parts.empty() && has_samples_ && rest < 2 * trace::kSampleInterval) return parts;
  const bool is_most = 2 * rest > end - start;
  parts.push_back({id_of({.range = is_most ? range_around(slice, thread, start, end) : ""}), rest});
  return parts;
}

// A wait's length is exact, but it may have ended at any time since the look before the one that found it.
Nanos Episodes::wait_for_cpu_in(const Thread& thread, Nanos start, Nanos end) {
  Nanos waited = 0;
  for (const Episode& one : episodes_in(thread.waits_for_cpu, start, end + trace::kSampleInterval))
    add_to(waited, std::min(one.end - one.start,
                            overlap_of(start, end, one.start - trace::kSampleInterval, one.end)));
  return std::min(waited, end - start);
}

std::vector<Episodes::Part> Episodes::divide(const timeline::Slice& slice, std::uint32_t thread, Nanos start,
                                             Nanos end) {
  const Thread& own = threads_[thread];
  std::vector<Part> parts;
  Nanos covered = 0;
  const bool is_short = end - start < kMillisecond;
  for (const Episode& one :
       is_short ? episodes_in(own.tasks, start, end + 2 * trace::kSampleInterval) | std::views::take(1)
                : episodes_in(own.sampled, start, end)) {
    parts.push_back(
        {one.cause, is_short ? 1 : overlap_of(start, end, one.start - kHalfInterval, one.end + kHalfInterval),
         one.activity});
    add_to(covered, parts.back().time);
  }
  Nanos waited = wait_for_cpu_in(own, start, end);
  // Under a quota the sampler is stopped together with the thread.
  if (covered == 0 && 2 * waited < end - start) return divide_by_ranges(slice, thread, start, end);
  if (covered == 0) return {{id_of({StallKind::kCpuWait}), end - start}};
  // A task keeps the time for which it was held up, since it would have taken longer with nothing else to do.
  const bool is_at_task = std::ranges::any_of(
      parts, [&](const Part& part) { return is_task(causes_[part.cause].kind) && 2 * part.time > covered; });
  if (is_at_task) waited = 0;
  std::vector<Part> waits;
  for (Part& part : parts) {
    const double share = share_of(part.time, covered);
    StallCause cause = causes_[part.cause];
    if (cause.line.file.empty()) cause.range = range_around(slice, thread, start, end);
    part = {id_of(cause), scaled(end - start - waited, share), part.activity};
    if (waited > 0)
      waits.push_back(
          {id_of({StallKind::kCpuWait, cause.line, "", cause.range, cause.is_users}), scaled(waited, share)});
  }
  parts.insert(parts.end(), waits.begin(), waits.end());
  return parts;
}

// Autograd's thread has none of the user's frames. If it only waits for work, the main thread is the late
// one. A wait for a CPU that no sample saw takes the line of the launch too.
std::vector<Episodes::Part> Episodes::divide_lateness(const timeline::Slice& slice,
                                                      const trace::HostCall& launch, Nanos start, Nanos end) {
  std::vector<Episodes::Part> parts = divide(slice, launch.thread, start, end);
  const std::uint32_t main = slice.process.identity ? slice.process.identity->pid : launch.thread;
  const auto is_idle = [&](const Episodes::Part& part) {
    const StallCause& cause = causes_[part.cause];
    return cause.kind == StallKind::kLock && cause.line.file.empty() && 2 * part.time > end - start;
  };
  const trace::Frame* const users = users_frame(slice.process, launch.stack);
  if (users == nullptr || !is_users(slice.process, *users)) return parts;
  const bool is_of_main = launch.thread == main || std::ranges::any_of(parts, is_idle);
  if (is_of_main && launch.thread != main) parts = divide(slice, main, start, end);
  for (Episodes::Part& part : parts) {
    StallCause cause = causes_[part.cause];
    if (std::exchange(cause.is_users, true) || (is_of_main && cause.kind != StallKind::kCpuWait)) continue;
    std::tie(cause.line, cause.range) = std::pair(line_of(slice.process, launch.stack), "");
    part.cause = id_of(cause);
  }
  return parts;
}

}  // namespace warplight::analyze
