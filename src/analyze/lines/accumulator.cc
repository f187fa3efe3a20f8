#include <map>

#include "analyze/lines/frames.h"
#include "analyze/phases.h"

namespace warplight::analyze {
namespace {

using trace::FrameKind;

struct StackCost {
  Tally gpu;
  Tally waits;
  Nanos idle = 0;
};
using CostByStack = std::vector<StackCost>;

// Sums by line of Python, and by chain of calls.
class LineTables {
 public:
  void take(const CostByStack& costs, const ProcessEnd& end);
  void conclude(LineSection& summary) const;

 private:
  void add_to_flame(const CostByStack& costs, const trace::Process& process);

  std::map<std::pair<std::string, std::uint32_t>, LineSummary> lines_;
  std::vector<FlameNode> flame_{{0, "all"}};
  std::map<std::pair<std::size_t, std::string>, std::size_t> children_;
};

class LineTotals final : public Accumulator {
 public:
  [[gnu::flatten]] void add(const timeline::Batch& batch, StepFinder& /*steps*/) override {
    CostByStack& costs = phases_.current();
    costs.resize(batch.slice.process.frames.size());
    if (costs.size() == 1) return;
    for (const timeline::Work& work : batch.work) costs[work.enclosure.stack].gpu.add_op(work.op);
    for (const auto& [call, reason] : batch.blocking_calls) {
      if (reason == IdleReason::kSynchronization) costs[call->stack].waits.add(call->end - call->start);
    }
    for (const timeline::Gap& gap : batch.gaps) {
      if (gap.is_ours) continue;
      for (const timeline::Gap::Part& part : gap.parts()) add_to(costs[part.culprit].idle, part.length);
    }
  }
  void begin_steady_state() override { phases_.begin_steady_state(); }
  void end_process(const ProcessEnd& end, Summary& /*summary*/) override { phases_.end_process(end); }
  void conclude(Summary& summary, const Narrowing* /*narrowing*/) override { phases_.conclude(summary); }

 private:
  Phases<CostByStack, LineTables> phases_;
};

void LineTables::take(const CostByStack& costs, const ProcessEnd& end) {
  const trace::Process& process = end.process;
  for (trace::FrameId stack = 1; stack < costs.size(); ++stack) {
    const StackCost& cost = costs[stack];
    if (cost.gpu.count == 0 && cost.waits.count == 0 && cost.idle == 0) continue;
    const trace::Frame* const frame = users_frame(process, stack);
    if (frame == nullptr) continue;
    const LineSummary empty =
        frame->kind == FrameKind::kPython
            ? LineSummary{process.strings[frame->file], frame->line, process.strings[frame->name]}
            : LineSummary{"", 0, std::string(kNoPython)};
    LineSummary& line = lines_.try_emplace({empty.file, empty.line}, empty).first->second;
    line.gpu.add(cost.gpu);
    line.waits.add(cost.waits);
    add_to(line.idle, cost.idle);
  }
  add_to_flame(costs, process);
}

void LineTables::add_to_flame(const CostByStack& costs, const trace::Process& process) {
  constexpr std::size_t kMostNodes = 300'000;
  std::vector<std::size_t> node_of(costs.size());
  for (trace::FrameId id = 1; id < node_of.size(); ++id) {
    const trace::Frame& frame = process.frames[id];
    const std::pair key(node_of[frame.caller], name_of_frame(process, frame));
    node_of[id] = key.first;
    // Ranges are left out, so that a line has one place whether or not it was captured in a graph.
    if (frame.kind != FrameKind::kRange && (flame_.size() < kMostNodes || children_.contains(key))) {
      const auto [known, is_new] = children_.try_emplace(key, flame_.size());
      if (is_new) flame_.push_back({key.first, key.second, is_users(process, frame)});
      node_of[id] = known->second;
    }
    add_to(flame_[node_of[id]].gpu, costs[id].gpu.total);
  }
}

void LineTables::conclude(LineSection& summary) const {
  constexpr std::size_t kMostShown = 3000;
  if (lines_.empty()) return;
  for (const auto& [place, line] : lines_) summary.lines.push_back(line);
  std::ranges::stable_sort(summary.lines, std::greater(),
                           [](const LineSummary& line) { return line.gpu.total; });

  std::vector<FlameNode> all = flame_;
  for (std::size_t i = all.size(); i-- > 1;) add_to(all[all[i].parent].gpu, all[i].gpu);
  std::vector<Nanos> times(all.size());
  std::ranges::transform(all, times.begin(), &FlameNode::gpu);
  std::ranges::sort(times, std::greater());
  // No node takes longer than its parent, so what is kept is still a tree.
  const Nanos too_short = times.size() > kMostShown ? times[kMostShown] : 0;
  std::vector<std::size_t> place(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i > 0 && all[i].gpu <= too_short) continue;
    place[i] = summary.flame.size();
    summary.flame.emplace_back(all[i]).parent = place[all[i].parent];
  }
}

}  // namespace

std::unique_ptr<Accumulator> LineSection::accumulator() { return std::make_unique<LineTotals>(); }

}  // namespace warplight::analyze
