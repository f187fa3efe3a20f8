#pragma once

#include <map>

#include "agent/host/scheduler.h"
#include "agent/origins/origins.h"
#include "agent/output/recorder.h"
#include "agent/python/other_threads.h"

namespace warplight::agent {

// Looks at the launching threads while they launch nothing, and once a second at all threads that run Python.
// It never holds one of them up. For the collector's thread.
class Sampler {
 public:
  // It takes the loader's lock, so the collector must not make it.
  Sampler(Origins& origins, Inbox& inbox);

  void sample(Recorder& recorder, bool all_threads);
  // Before a commit. Unless `everything`, a thread that stays as it was is written only once a second.
  void write(Recorder& recorder, bool everything);
  void forget() { threads_.clear(); }

 private:
  struct Thread {
    Nanos cpu_time = -1;
    std::optional<Nanos> waited_for_cpu;
    bool has_run = true;  // since its last sample
    trace::ThreadActivity activity = trace::ThreadActivity::kRunning;
    python::OtherThreads::Stack stack;
    std::optional<std::pair<Nanos, Nanos>> unwritten;  // the first and the last of the samples that had those
    bool is_continued = false;
  };

  // False if it has ended.
  static bool follow(std::uint32_t id, Thread& thread, Recorder& recorder);
  // False if it could not be read.
  bool read_state(std::uint32_t id, Thread& thread, Recorder& recorder);
  void look_at(std::uint32_t id, Thread& thread, Recorder& recorder);
  void look_at_the_others(const std::vector<std::uint32_t>& launching, Recorder& recorder);
  static void write_span(std::uint32_t id, Thread& thread, Recorder& recorder);

  const Launchers& launchers_;
  Inbox& inbox_;
  std::optional<python::OtherThreads> python_;
  std::string why_no_python_;
  std::optional<std::unordered_map<std::uint32_t, const char*>> python_threads_;  // of this round
  std::optional<LoadReader> load_;
  std::map<std::uint32_t, Thread> threads_;
  Nanos next_load_ = 0;
  Nanos next_look_at_all_ = 0;
};

}  // namespace warplight::agent
