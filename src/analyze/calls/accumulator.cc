#include <deque>
#include <utility>

#include "analyze/accumulator.h"
#include "trace/cuda_errors.h"

namespace warplight::analyze {
namespace {

class CallTotals final : public Accumulator {
 public:
  [[gnu::flatten]] void add(const timeline::Batch& batch, StepFinder& /*steps*/) override {
    for (const trace::HostCall& call : batch.calls) {
      if (call.name >= by_name_id_.size()) by_name_id_.resize(call.name + 1);
      by_name_id_[call.name].add(call.end - call.start);
      call.status == 0 ? add_success(call) : add_refusal(call);
    }
  }

  void begin_steady_state() override { prompt_launches_ = {}; }

  void end_process(const ProcessEnd& end, Summary& /*summary*/) override {
    prompt_of_all_.add(std::exchange(prompt_launches_, {}));
    for (std::size_t name = 0; end.is_program() && name < by_name_id_.size(); ++name) {
      if (by_name_id_[name].count > 0) by_name_[end.process.strings[name]].add(by_name_id_[name]);
    }
    for (const auto& [time, launches] : launches_by_time_) evidence_.latest_launches += launches;
    end.own.calls = std::exchange(evidence_, {});
    by_name_id_.clear();
    launches_by_time_.clear();
  }

  void conclude(Summary& summary, const Narrowing* /*narrowing*/) override {
    summary.calls = largest_first(by_name_);
    summary.failed_calls = failed_;
    summary.prompt_launches = prompt_of_all_;
  }

 private:
  void add_refusal(const trace::HostCall& call) {
    if (trace::is_failure(call.status)) ++failed_;
    if (!evidence_.first_fault && !trace::gpu_fault_text(call.status).empty()) evidence_.first_fault = call;
  }

  void add_success(const trace::HostCall& call) {
    using trace::CallKind;
    constexpr Nanos kLongestPrompt = 100 * kMicrosecond;
    if (call.kind == CallKind::kGraphLaunch) ++evidence_.graph_launches;
    if (call.kind == CallKind::kSynchronizeDevice)
      evidence_.last_device_synchronize = std::max(evidence_.last_device_synchronize, call.correlation);
    if (call.kind != CallKind::kLaunch) return;
    ++(call.during_capture ? evidence_.launches_during_capture : evidence_.kernel_launches);
    if (call.during_capture) return;
    if (call.end - call.start < kLongestPrompt) prompt_launches_.add(call.end - call.start);
    if (launches_by_time_.empty() || call.start - launches_by_time_.back().first > kSecond / 10)
      launches_by_time_.emplace_back(call.start, 0);
    ++launches_by_time_.back().second;
    while (call.start - launches_by_time_.front().first > kSecond) launches_by_time_.pop_front();
  }

  std::vector<Tally> by_name_id_;
  CallEvidence evidence_;
  Tally prompt_launches_;
  Tally prompt_of_all_;
  std::deque<std::pair<Nanos, std::uint64_t>> launches_by_time_;
  std::map<std::string, Tally> by_name_;
  std::uint64_t failed_ = 0;
};

}  // namespace

std::unique_ptr<Accumulator> CallSection::accumulator() { return std::make_unique<CallTotals>(); }

}  // namespace warplight::analyze
