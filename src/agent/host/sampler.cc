#include "agent/host/sampler.h"

#include "base/error.h"

namespace warplight::agent {

using trace::ThreadActivity;

Sampler::Sampler(Origins& origins, Inbox& inbox) : launchers_(origins.launchers()), inbox_(inbox) {
  try {
    if (const python::Interpreter* const interpreter = origins.stacks().interpreter())
      python_.emplace(*interpreter);
  } catch (const Error& error) {
    why_no_python_ = error.what();
  }
}

void Sampler::write_span(std::uint32_t id, Thread& thread, Recorder& recorder) {
  if (!thread.unwritten) return;
  trace::FrameId stack = 0;
  for (const auto& [function, line] : thread.stack) {
    stack = recorder.intern(trace::Frame{stack, trace::FrameKind::kPython, recorder.intern(function->name),
                                         recorder.intern(function->file), line});
  }
  recorder.add(trace::Sample{thread.unwritten->first, thread.unwritten->second, id, thread.activity, stack});
  thread.unwritten.reset();
}

bool Sampler::follow(std::uint32_t id, Thread& thread, Recorder& recorder) {
  const std::optional<Nanos> cpu_time = cpu_time_of(id);
  if (!cpu_time || std::exchange(thread.cpu_time, *cpu_time) == *cpu_time) return cpu_time.has_value();
  thread.has_run = true;
  const std::optional<Nanos> before = std::exchange(thread.waited_for_cpu, time_waited_for_cpu(id));
  const Nanos waited = before && thread.waited_for_cpu ? *thread.waited_for_cpu - *before : 0;
  if (const Nanos now = monotonic_now(); waited > kMillisecond)
    recorder.add(trace::Sample{now - waited, now, id, ThreadActivity::kWaitingForCpu});
  return true;
}

bool Sampler::read_state(std::uint32_t id, Thread& thread, Recorder& recorder) {
  const bool was_held_by_us = inbox_.waits_for_checkpoint(id);
  std::optional<ThreadActivity> activity = activity_of(id);
  const bool is_held_by_us = was_held_by_us || inbox_.waits_for_checkpoint(id);
  if (python_ && !python_threads_) python_threads_ = python_->list();
  std::optional<python::OtherThreads::Stack> stack(std::in_place);
  if (python_threads_ && python_threads_->contains(id)) {
    stack = python_->stack_of(python_threads_->at(id));
    const bool wants_gil = activity == ThreadActivity::kRunning || activity == ThreadActivity::kOnLock;
    if (wants_gil && python_->is_collecting_garbage()) activity = ThreadActivity::kCollectingGarbage;
  }
  if (!activity || !stack) return false;
  // Our handler of SIGTERM must not hide what it has interrupted.
  if (is_held_by_us) activity = *stack == thread.stack ? thread.activity : ThreadActivity::kRunning;
  // Either may change while the thread stays blocked: the collector ends, or the list of threads was torn
  // by one that ended.
  const bool lost_its_stack = stack->empty() && !thread.stack.empty();
  thread.has_run = activity == ThreadActivity::kCollectingGarbage || lost_its_stack;
  if (*activity != thread.activity || *stack != thread.stack) {
    write_span(id, thread, recorder);
    std::tie(thread.activity, thread.stack, thread.is_continued) =
        std::tuple(*activity, std::move(*stack), false);
  }
  return true;
}

void Sampler::look_at(std::uint32_t id, Thread& thread, Recorder& recorder) {
  const Nanos now = monotonic_now();
  const bool may_have_changed = thread.has_run || thread.activity == ThreadActivity::kRunning;
  if (may_have_changed && !read_state(id, thread, recorder)) return;
  thread.unwritten = {thread.unwritten ? thread.unwritten->first : now, now};
}

void Sampler::sample(Recorder& recorder, bool all_threads) {
  constexpr Nanos kShortestStall = 500 * kMicrosecond;
  constexpr Nanos kLoadInterval = 10 * trace::kSampleInterval;
  const Nanos now = monotonic_now();
  if (!why_no_python_.empty())
    inbox_.post_warning("no-python-samples",
                        "the host's stalls lack their Python lines: ", std::exchange(why_no_python_, {}));
  python_threads_.reset();
  all_threads |= now >= next_look_at_all_;
  std::vector<std::uint32_t> launching;
  bool all_are_stalled = true;
  for (const Launchers::Seat& seat : launchers_.seats()) {
    const std::uint32_t id = seat.thread;
    if (id == 0 || !follow(id, threads_[id], recorder)) continue;
    launching.push_back(id);
    if (monotonic_now() - seat.last_kernel.load(std::memory_order_relaxed) > kShortestStall) {
      look_at(id, threads_[id], recorder);
    } else {
      all_are_stalled = false;
      write_span(id, threads_[id], recorder);
      if (all_threads) look_at(id, threads_[id], recorder);
    }
  }
  if (all_are_stalled && !launching.empty() && now >= next_load_) {
    next_load_ = now + kLoadInterval;
    // An idle program would write the same for ever.
    const auto is_recent = [&](const Launchers::Seat& seat) { return now - seat.last_kernel < 10 * kSecond; };
    if (std::ranges::any_of(launchers_.seats(), is_recent))
      recorder.add((load_ ? *load_ : load_.emplace()).read());
  }
  if (!all_threads) return;
  next_look_at_all_ = now + kSecond;
  look_at_the_others(launching, recorder);
}

void Sampler::look_at_the_others(const std::vector<std::uint32_t>& launching, Recorder& recorder) {
  if (python_) python_threads_ = python_->list();
  for (const auto& [id, state] : python_threads_.value_or(std::unordered_map<std::uint32_t, const char*>())) {
    if (std::ranges::count(launching, id) == 0 && follow(id, threads_[id], recorder))
      look_at(id, threads_[id], recorder);
  }
  for (auto next = threads_.begin(); next != threads_.end();) {
    const bool has_ended = !cpu_time_of(next->first);
    if (has_ended) write_span(next->first, next->second, recorder);
    next = has_ended ? threads_.erase(next) : std::next(next);
  }
}

void Sampler::write(Recorder& recorder, bool everything) {
  const Nanos now = monotonic_now();
  for (auto& [id, thread] : threads_) {
    if (!thread.unwritten || (thread.is_continued && !everything && now - thread.unwritten->first < kSecond))
      continue;
    write_span(id, thread, recorder);
    thread.is_continued = true;
  }
}

}  // namespace warplight::agent
