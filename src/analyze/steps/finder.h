#pragma once

#include <optional>
#include <vector>

#include "analyze/steps/inference.h"
#include "analyze/steps/kinds.h"
#include "analyze/steps/marker.h"

namespace warplight::analyze {

inline constexpr std::size_t kMostSteps = 200'000;

// Cuts one process's slices into steps: the marked ones if there are any, and else those of the repetition.
class StepFinder {
 public:
  // Later ones are only counted.
  explicit StepFinder(std::size_t most_steps) : most_steps_(most_steps) {}

  // Adds the steps that begin in the slice. The last may still be open.
  void extend(const timeline::Slice& slice);

  // The step that something launched at this time belongs to; null if none. Quick for rising times.
  Step* at(Nanos time);
  Step* of(const timeline::Work& work) { return tokenizer_.is_backlog(work) ? nullptr : at(work.launched); }
  std::ptrdiff_t count_begun_by(Nanos time) const {
    return std::ranges::upper_bound(found_.steps, time, {}, &Step::start) - found_.steps.begin();
  }
  bool is_marked() const { return found_.source == StepSource::kMarked; }
  bool is_first(const Step& step) const { return &step == found_.steps.data(); }
  bool has_more_than_listed() const { return found_.unlisted > 0; }

  // The first step after start-up and warm-up. Absent until it is found, and if there are none.
  struct SteadyStart {
    Nanos launch = 0;
    Nanos on_gpu = 0;
  };
  const std::optional<SteadyStart>& steady_start() const { return steady_start_; }
  // Whether the program is not to blame for the gap before it: see Step::resumed.
  bool follows_pause(const timeline::Work& work) const {
    return std::ranges::binary_search(resumptions_, work.op.start);
  }

  // Call once, when the steps' activity has been entered.
  ProcessSteps finish();

 private:
  struct Between {
    std::span<const timeline::Work> work;
    Content content;
    Step* next = nullptr;
  };

  bool extend_marked(const timeline::Slice& slice);
  void extend_inferred(const timeline::Slice& slice);
  void begin_step(std::int64_t number, Nanos start);
  void begin_marked_step(std::optional<std::int64_t> number, Nanos start);
  std::vector<Between> enter_work(const timeline::Slice& slice);
  void judge_steps(std::size_t first);
  void judge_between(const timeline::Slice& slice, const Between& between);
  void find_restarts(const timeline::Slice& slice);
  void follow_pauses(const timeline::Slice& slice);
  void resume_at(const timeline::Work& work);
  void resume(Step* step, Nanos on_gpu);
  void find_steady_start(const timeline::Slice& slice);

  std::size_t most_steps_;
  ProcessSteps found_;
  std::size_t cursor_ = 0;
  std::optional<StepMarker> marker_;
  std::optional<std::int64_t> last_marked_number_;
  std::vector<std::size_t> after_skipped_numbers_;
  Tokenizer tokenizer_;
  StepInference inference_;
  std::optional<UsualStep> usual_;
  std::size_t stretches_between_ = 0;
  std::vector<Nanos> resumptions_;
  std::optional<SteadyStart> steady_start_;
  std::optional<Nanos> backlog_end_;
  bool has_seen_work_ = false;
  bool has_settled_ = false;
};

}  // namespace warplight::analyze
