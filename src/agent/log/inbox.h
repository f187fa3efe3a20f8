#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "agent/support/flag.h"
#include "base/clock.h"
#include "trace/model.h"

namespace warplight::agent {

struct AssertText {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
};

struct Mail : trace::Metadata {
  bool begins_recording = false;  // the next chunk is to need none before it
  bool forgets_notes = false;
  std::vector<std::pair<Nanos, std::string>> flushes;  // when each was asked for, and its receipt
  std::optional<trace::Communicator> communicator;
  std::optional<AssertText> failed_assert;
};

struct Checkpoint {
  std::uint64_t ticket;
  std::optional<trace::EndReason> ending;
};

// How other threads reach the collector.
class Inbox {
 public:
  // Raised when there is data to take in. It need not reach the disk yet.
  Flag& doorbell() noexcept { return doorbell_; }

  // Asks for a chunk now.
  void request_commit() noexcept {
    commit_wanted_.raise();
    doorbell_.raise();
  }

  // Asks for everything so far to be on disk, with that ending if one is given, and waits for that no longer
  // than `timeout`. Returns whether it is. Takes no lock.
  bool checkpoint(Nanos timeout, std::optional<trace::EndReason> ending = std::nullopt) noexcept {
    if (ending) checkpoint_ending_ = ending;
    waiting_thread_ = static_cast<std::uint32_t>(syscall(SYS_gettid));
    const std::uint64_t ticket = ++checkpoints_wanted_;
    doorbell_.raise();
    const Nanos deadline = monotonic_now() + timeout;
    while (checkpoints_done_ < ticket && monotonic_now() < deadline) Flag().wait_for(100 * kMicrosecond);
    waiting_thread_ = 0;
    return checkpoints_done_ >= ticket;
  }

  bool waits_for_checkpoint(std::uint32_t thread) const noexcept { return waiting_thread_ == thread; }

  // Takes a lock, so not for the paths that launches take.
  void post(const trace::Note& note) {
    const std::lock_guard lock(mutex_);
    mail_.add_note(note);
    if (note.severity == trace::Severity::kFailure) failure_ = note;
    request_commit();
  }

  // Says why GPU work is not being traced. NVTX ranges are still recorded.
  void post_failure(std::string_view cause, std::string_view text) noexcept {
    try {
      post(trace::Note{trace::Severity::kFailure, std::string(cause), std::string(text)});
    } catch (const std::exception&) {
      // Out of memory, with nothing left to say it in.
    }
  }

  void post_warning(std::string_view id, std::string_view text, std::string_view more) noexcept {
    try {
      post(trace::Note{trace::Severity::kWarning, std::string(id), std::string(text).append(more)});
    } catch (const std::exception&) {
      // As above.
    }
  }

  void post(const trace::Backend& backend) {
    const std::lock_guard lock(mutex_);
    mail_.backend = backend;
    request_commit();
  }

  void post(const trace::Communicator& communicator) noexcept {
    const std::lock_guard lock(mutex_);
    mail_.communicator = communicator;
    request_commit();
  }

  void post_failed_assert(const char* function, const char* file, std::uint32_t line) noexcept {
    try {
      const std::lock_guard lock(mutex_);
      mail_.failed_assert = {function, file, line};
      request_commit();
    } catch (const std::exception&) {
      // Out of memory.
    }
  }

  // `after_sleep` if nobody wants what was said until now.
  void post_new_recording(bool after_sleep) {
    const std::lock_guard lock(mutex_);
    if (after_sleep) mail_.notes.clear();
    mail_.forgets_notes |= after_sleep;
    failure_.reset();
    mail_.begins_recording = true;
    request_commit();
  }

  void post_flush(std::string receipt) {
    const std::lock_guard lock(mutex_);
    mail_.flushes.emplace_back(monotonic_now(), std::move(receipt));
    doorbell_.raise();
  }

  // The last since the recording began.
  std::optional<trace::Note> failure() {
    const std::lock_guard lock(mutex_);
    return failure_;
  }

  // Why the collector has given up, after which nothing is recorded in this process.
  std::optional<trace::Note> final_failure() {
    const std::lock_guard lock(mutex_);
    return final_failure_;
  }

  // The collector's side.
  void set_final_failure(const trace::Note& why) {
    const std::lock_guard lock(mutex_);
    final_failure_ = why;
  }
  bool take_commit_request() noexcept { return commit_wanted_.lower(); }
  std::optional<Checkpoint> take_checkpoint_request() noexcept {
    const std::uint64_t ticket = checkpoints_wanted_;
    if (std::exchange(checkpoints_taken_, ticket) == ticket) return std::nullopt;
    return Checkpoint{ticket, checkpoint_ending_.exchange(std::nullopt)};
  }
  void finish(const Checkpoint& checkpoint) noexcept { checkpoints_done_ = checkpoint.ticket; }
  Mail take_mail() {
    const std::lock_guard lock(mutex_);
    return std::exchange(mail_, {});
  }

 private:
  Flag doorbell_;
  Flag commit_wanted_;
  std::atomic<std::uint64_t> checkpoints_wanted_{0};
  std::atomic<std::uint32_t> waiting_thread_{0};
  std::uint64_t checkpoints_taken_ = 0;
  std::atomic<std::uint64_t> checkpoints_done_{0};
  std::atomic<std::optional<trace::EndReason>> checkpoint_ending_;
  std::mutex mutex_;
  Mail mail_;
  std::optional<trace::Note> failure_;
  std::optional<trace::Note> final_failure_;
};

}  // namespace warplight::agent
