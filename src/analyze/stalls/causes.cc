#include "analyze/stalls/causes.h"

#include <fmt/format.h>

#include "base/text.h"
#include "trace/compilers.h"

namespace warplight::analyze {
namespace {

using enum StallKind;

// A frame of a library that gives its work away. Either part may be empty.
struct Sign {
  StallKind kind;
  std::string_view in_file;
  std::string_view function;  // without its class
};

// clang-format off
constexpr auto kSigns = std::to_array<Sign>({
    {kDataLoading, "/torch/utils/data/", ""},
    {kDataLoading, "/torchdata/", ""},
    {kDataLoading, "/datasets/iterable_dataset.py", ""},
    {kDataLoading, "/datasets/arrow_dataset.py", ""},
    {kDataLoading, "/webdataset/", ""},
    {kDataLoading, "/nvidia/dali/", ""},
    {kDataLoading, "/tensorflow/python/data/", ""},
    {kDataLoading, "/grain/", ""},
    {kDataLoading, "/ray/data/", ""},
    {kCheckpoint, "/torch/serialization.py", "save"},
    {kCheckpoint, "/torch/distributed/checkpoint/", ""},
    {kCheckpoint, "/orbax/checkpoint/", ""},
    {kCheckpoint, "/safetensors/", "save_file"},
    {kCheckpoint, "", "save_checkpoint"},
    {kCheckpoint, "", "_save_checkpoint"},
    {kCheckpoint, "", "save_pretrained"},
    {kCheckpoint, "/accelerate/", "save_state"},
    {kCompile, "/triton/compiler/", "compile"},
    {kCompile, "/jax/_src/compiler.py", ""},
    {kCompile, "/jax/_src/interpreters/mlir.py", ""},
    {kCompile, "/jax/_src/interpreters/partial_eval.py", ""},
    {kCompile, "/cupy/cuda/compiler.py", ""},
    {kCompile, "/numba/core/compiler.py", ""},
    {kCompile, "/torch/utils/cpp_extension.py", ""},
    {kImport, "<frozen importlib._bootstrap>", "_find_and_load"},
});
// clang-format on

std::optional<StallKind> kind_of_frame(std::string_view function, std::string_view file) {
  if (trace::begins_compiling(function, file)) return kCompile;
  const auto* const found = std::ranges::find_if(kSigns, [&](const Sign& sign) {
    return contains(file, sign.in_file) &&
           (sign.function.empty() || sign.function == function.substr(function.rfind('.') + 1));
  });
  return found != kSigns.end() ? std::optional(found->kind) : std::nullopt;
}

StallKind kind_of_state(const trace::Sample& sample) {
  switch (sample.activity) {
    case trace::ThreadActivity::kRunning: return sample.stack != 0 ? kPython : kNative;
    case trace::ThreadActivity::kWaitingForCpu: return kCpuWait;
    case trace::ThreadActivity::kInIo: return kIo;
    case trace::ThreadActivity::kAsleep: return kSleep;
    case trace::ThreadActivity::kOnLock: return kLock;
    case trace::ThreadActivity::kCollectingGarbage: return kGarbageCollection;
  }
  return kUnknown;
}

}  // namespace

// The outermost sign counts, since a loader may import and a checkpoint may load. But a whole program may run
// within an import, so that counts only inside the user's innermost frame.
StallCause cause_of(const trace::Process& process, const trace::Sample& sample) {
  constexpr int kDeepest = 1024;
  const trace::Frame* sign = nullptr;
  const trace::Frame* called = nullptr;
  StallKind kind = kind_of_state(sample);
  bool is_inside_users = true;
  int depth = 0;
  for (trace::FrameId id = sample.stack; id != 0 && depth++ < kDeepest; id = process.frames[id].caller) {
    const trace::Frame& frame = process.frames[id];
    is_inside_users = is_inside_users && !is_users(process, frame);
    if (is_inside_users) called = &frame;
    const bool is_blocked = kind == kLock || kind == kIo || kind == kSleep || kind == kCollective;
    if (is_blocked && is_of_collectives(process.strings[frame.file]))
      std::tie(kind, sign) = std::pair(kCollective, &frame);
    const auto found = kind_of_frame(process.strings[frame.name], process.strings[frame.file]);
    if (found && kind != kGarbageCollection && (*found != kImport || is_inside_users))
      std::tie(kind, sign) = std::pair(*found, &frame);
  }
  StallCause cause{kind, line_of(process, sample.stack)};
  cause.is_users = !is_inside_users;
  if (const trace::Frame* const frame = sign != nullptr ? sign : called;
      frame != nullptr && !is_users(process, *frame) &&
      !process.strings[frame->name].ends_with("_call_impl")) {
    const std::string_view file = process.strings[frame->file];
    cause.library = fmt::format("{} ({})", process.strings[frame->name], file.substr(file.rfind('/') + 1));
  }
  return cause;
}

std::optional<StallKind> kind_of_range(std::string_view name) {
  if (name.starts_with("enumerate(DataLoader)") || name.starts_with("IteratorGetNext") ||
      name.ends_with("_dataloader_next"))
    return kDataLoading;
  if (name == trace::kCompileRange || name.starts_with("XlaCompile:") ||
      (name.starts_with("_compile") && name.ends_with("(dynamo_timed)")))
    return kCompile;
  if (name.ends_with("save_checkpoint")) return kCheckpoint;
  return name == "Python GC" ? std::optional(kGarbageCollection) : std::nullopt;
}

std::string_view label(StallKind kind) {
  constexpr std::array<std::string_view, kStallKinds> kWords{
      "data-loading", "checkpoint", "compile",    "garbage-collection",
      "import",       "cpu-wait",   "collective", "lock",
      "io",           "sleep",      "python",     "native",
      "unknown"};
  return kWords.at(static_cast<std::size_t>(kind));
}

std::string_view meaning_of(StallKind kind) {
  constexpr std::array<std::string_view, kStallKinds> kWords{"loading data",
                                                             "saving a checkpoint",
                                                             "compiling",
                                                             "collecting garbage",
                                                             "importing",
                                                             "waiting for a CPU",
                                                             "waiting for other ranks",
                                                             "waiting for a lock or the GIL",
                                                             "in I/O",
                                                             "asleep",
                                                             "running Python",
                                                             "computing",
                                                             "at something unknown"};
  return kWords.at(static_cast<std::size_t>(kind));
}

std::string place_of(const StallCause& cause) {
  if (cause.line.file.empty()) return cause.range.empty() ? "" : "in the range " + cause.range;
  return "at " + cause.line.shown() + (cause.library.empty() ? "" : ", within " + cause.library);
}

}  // namespace warplight::analyze
