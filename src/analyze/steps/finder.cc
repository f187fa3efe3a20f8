#include "analyze/steps/finder.h"

#include "analyze/steps/timing.h"
#include "analyze/steps/warm_up.h"
#include "analyze/tally.h"
#include "base/text.h"

namespace warplight::analyze {
namespace {

constexpr std::size_t kMostLayers = 256;

std::optional<std::int64_t> number_in(std::string_view name) {
  return parse_integer<std::int64_t>(name.substr(name.find_last_not_of("0123456789") + 1));
}

Nanos time_paused(const timeline::Slice& slice, Nanos start, Nanos end) {
  Nanos sum = 0;
  for (const trace::Pause& pause : slice.others.rows<trace::Pause>())
    add_to(sum, overlap_of(start, end, pause.start, pause.end));
  return std::min(sum, end - start);
}

}  // namespace

void StepFinder::extend(const timeline::Slice& slice) {
  if (!has_seen_work_) tokenizer_.find_backlog(slice);
  if (!extend_marked(slice)) extend_inferred(slice);
  if (!found_.steps.empty() && !slice.work.empty()) {
    if (!usual_) usual_.emplace(slice, found_.steps, tokenizer_);
    at(slice.work.front().launched);
    const std::size_t first = cursor_;
    const std::vector<Between> all_between = enter_work(slice);
    judge_steps(first);
    for (const Between& between : all_between) judge_between(slice, between);
    find_restarts(slice);
  }
  follow_pauses(slice);
  std::ranges::sort(resumptions_);
  if (!has_settled_ && !slice.work.empty()) find_steady_start(slice);
  has_seen_work_ |= !slice.work.empty();
}

void StepFinder::begin_step(std::int64_t number, Nanos start) {
  std::vector<Step>& steps = found_.steps;
  if (!steps.empty()) steps.back().end = std::min(steps.back().end, start);
  if (steps.size() < most_steps_) {
    steps.push_back({{}, number, start, timeline::Range::kOpen});
  } else {
    ++found_.unlisted;
  }
}

void StepFinder::begin_marked_step(std::optional<std::int64_t> number, Nanos start) {
  const std::vector<Step>& steps = found_.steps;
  // A schedule leaves steps out.
  if (number && last_marked_number_ && *number - 1 > last_marked_number_)
    after_skipped_numbers_.push_back(steps.size());
  last_marked_number_ = number;
  // A program may count its steps anew in each epoch.
  begin_step(std::max(number.value_or(0) % INT32_MAX, steps.empty() ? 0 : steps.back().number + 1), start);
}

bool StepFinder::extend_marked(const timeline::Slice& slice) {
  if (!marker_) {
    marker_ = choose_marker(slice);
    if (!marker_) return false;
    const bool is_ours = marker_->marker == timeline::Marker::kOurExport;
    found_ = {is_ours ? StepSource::kInferred : StepSource::kMarked};
    found_.may_be_layers =
        is_ours && slice.stacks.labels()[marker_->label].domain == trace::kDoubtedStepDomain;
    cursor_ = 0;
    usual_.reset();
    has_settled_ = false;
  }
  std::vector<timeline::Range> ranges = slice.stacks.open();
  ranges.insert(ranges.end(), slice.ranges.begin(), slice.ranges.end());
  std::erase_if(ranges,
                [&](const auto& range) { return StepMarker::of(slice.stacks, range.label) != marker_; });
  std::ranges::stable_sort(ranges, {}, &timeline::Range::start);
  std::vector<Step>& steps = found_.steps;
  for (const timeline::Range& range : ranges) {
    // SGLang can have two markers, one inside the other.
    if (marker_->marker == timeline::Marker::kEngine && !steps.empty() && range.start > steps.back().start &&
        range.end <= steps.back().end)
      continue;
    if (steps.empty() || range.start > steps.back().start) {
      if (steps.size() == most_steps_ && range.end == timeline::Range::kOpen) continue;
      begin_marked_step(number_in(slice.process.strings[range.name]), range.start);
    }
    if (range.start != steps.back().start) continue;
    steps.back().end = range.end;
    steps.back().kind = slice.stacks.labels()[range.label].kind;
  }
  return true;
}

void StepFinder::extend_inferred(const timeline::Slice& slice) {
  if (inference_.has_given_up()) return;
  std::vector<Step>& steps = found_.steps;
  for (const StepInference::Cut& cut : inference_.cut(tokenizer_.tokens_of(slice, slice.work))) {
    if (cut.previous_end && !steps.empty() && found_.unlisted == 0) steps.back().end = *cut.previous_end;
    begin_step(std::ssize(steps), cut.start);
  }
  if (steps.empty()) return;
  found_.source = StepSource::kInferred;
  found_.may_be_layers = inference_.may_be_layers();
  // What follows the last step, such as a final evaluation, is no part of it.
  if (found_.unlisted == 0) steps.back().end = inference_.end_of_latest();
}

// Returns the stretches of work that follow a step and are in none.
[[gnu::flatten]] std::vector<StepFinder::Between> StepFinder::enter_work(const timeline::Slice& slice) {
  std::vector<Between> all;
  bool is_between = false;
  for (const timeline::Work& work : slice.work) {
    if (tokenizer_.is_backlog(work)) {
      backlog_end_ = std::max(work.op.end, backlog_end_.value_or(work.op.end));
      continue;
    }
    Step* const step = at(work.launched);
    if (step != nullptr) {
      if (std::exchange(is_between, false)) all.back().next = step;
      usual_->add(work, tokenizer_.look_of(slice, work), *step);
    } else if (work.launched > found_.steps.front().start && found_.unlisted == 0) {
      if (!std::exchange(is_between, true)) all.push_back({{&work, 1}});
      all.back().work = {all.back().work.data(), &work + 1};
      usual_->add(work, tokenizer_.look_of(slice, work), all.back().content);
    }
  }
  return all;
}

void StepFinder::resume(Step* step, Nanos on_gpu) {
  resumptions_.push_back(on_gpu);
  if (step != nullptr) step->resumed = std::min(on_gpu, step->resumed.value_or(on_gpu));
}

// With its step, or else the next.
void StepFinder::resume_at(const timeline::Work& work) {
  const auto step = std::ranges::upper_bound(found_.steps, work.launched, {}, &Step::end);
  resume(step != found_.steps.end() ? &*step : nullptr, work.op.start);
}

// Before a prefill with nothing else to do, a server has waited for the request.
void StepFinder::judge_steps(std::size_t first) {
  const bool has_kinds = marker_ && marker_->marker == timeline::Marker::kEngine;
  for (Step& step : std::span(found_.steps).subspan(first)) {
    if (!step.has_work()) continue;
    if (const StepKind kind = usual_->kind_of_step(step); !has_kinds && kind != StepKind::kUnknown)
      step.kind = kind;
    if (step.kind == StepKind::kPrefill) resume(&step, step.gpu_start);
  }
  for (const std::size_t index : std::exchange(after_skipped_numbers_, {})) {
    if (index < found_.steps.size() && found_.steps[index].has_work())
      resume(&found_.steps[index], found_.steps[index].gpu_start);
  }
}

void StepFinder::judge_between(const timeline::Slice& slice, const Between& between) {
  const Content& content = between.content;
  if (between.next != nullptr && between.next->kind == StepKind::kPrefill)
    return resume(between.next, content.gpu_start);
  const std::optional<StepKind> kind = usual_->kind_of_interlude(content);
  // What follows most steps is the part of them that their marker leaves out.
  if (!kind || (marker_ && marker_->marker == timeline::Marker::kEngine) ||
      ++stretches_between_ > found_.steps.size() / 2 || found_.interludes.size() >= most_steps_)
    return;
  StepInference inference;
  std::vector<StepInference::Cut> cuts;
  if (kind != StepKind::kPrefill) cuts = inference.cut(tokenizer_.tokens_of(slice, between.work));
  if (cuts.size() < 2 || inference.may_be_layers()) {
    // At the end of a slice it may be the start of a step.
    if (between.next == nullptr) return;
    cuts = {{between.work.front().launched}};
  }
  if (kind == StepKind::kPrefill) resume(between.next, content.gpu_start);
  Nanos reached = content.gpu_start;
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    const Nanos start = reached;
    const Nanos until = i + 1 < cuts.size() ? cuts[i + 1].start : between.work.back().launched + 1;
    for (const timeline::Work& work : launched_in(slice, cuts[i].start, until))
      reached = std::max(reached, work.op.end);
    found_.interludes.push_back({*kind, start, reached - start - time_paused(slice, start, reached)});
  }
}

