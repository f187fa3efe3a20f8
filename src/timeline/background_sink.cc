#include "timeline/background_sink.h"

namespace warplight::timeline {
namespace {

// The reader goes on adding to a process's tables, so the other thread needs copies.
bool is_cheap_to_copy(const trace::Process& process, const RangeStacks& stacks) {
  constexpr std::size_t kMostEntries = 50'000;
  return process.definition_count() + stacks.paths().size() + stacks.sites().size() <= kMostEntries;
}

}  // namespace

void BackgroundSink::wait() {
  if (pending_.valid()) pending_.get();
}

// Where no thread can be had, std::async leaves the work to wait().
void BackgroundSink::on_slice(Slice& slice) {
  // Fewer are not worth starting a thread for.
  constexpr std::size_t kFewestEvents = 1000;
  wait();
  if (slice.work.size() + slice.calls.size() < kFewestEvents ||
      !is_cheap_to_copy(slice.process, slice.stacks))
    return next_.on_slice(slice);
  calls_.swap(slice.calls);
  work_.swap(slice.work);
  ranges_.swap(slice.ranges);
  marks_.swap(slice.marks);
  std::swap(others_, slice.others);
  pending_ = std::async([this, process = slice.process, stacks = slice.stacks, unfinished = slice.unfinished,
                         is_last = slice.is_last] {
    Slice own{process, stacks, calls_, work_, ranges_, marks_, others_, unfinished, is_last};
    next_.on_slice(own);
  });
}

void BackgroundSink::on_process_end(const trace::Process& process, const RangeStacks& stacks,
                                    std::optional<Nanos> began) {
  if (!pending_.valid()) return next_.on_process_end(process, stacks, began);
  pending_ = std::async([this, last_slice = std::move(pending_), process, stacks, began]() mutable {
    last_slice.get();
    next_.on_process_end(process, stacks, began);
  });
}

}  // namespace warplight::timeline
