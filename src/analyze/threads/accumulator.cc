#include <map>

#include "analyze/accumulator.h"
#include "analyze/kernels/classes.h"
#include "base/text.h"

namespace warplight::analyze {
namespace {

// The outermost function of torch.distributed that the innermost frames are in.
std::string collective_in(const std::vector<Line>& frames) {
  std::string name;
  for (const Line& frame : frames) {
    if (is_of_collectives(frame.file)) name = frame.function;
  }
  return name;
}

class LastStacks final : public Accumulator {
 public:
  void add(const timeline::Batch& /*batch*/, StepFinder& /*steps*/) override {}

  void add_slice(const timeline::Slice& slice, StepFinder& /*steps*/) override {
    for (const trace::Sample& sample : slice.others.rows<trace::Sample>()) {
      if (sample.activity == trace::ThreadActivity::kWaitingForCpu) continue;
      trace::Sample& last = last_[sample.thread];
      const bool goes_on = last.stack == sample.stack && sample.start - last.end < kLongestPause;
      last = {goes_on ? last.start : sample.start, sample.end, sample.thread, sample.activity, sample.stack};
    }
  }

  void end_process(const ProcessEnd& end, Summary& summary) override {
    const auto all = std::exchange(last_, {});
    if (end.process.whole()) return;
    Nanos latest = INT64_MIN;
    for (const auto& [thread, sample] : all) latest = std::max(latest, sample.end);
    const std::size_t first = summary.last_stacks.size();
    for (const auto& [thread, sample] : all) {
      if (latest - sample.end > kLongestPause) continue;
      const bool is_main = end.process.identity && end.process.identity->pid == thread;
      summary.last_stacks.insert(is_main ? summary.last_stacks.begin() + static_cast<std::ptrdiff_t>(first)
                                         : summary.last_stacks.end(),
                                 last_stack_of(end, sample));
    }
    const auto under_way = std::ranges::find_if(summary.unfinished, [&](const Unfinished& work) {
      return work.process == end.index && family_of(work.name) == Family::kCommunication;
    });
    if (under_way != summary.unfinished.end() && first < summary.last_stacks.size())
      summary.last_stacks[first].collective = under_way->short_name;
  }

  void conclude(Summary& summary, const Narrowing* narrowing) override {
    if (narrowing != nullptr) summary.last_stacks.clear();
  }

 private:
  // Each thread is looked at once a second, so one that was not has ended.
  static constexpr Nanos kLongestPause = 2500 * kMillisecond;

  static LastStack last_stack_of(const ProcessEnd& end, const trace::Sample& sample) {
    constexpr std::size_t kMostFrames = 100;
    const trace::Process& process = end.process;
    LastStack last{end.index,
                   sample.thread,
                   sample.activity,
                   sample.start,
                   sample.end,
                   {},
                   line_of(process, sample.stack)};
    for (trace::FrameId id = sample.stack; id != 0 && last.frames.size() < kMostFrames;
         id = process.frames[id].caller) {
      const trace::Frame& frame = process.frames[id];
      last.frames.push_back({process.strings[frame.file], frame.line, process.strings[frame.name]});
    }
    last.collective = collective_in(last.frames);
    return last;
  }

  std::map<std::uint32_t, trace::Sample> last_;
};

}  // namespace

std::unique_ptr<Accumulator> ThreadSection::accumulator() { return std::make_unique<LastStacks>(); }

}  // namespace warplight::analyze
