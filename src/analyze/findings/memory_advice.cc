#include "analyze/findings/memory_advice.h"

#include <fmt/format.h>

#include "analyze/memory/places.h"
#include "base/text.h"
#include "base/units.h"

namespace warplight::analyze {
namespace {

std::string size_of(std::uint64_t bytes) { return format_size(static_cast<double>(bytes)); }

Culprit culprit_of(const MemoryPlace& place) { return {place.module, place.line.file, place.line.number}; }

std::string growth_text(const Growth& growth) {
  const std::string place = growth.place ? place_of(*growth.place) : "";
  return fmt::format(
      "{} grows by {} a step{}", growth.is_outside_framework ? "memory outside PyTorch" : "the memory in use",
      size_of(growth.bytes_a_step), place.empty() ? "" : ", and most of that is allocated in " + place);
}

std::string remedy_for_growth(const MemoryAccount& account) {
  if (!account.reserved || account.growth->is_outside_framework)
    return "Free what each step allocates, or allocate it once and reuse it";
  return "Find what keeps those tensors, such as a list of outputs or a sum of losses. Keep loss.item() or "
         "output.detach().cpu() "
         "instead, and evaluate under torch.no_grad()";
}

std::string remedy_for_size(const MemoryAccount& account) {
  const auto of = [&](MemoryRole role) { return account.by_role.at(static_cast<std::size_t>(role)); };
  if (!account.reserved) return "Work on less at a time, or use a GPU with more memory";
  const OutOfMemory& failure = *account.failure;
  const bool is_for_model =
      failure.place.role == MemoryRole::kParameters || failure.place.role == MemoryRole::kOptimizer;
  const std::uint64_t model =
      of(MemoryRole::kParameters) + of(MemoryRole::kOptimizer) + (is_for_model ? failure.sizes.requested : 0);
  if (is_for_model || model > of(MemoryRole::kActivations) + of(MemoryRole::kOther) + failure.sizes.requested)
    return "The model itself takes most, so a smaller batch helps little. Keep it in 16 or 8 bits, train "
           "fewer of its weights, or "
           "shard it over several GPUs with FSDP";
  return "Use a smaller batch and accumulate the gradients, run under torch.autocast, or recompute "
         "activations with "
         "torch.utils.checkpoint. If it does not train, use torch.no_grad()";
}

std::string remedy_for_failure(const MemoryAccount& account) {
  switch (account.failure->cause) {
    case Shortage::kLeak: return remedy_for_growth(account);
    case Shortage::kFragmentation:
      return "The cache has enough, but not in one piece. Set "
             "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";
    case Shortage::kOtherProcesses:
      return "Other processes hold the memory. See which with nvidia-smi, and end yours or choose another "
             "GPU with CUDA_VISIBLE_DEVICES";
    case Shortage::kOtherLibrary:
      return "Another library in this process holds the memory. Stop it from reserving so much: "
             "XLA_PYTHON_CLIENT_PREALLOCATE=false for JAX, TF_FORCE_GPU_ALLOW_GROWTH=true for TensorFlow, or "
             "free_all_blocks() on CuPy's pool";
    case Shortage::kCapped:
      return "The GPU had room, so this process is limited. Raise the limit, as in "
             "torch.cuda.set_per_process_memory_fraction";
    case Shortage::kTooLarge: break;
  }
  return remedy_for_size(account);
}

std::string who_held(const OutOfMemory& failure) {
  const trace::MemoryFailure& sizes = failure.sizes;
  std::vector<std::string> parts;
  const auto add = [&](std::uint64_t bytes, std::string_view who) {
    if (bytes > failure.own() / 200) parts.push_back(fmt::format("{} {}", size_of(bytes), who));
  };
  add(sizes.in_tensors, "in its tensors");
  add(failure.cached(), "unused in PyTorch's cache");
  add(failure.outside(), sizes.reserved > 0 ? "outside PyTorch" : "in its other allocations");
  add(failure.of_others(), "with other processes and its CUDA context");
  const std::string held = fmt::format("{}", fmt::join(parts, ", "));
  if (sizes.total == 0) return "It had " + (held.empty() ? "nothing else" : held);
  return fmt::format("Of the GPU's {}, {} were free{}", size_of(sizes.total), size_of(sizes.free),
                     held.empty() ? "" : ", " + held);
}

}  // namespace

std::optional<Advice> advise_on_memory(const Summary& summary) {
  constexpr std::int64_t kFarthest = 1'000'000;
  if (!summary.memory) return std::nullopt;
  const MemoryAccount& account = *summary.memory;
  if (const std::optional<OutOfMemory>& failure = account.failure) {
    const std::string place = place_of(failure->place);
    const bool is_leak = failure->cause == Shortage::kLeak;
    return Advice{
        .id = std::string(kOutOfMemory),
        .evidence =
            fmt::format("the program died asking for {} on GPU {}{}. {}{}", size_of(failure->sizes.requested),
                        account.device, place.empty() ? "" : ", in " + place, who_held(*failure),
                        is_leak ? ". That is because " + growth_text(*account.growth) : ""),
        .advice = remedy_for_failure(account),
        .culprit = culprit_of(is_leak ? account.growth->place.value_or(failure->place) : failure->place)};
  }
  const std::optional<Growth>& growth = account.growth;
  if (!growth || growth->runs_out_at > kFarthest) return std::nullopt;
  const std::string end = growth->runs_out_at
                              ? ". At that rate the GPU is full at about step " +
                                    with_separators(static_cast<std::uint64_t>(*growth->runs_out_at))
                              : "";
  return Advice{.id = "memory-leak",
                .evidence = growth_text(*growth) + end,
                .advice = remedy_for_growth(account),
                .culprit = culprit_of(growth->place.value_or(MemoryPlace{}))};
}

}  // namespace warplight::analyze