// After cudaProfilerStart, what the program did since cudaProfilerStop may be missing.
void StepFinder::find_restarts(const timeline::Slice& slice) {
  for (const trace::HostCall& call : slice.calls) {
    if (call.kind != trace::CallKind::kOther || !slice.process.strings[call.name].ends_with("ProfilerStart"))
      continue;
    const std::span<const timeline::Work> after = launched_in(slice, call.start, INT64_MAX);
    if (after.empty()) return;
    resume_at(after[0]);
  }
}

void StepFinder::follow_pauses(const timeline::Slice& slice) {
  for (const trace::Pause& pause : slice.others.rows<trace::Pause>()) {
    for (const timeline::Work& work : timeline::work_held_up_by(slice, pause)) {
      if (Step* const step = at(work.launched)) step->is_warm_up = true;
      resume_at(work);
    }
  }
}

void StepFinder::find_steady_start(const timeline::Slice& slice) {
  constexpr std::size_t kUsualLayers = 20;
  std::vector<Step*> steps;
  for (Step& step : found_.steps) {
    if (step.has_work()) steps.push_back(&step);
  }
  if (steps.empty()) return;
  has_settled_ = true;
  // With a backlog, the program was well under way when the trace began.
  if (backlog_end_ || (found_.may_be_layers && steps.size() < kUsualLayers)) return;
  const std::span early = std::span(steps).first(steps.size() * 2 / 3);
  const auto paused = static_cast<std::size_t>(
      early.rend() - std::find_if(early.rbegin(), early.rend(), std::mem_fn(&Step::is_warm_up)));
  const std::size_t warm_up = paused + count_warm_up(std::span(steps).subspan(paused), is_marked());
  for (Step* const step : std::span(steps).first(warm_up)) step->is_warm_up = true;
  const bool has_start_up = has_seen_work_ || slice.work.front().launched < steps[warm_up]->start;
  if (has_start_up && !steady_start_ &&
      (has_seen_work_ || !is_main_work_before(slice, steps[0]->start, tokenizer_)))
    steady_start_ = {steps[warm_up]->start, steps[warm_up]->gpu_start};
}

