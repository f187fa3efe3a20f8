#include "timeline/site_finder.h"

#include <xxhash.h>

#include <ranges>

#include "base/text.h"
#include "timeline/frames.h"
#include "trace/operator_names.h"

namespace warplight::timeline {
namespace {

using trace::FrameKind;

// The innermost label of a path whose name `matches`.
std::optional<LabelId> find_in(const RangeStacks& stacks, PathId path, const auto& matches) {
  for (; path != 0; path = stacks.paths()[path].parent) {
    if (matches(stacks.name_of(path))) return stacks.paths()[path].label;
  }
  return std::nullopt;
}

bool is_backward_operator(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return name.starts_with(trace::kBackwardOperator) || stem.ends_with("Backward") ||
         name.ends_with("::AccumulateGrad") || contains(name, "transpose(jvp") ||
         contains(name, "gradient_tape/");
}

// What the work and its Python frames show of the pass.
struct Signs {
  bool is_transfer = false;    // as of a batch to the GPU, or of a result back
  bool is_in_closure = false;  // which an optimizer's step() calls for the loss
  bool treats_gradients = false;

  void note(std::string_view function, std::string_view file) {
    is_in_closure |= contains(function, "closure");
    treats_gradients |= file.ends_with("/nn/utils/clip_grad.py") ||
                        (file.ends_with("/grad_scaler.py") && !function.ends_with("scale"));
  }
};

void set_pass(const RangeStacks& stacks, PathId ranges, const Signs& signs, Site& site) {
  if (site.pass == Pass::kBackward || find_in(stacks, site.ops, is_backward_operator)) {
    site.pass = Pass::kBackward;
    return;
  }
  if (site.module == 0 && !signs.is_in_closure)
    site.optimizer =
        find_in(stacks, ranges, [](std::string_view name) { return name.starts_with("Optimizer.step#"); });
  // Only PyTorch's work is of the forward pass unless it says otherwise.
  const auto is_forward = [](std::string_view name) {
    return contains(name, "::") || contains(name, "jvp(") || name.starts_with("CompiledFunction") ||
           name.starts_with(trace::kFusedOperator);
  };
  if (site.optimizer || signs.treats_gradients) {
    site.pass = Pass::kOptimizer;
  } else if (site.module != 0 || (!signs.is_transfer && find_in(stacks, site.ops, is_forward))) {
    site.pass = Pass::kForward;
  }
}

}  // namespace

std::size_t SiteFinder::Hash::operator()(const Key& key) const noexcept {
  return XXH3_64bits(&key, sizeof key);
}

SiteFinder::Found SiteFinder::find(const trace::Process& process, RangeStacks& stacks, const Key& key) {
  const auto [known, is_new] = by_key_.try_emplace(key);
  Found& found = known->second;
  if (!is_new) return found;
  Site site{key.of_range, key.ops};
  found.begins = Begins::kByRange;
  Signs signs{.is_transfer = key.direction == trace::CopyDirection::kHostToDevice ||
                             key.direction == trace::CopyDirection::kDeviceToHost};
  const auto enter = [&](trace::OperatorId op, Begins begins) {
    site.op = op;
    site.ops = stacks.path_of_op(process, site.ops, op);
    found.begins = begins;
  };
  for (const trace::FrameId id : frames_from_outermost(process, key.stack)) {
    const trace::Frame& frame = process.frames[id];
    if (frame.kind == FrameKind::kBackward) {
      site.pass = Pass::kBackward;
      site.forward = frame.op;
    } else if (frame.op != 0) {
      enter(frame.op, frame.kind == FrameKind::kOperator ? Begins::kNever : Begins::kWithCall);
    } else if (frame.kind == FrameKind::kModule) {
      site.module = id;
    } else if (frame.kind == FrameKind::kPython) {
      site.line = id;
      signs.note(process.strings[frame.name], process.strings[frame.file]);
    }
  }
  // A range of the same operator also has its inputs.
  if (key.of_record != 0 && process.operators[key.of_record].name != process.operators[site.op].name)
    enter(key.of_record, Begins::kAlways);
  set_pass(stacks, key.ranges, signs, site);
  const auto [entry, is_new_site] = by_value_.try_emplace(site);
  if (is_new_site) entry->second = stacks.add_site(site);
  found.site = entry->second;
  return found;
}

}  // namespace warplight::timeline
