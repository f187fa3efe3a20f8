#include "agent/cupti/switchboard.h"

#include <span>

#include "agent/instance.h"

namespace warplight::agent::cupti {
namespace {

// The two kinds exclude each other in CUPTI, and their records are alike.
CUpti_ActivityKind as_traced(CUpti_ActivityKind kind) {
  return kind == CUPTI_ACTIVITY_KIND_KERNEL ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : kind;
}

// An atomic store costs far more than a load, and few of the flags change.
void set_all(std::span<std::atomic<bool>> flags, bool on) {
  for (std::atomic<bool>& flag : flags) {
    if (flag != on) flag = on;
  }
}

}  // namespace

bool Switchboard::Seat::needs(CUpti_ActivityKind kind) const {
  return kinds[kind] || (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kinds[CUPTI_ACTIVITY_KIND_KERNEL]);
}

void Switchboard::Seat::forget() {
  for (auto& domain : follows) set_all(domain, false);
  is_subscribed = traces = false;
  kinds.reset();
}

void Switchboard::stop_sharing() noexcept {
  is_shared_ = false;
  pool_ = nullptr;
  Switchboard* self = this;
  instance().cupti_sharing.shared.compare_exchange_strong(self, nullptr);
}

bool Switchboard::serves_program() const noexcept { return program_.is_subscribed || program_.traces; }

void Switchboard::dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                           const void* data) noexcept {
  auto& board = *static_cast<Switchboard*>(self);
  if (domain >= kDomainCount || id >= kIdCount) return;
  const bool is_call = domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API;
  const auto* const call = is_call ? static_cast<const CUpti_CallbackData*>(data) : nullptr;
  const bool is_entry = is_call && call->callbackSite == CUPTI_API_ENTER;
  const auto tell = [&](const Seat& seat) { seat.callback.load()(seat.data, domain, id, data); };
  const bool for_program = board.program_.follows[domain][id].load(std::memory_order_relaxed);
  // The program's profiler is innermost, so that it does not count the agent's time as the call's.
  if (for_program && !is_entry) tell(board.program_);
  // The end of a call can come after its callback was switched off, and the agent may be waiting for it.
  if (for_program ? board.agent_.follows[domain][id] : board.agent_.is_subscribed) tell(board.agent_);
  if (is_entry && board.agent_.traces.load(std::memory_order_relaxed))
    board.relay_.note_call(call->correlationId);
  if (for_program && is_entry) tell(board.program_);
}