Step* StepFinder::at(Nanos time) {
  std::vector<Step>& steps = found_.steps;
  if (steps.empty()) return nullptr;
  if (time < steps[cursor_].start) {
    const auto after = std::ranges::upper_bound(steps, time, {}, &Step::start);
    if (after == steps.begin()) return nullptr;
    cursor_ = static_cast<std::size_t>(after - steps.begin()) - 1;
  }
  while (cursor_ + 1 < steps.size() && steps[cursor_ + 1].start <= time) ++cursor_;
  return time < steps[cursor_].end ? &steps[cursor_] : nullptr;
}

ProcessSteps StepFinder::finish() {
  std::vector<Step>& steps = found_.steps;
  if (marker_ && marker_->marker == timeline::Marker::kProfiler) {
    found_.trailing_without_work = static_cast<std::uint64_t>(
        std::find_if(steps.rbegin(), steps.rend(), std::mem_fn(&Step::has_work)) - steps.rbegin());
  }
  std::erase_if(steps, [&](const Step& step) {
    return !step.has_work() || (is_marked() && step.end == timeline::Range::kOpen);
  });
  if (steps.empty()) return {};
  if (std::ranges::all_of(steps, &Step::is_warm_up)) steps.back().is_warm_up = false;
  found_.may_be_layers &= steps.size() <= kMostLayers;
  if (stretches_between_ > steps.size() / 2) found_.interludes.clear();
  std::erase_if(found_.interludes, [this](const Interlude& other) {
    return steady_start_ && other.kind != StepKind::kPrefill && other.gpu_start < steady_start_->on_gpu;
  });
  time_steps(found_, tokenizer_.gpus_met(), backlog_end_.value_or(INT64_MIN));
  return std::move(found_);
}

}  // namespace warplight::analyze
