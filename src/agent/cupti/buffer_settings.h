#pragma once

#include "agent/cupti/library.h"

namespace warplight::agent::cupti {

// Tells CUPTI how to treat its buffers, for as long as they are ours. Make it before the buffer callbacks are
// registered, and end it before cuptiFinalize: any call after that starts CUPTI again.
class BufferSettings {
 public:
  BufferSettings(const Library& library, bool in_host_memory) : library_(library) {
    // With one for each thread, the default from 13.0 on, a flush can crash a thread that launches.
    set(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, false);
    set(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, true);
    if (in_host_memory) set(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, true);
  }
  BufferSettings(const BufferSettings&) = delete;
  BufferSettings& operator=(const BufferSettings&) = delete;

  // The program's own profiler may be next, and does not clear its buffers. The other settings do it no harm.
  ~BufferSettings() { set(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, false); }

 private:
  // A release that lacks the attribute refuses, and is none the worse for it.
  void set(CUpti_ActivityAttribute attribute, bool on) const noexcept {
    std::uint8_t value = on ? 1 : 0;
    std::size_t size = sizeof value;
    library_.set_attribute(attribute, &size, &value);
  }

  const Library& library_;
};

}  // namespace warplight::agent::cupti