CUptiResult Switchboard::subscribe(Client client, CUpti_CallbackFunc callback, void* data,
                                   CUpti_SubscriberHandle* handle) {
  const std::lock_guard lock(switching_);
  Seat& seat = seat_of(client);
  if (seat.is_subscribed) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (!seat_beside(client).is_subscribed) {
    if (const CUptiResult result = library_.subscribe(&subscriber_, dispatch, this); result != CUPTI_SUCCESS)
      return result;
  }
  seat.data = data;
  seat.callback =
      callback != nullptr ? callback : [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  seat.is_subscribed = is_shared_ = true;
  instance().cupti_sharing.shared = this;
  if (handle != nullptr) *handle = subscriber_;
  return CUPTI_SUCCESS;
}

CUptiResult Switchboard::unsubscribe(Client client) {
  const std::lock_guard lock(switching_);
  if (!seat_of(client).is_subscribed) return CUPTI_ERROR_INVALID_PARAMETER;
  enable_all_domains(client, false);
  seat_of(client).is_subscribed = false;
  return seat_beside(client).is_subscribed ? CUPTI_SUCCESS : library_.unsubscribe(subscriber_);
}

CUptiResult Switchboard::enable_callback(Client client, bool on, CUpti_CallbackDomain domain,
                                         CUpti_CallbackId id) {
  const std::lock_guard lock(switching_);
  if (!seat_of(client).is_subscribed || domain >= kDomainCount || id >= kIdCount)
    return CUPTI_ERROR_INVALID_PARAMETER;
  seat_of(client).follows[domain][id] = on;
  if (!on && seat_beside(client).follows[domain][id]) return CUPTI_SUCCESS;
  return library_.enable_callback(on ? 1 : 0, subscriber_, domain, id);
}

CUptiResult Switchboard::enable_domain(Client client, bool on, CUpti_CallbackDomain domain) {
  const std::lock_guard lock(switching_);
  if (!seat_of(client).is_subscribed || domain >= kDomainCount) return CUPTI_ERROR_INVALID_PARAMETER;
  auto& follows = seat_of(client).follows[domain];
  if (on) {
    set_all(follows, true);
    return library_.enable_domain(1, subscriber_, domain);
  }
  for (CUpti_CallbackId id = 0; id < kIdCount; ++id) {
    if (follows[id]) enable_callback(client, false, domain, id);
  }
  return CUPTI_SUCCESS;
}

CUptiResult Switchboard::enable_all_domains(Client client, bool on) {
  const std::lock_guard lock(switching_);
  if (!seat_of(client).is_subscribed) return CUPTI_ERROR_INVALID_PARAMETER;
  if (on || !seat_beside(client).is_subscribed) {
    for (auto& domain : seat_of(client).follows) set_all(domain, on);
    return library_.enable_all_callbacks(on ? 1 : 0, subscriber_);
  }
  for (std::size_t domain = 0; domain < kDomainCount; ++domain)
    enable_domain(client, false, static_cast<CUpti_CallbackDomain>(domain));
  return CUPTI_SUCCESS;
}

CUptiResult Switchboard::enable_kind(Client client, bool on, CUpti_ActivityKind kind) {
  const std::lock_guard lock(switching_);
  Seat& seat = seat_of(client);
  if (kind >= seat.kinds.size()) return CUPTI_ERROR_INVALID_KIND;
  const auto note = [&](bool is_on) {
    seat.kinds[kind] = is_on;
    seat.traces = seat.kinds.any();
    if (client == kProgram) relay_.set_kinds(seat.kinds);
  };
  const bool joins_program = client == kAgent && on && !seat.traces && program_.traces;
  // Beforehand, as some kinds give their records at once.
  if (on) note(true);
  CUptiResult result = CUPTI_SUCCESS;
  if (!seat_beside(client).needs(as_traced(kind)))
    result = on ? library_.enable(as_traced(kind)) : library_.disable(as_traced(kind));
  if (!on || result != CUPTI_SUCCESS) note(false);
  // CUPTI is filling a buffer of the program's, which the agent would never see.
  if (joins_program) library_.flush(0);
  return result;
}

CUptiResult Switchboard::flush(Client client, std::uint32_t flags) {
  // One at a time, or the program's might return while the agent's still holds its records. Either may be
  // stuck behind a call of the other's thread.
  const Nanos deadline = monotonic_now() + kSecond;
  while (is_flushing_.exchange(true) && monotonic_now() < deadline) Flag().wait_for(100 * kMicrosecond);
  const CUptiResult result = library_.flush(flags);
  is_flushing_ = false;
  if (client == kProgram) relay_.deliver((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0);
  return result;
}

void Switchboard::forget_program() {
  for (std::size_t kind = 0; kind < program_.kinds.size(); ++kind) {
    if (program_.kinds[kind]) enable_kind(kProgram, false, static_cast<CUpti_ActivityKind>(kind));
  }
  unsubscribe(kProgram);
  relay_.reset();
}

CUptiResult Switchboard::finalize(Client client) {
  const std::lock_guard lock(switching_);
  if (client == kAgent && serves_program()) return CUPTI_ERROR_INVALID_OPERATION;
  if (client == kProgram && agent_.is_subscribed) {
    forget_program();
    return CUPTI_SUCCESS;
  }
  const CUptiResult result = library_.finalize();
  if (result != CUPTI_SUCCESS) return result;
  agent_.forget();
  program_.forget();
  relay_.reset();
  return result;
}

CUptiResult Switchboard::register_agents_clock(CUpti_TimestampCallbackFunc clock) {
  const std::lock_guard lock(switching_);
  // The program's records that are under way are on that clock already.
  if (program_.traces && relay_.clock().clock_of_records() == clock) return CUPTI_SUCCESS;
  const CUptiResult result = library_.register_clock(clock);
  if (result == CUPTI_SUCCESS) relay_.clock().set_clock_of_records(clock);
  return result;
}

CUptiResult Switchboard::register_agents_buffers(BufferPool& pool, Nanos patience) {
  const std::lock_guard lock(switching_);
  pool_ = &pool;
  patience_ = patience;
  return register_buffer_callbacks();
}

CUptiResult Switchboard::register_programs_buffers(CUpti_BuffersCallbackRequestFunc request,
                                                   CUpti_BuffersCallbackCompleteFunc complete) {
  if (request == nullptr || complete == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  const std::lock_guard lock(switching_);
  relay_.set_callbacks(request, complete);
  if (agent_.is_subscribed) return CUPTI_SUCCESS;
  // CUPTI may have been finalised since, and the conversion must know which clock it has.
  if (const auto clock = relay_.clock().clock_of_records()) register_agents_clock(clock);
  return register_buffer_callbacks();
}

CUptiResult Switchboard::register_buffer_callbacks() {
  if (agent_.traces || program_.traces) return CUPTI_SUCCESS;
  // With one for each thread, the default from 13.0 on, a flush can crash a thread that launches.
  library_.set_switch(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, false);
  return library_.register_buffer_callbacks(lend_buffer, take_back_buffer);
}

void Switchboard::lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) noexcept {
  *buffer = nullptr;
  *size = *max_records = 0;
  const Switchboard* const board = instance().cupti_sharing.shared;
  if (board == nullptr) return;
  if (board->program_.traces && !board->agent_.traces) return board->relay_.lend(buffer, size, max_records);
  if (BufferPool* const pool = board->pool_) *buffer = pool->lend(board->patience_);
  if (*buffer != nullptr) *size = BufferPool::kBufferBytes;
}

void Switchboard::take_back_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                                   std::size_t size, std::size_t valid_size) noexcept {
  Switchboard* const board = instance().cupti_sharing.shared;
  if (board == nullptr) return;
  BufferPool* const pool = board->pool_;
  Buffer* const ours = pool != nullptr ? pool->find_lent(buffer) : nullptr;
  if (ours == nullptr) return board->relay_.take_back(buffer, size, valid_size);
  board->relay_.copy_from(buffer, valid_size);
  pool->take_back(*ours, valid_size);
}

}  // namespace warplight::agent::cupti
