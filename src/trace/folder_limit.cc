#include "trace/folder_limit.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "trace/format.h"

namespace warplight::trace {
namespace {

// A writer takes a millionth of the disk unmeasured, so that the ranks of a job do not all start by examining
// each other's files.
std::uint64_t unmeasured_part_of(std::uint64_t free_bytes) { return free_bytes / 1'000'000; }

// The others may each be writing a chunk like this one, which the folder does not show yet.
std::uint64_t under_way(std::uint64_t bytes, std::uint64_t writers) {
  constexpr std::uint64_t kMostAtOnce = 64;
  return std::clamp<std::uint64_t>(writers, 1, kMostAtOnce) * bytes;
}

}  // namespace

void FolderLimit::take(std::uint64_t bytes, std::optional<std::uint64_t> free_bytes) {
  if (!max_size_ && !free_bytes) return;
  if (!allowance_) allowance_ = max_size_ ? 0 : unmeasured_part_of(*free_bytes);
  if (bytes > *allowance_ || free_bytes.value_or(UINT64_MAX) < measure_below_) {
    const Usage usage = measure();
    const std::uint64_t left =
        max_size_ ? left_of_max_size(usage, bytes) : left_of_half(usage, bytes, *free_bytes);
    allowance_ = bytes + left / (8 * usage.files);
    if (free_bytes) measure_below_ = *free_bytes - std::min(*free_bytes, left / 2);
  }
  *allowance_ -= bytes;
}

FolderLimit::Usage FolderLimit::measure() const {
  Usage usage;
  for (const fs::path& file : list_folder(folder_)) {
    struct stat status {};
    if (file.extension() != kFileExtension || stat(file.c_str(), &status) != 0) continue;
    usage.bytes += static_cast<std::uint64_t>(status.st_size);
    ++usage.files;
  }
  return usage;
}

std::uint64_t FolderLimit::left_of_max_size(const Usage& usage, std::uint64_t bytes) const {
  const std::uint64_t needed = usage.bytes + under_way(bytes, usage.files - 1) + usage.files * kLastWordBytes;
  if (needed <= *max_size_) return *max_size_ - needed;
  throw Error(fmt::format(
      "the trace reached --max-size {}; raise it, or choose what to record with --delay and --duration",
      format_size(static_cast<double>(*max_size_))));
}

std::uint64_t FolderLimit::left_of_half(const Usage& usage, std::uint64_t bytes, std::uint64_t free_bytes) {
  constexpr std::uint64_t kBlock = 4096;
  // What the trace took was free before, so a writer that comes late finds the same half as the first.
  half_ = std::min(half_, (free_bytes + usage.bytes) / 2);
  const std::uint64_t needed =
      usage.bytes + under_way(bytes, usage.files) + usage.files * (kBlock + unmeasured_part_of(free_bytes));
  if (needed <= half_) return half_ - needed;
  throw Error(fmt::format(
      "the trace reached {}, half of the free space on the disk of {}, and the rest is left to the program; "
      "choose another disk with -o, allow more with --max-size, or record less with --delay and --duration",
      format_size(static_cast<double>(half_)), folder_.string()));
}

}  // namespace warplight::trace
