#include <iterator>

#include "analyze/accumulator.h"
#include "analyze/findings/advice.h"
#include "analyze/findings/memory_advice.h"
#include "analyze/findings/model_advice.h"
#include "analyze/findings/stall_advice.h"

namespace warplight::analyze {
namespace {

Advice advice_on_refusal(std::string_view note) {
  const std::string_view why = note.substr(0, note.find(trace::counter::kBeforeFix));
  note.remove_prefix(std::min(why.size() + trace::counter::kBeforeFix.size(), note.size()));
  return {std::string(trace::counter::kRefused), 0, std::string(why), std::string(note)};
}

// Two findings may be about the same time, which can be won only once.
void limit_stakes(Summary& summary) {
  Nanos of_gpus = 0;
  for (const DeviceSummary& gpu : summary.devices) add_to(of_gpus, gpu.steady.unpaused_span());
  // Processes that share a GPU each lose their own time, and together no more than the GPU's.
  const Nanos of_processes = std::max(of_gpus, summary.activity.steady.time());
  Nanos given = 0;
  for (Advice& finding : summary.findings) {
    finding.at_stake = std::min(finding.at_stake, of_processes - given);
    given += finding.at_stake;
  }
  for (Advice& finding : summary.findings) {
    if (given > of_gpus) finding.at_stake = scaled(finding.at_stake, share_of(of_gpus, given));
  }
  std::erase_if(summary.findings, [](const Advice& finding) { return finding.at_stake == 0; });
}

// It judges the other sections.
class Findings final : public Accumulator {
 public:
  void add(const timeline::Batch& batch, StepFinder& steps) override { meter_.add(batch, steps); }
  void add_slice(const timeline::Slice& /*slice*/, StepFinder& /*steps*/) override { meter_.end_slice(); }
  void begin_steady_state() override { meter_.begin_steady_state(); }
  void end_process(const ProcessEnd& /*end*/, Summary& /*summary*/) override {
    host_.add(std::exchange(meter_, {}).facts());
  }

  void conclude(Summary& summary, const Narrowing* narrowing) override {
    ModelAdvice on_model = advise_on_model(summary, host_);
    std::ranges::move(on_model.findings, std::back_inserter(summary.findings));
    std::ranges::move(advise_on_stalls(summary, on_model.explained), std::back_inserter(summary.findings));
    std::ranges::move(find_advice(summary, on_model.explained), std::back_inserter(summary.findings));
    std::ranges::stable_sort(summary.findings, std::greater(), &Advice::at_stake);
    limit_stakes(summary);
    if (summary.counters_refused) summary.findings.push_back(advice_on_refusal(*summary.counters_refused));
    const std::optional<Advice> on_memory = narrowing == nullptr ? advise_on_memory(summary) : std::nullopt;
    if (!on_memory) return;
    // The others would take the program's unwinding for a part of its last step.
    if (on_memory->id == kOutOfMemory) summary.findings.clear();
    summary.findings.insert(summary.findings.begin(), *on_memory);
  }

 private:
  HostMeter meter_;
  HostFacts host_;
};

}  // namespace

std::unique_ptr<Accumulator> FindingSection::accumulator() { return std::make_unique<Findings>(); }

}  // namespace warplight::analyze
