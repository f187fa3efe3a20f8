#include "render/report/difference.h"

#include "base/text.h"
#include "render/report/views.h"

namespace warplight::render {
namespace {

using analyze::Change;
using analyze::KernelChange;
using analyze::Outcome;

std::string_view verdict_of(const Change& change, const analyze::Difference& whole) {
  // So much noise would hide a change that anybody cares for.
  constexpr double kHiddenPercent = 10;
  if (!whole.why_unknown.empty()) return "unknown";
  if (change.is_significant()) return change.after > change.before ? "slower" : "faster";
  if (!change.is_within_noise()) return "unknown";
  return &change == &whole.overall && whole.against(kHiddenPercent) == Outcome::kUndecided ? "unknown"
                                                                                           : "same";
}

std::string outcome_text(const analyze::Difference& difference, double gate) {
  if (!difference.why_unknown.empty())
    return difference.by_step ? "steps that differ never pass" : "an incomplete trace never passes on totals";
  switch (difference.against(gate)) {
    case Outcome::kPassed: return fmt::format("it is not slower by more than {:g}%", gate);
    case Outcome::kFailed: return fmt::format("it is slower by more than {:g}%", gate);
    default: break;
  }
  const bool do_steps_help =
      !difference.overall.do_hosts_differ() &&
      share_of(difference.overall.noise, difference.overall.before) > difference.least_noise;
  return fmt::format("there is too much noise to tell whether it is slower by more than {:g}%; {}", gate,
                     do_steps_help ? "record more steps"
                                   : "the host sets this loop's pace, and its speed differs from run to run, "
                                     "so record it again or raise the limit");
}

std::string signed_percent(const Change& change) {
  return change.percent() ? fmt::format("{:+.1f}%", *change.percent()) : "new";
}

std::string judgement_of(const analyze::Difference& difference) {
  const Change& overall = difference.overall;
  std::string_view verdict = verdict_of(overall, difference);
  if (!overall.is_significant()) verdict = verdict == "same" ? "no change" : "too uncertain to tell";
  return fmt::format("{}, which is {} (the noise is {})", signed_percent(overall), verdict,
                     percent(overall.noise, overall.before));
}

Json with_change(Json object, const Change& change, const analyze::Difference& whole) {
  object["before_ns"] = change.before;
  object["after_ns"] = change.after;
  object["noise_ns"] = change.noise;
  object["change_percent"] = or_null(change.percent());
  object["verdict"] = verdict_of(change, whole);
  return object;
}

// A change that would not show in the whole is not worth a line.
bool matters(const Change& change, const analyze::Difference& whole) {
  return change.is_significant() &&
         share_of(std::abs(change.after - change.before), whole.overall.before) >= 0.001;
}

Page::Row row_of(const Change& time, bool is_gone, std::string name) {
  return {format_duration(time.before), format_duration(time.after), is_gone ? "gone" : signed_percent(time),
          std::move(name)};
}

void add_outside(Page& page, const analyze::Difference& difference) {
  std::vector<Page::Row> rows{{"Before", "After", "Change", "What"}};
  for (const auto& [id, name, time] : difference.outside) {
    if (matters(time, difference)) rows.push_back(row_of(time, time.after == 0, name));
  }
  if (rows.size() == 1) return;
  page.heading("What changed outside the kernels, in time a step");
  page.table(rows);
}

void add_layers(Page& page, const analyze::Difference& difference) {
  constexpr std::size_t kTop = 6;
  std::vector<Page::Row> rows{{"Before", "After", "Change", "Layer"}};
  for (const auto& [name, type, time] : difference.modules) {
    if (matters(time, difference) && rows.size() <= kTop)
      rows.push_back(row_of(time, time.after == 0, fmt::format("{} ({})", name.shown(), type)));
  }
  if (rows.size() == 1) return;
  page.heading(fmt::format("Layers that changed most, in their own time {}",
                           difference.by_step ? "a step" : "overall"));
  page.table(rows);
}

void add_kernels(Page& page, const analyze::Difference& difference) {
  constexpr std::size_t kTop = 10;
  std::vector<Page::Row> rows{{"Before", "After", "Change", "Kernel"}};
  std::size_t changed = 0;
  for (const KernelChange& kernel : difference.kernels) {
    if (!matters(kernel.time, difference) || ++changed > kTop) continue;
    rows.push_back(row_of(kernel.time, kernel.count_after == 0, kernel.short_name));
  }
  if (changed > kTop) rows.push_back({"", "", "", fmt::format("({} more in --json)", changed - kTop)});
  page.heading(changed == 0 ? "No kernel changed beyond the noise"
                            : fmt::format("Kernels that changed, in time {}",
                                          difference.by_step ? "a step" : "overall"));
  if (changed > 0) page.table(rows);
}

}  // namespace

std::string to_terminal(const analyze::Difference& difference, std::optional<double> fail_above,
                        Style style) {
  Page page(style);
  const Change& overall = difference.overall;
  const bool is_known = difference.why_unknown.empty();
  page.field(
      difference.by_step ? "Mean step" : "GPU busy",
      fmt::format("{} before, {} after: {}", format_duration(overall.before), format_duration(overall.after),
                  is_known ? judgement_of(difference) : "they cannot be compared"));
  if (fail_above) {
    const bool fails = difference.against(*fail_above) != Outcome::kPassed;
    page.field(fails ? "Failed" : "Passed", outcome_text(difference, *fail_above), fails);
  }
  for (const analyze::Remark& warning : difference.warnings) page.field("Warning", warning.text, true);
  if (is_known) {
    add_outside(page, difference);
    add_layers(page, difference);
    add_kernels(page, difference);
  }
  return page.text();
}

Json difference_on_page(const analyze::Difference& difference, std::optional<double> fail_above) {
  constexpr std::size_t kMostListed = 200;
  const bool is_known = difference.why_unknown.empty();
  Json kernels = Json::array();
  Json layers = Json::array();
  Json outside = Json::array();
  const auto add = [&](Json& rows, const std::string& name, const Change& time) {
    if (is_known && matters(time, difference) && rows.size() < kMostListed)
      rows.push_back({{"name", shortened(name, 200)}, {"before", time.before}, {"after", time.after}});
  };
  for (const KernelChange& kernel : difference.kernels) add(kernels, kernel.short_name, kernel.time);
  for (const auto& [id, name, time] : difference.outside) add(outside, name, time);
  for (const auto& [name, type, time] : difference.modules)
    add(layers, fmt::format("{} ({})", name.shown(), type), time);
  return {
      {"basis", difference.by_step ? "mean step" : "GPU busy time"},
      {"before", difference.overall.before},
      {"after", difference.overall.after},
      {"comparable", is_known},
      {"judgement", is_known ? judgement_of(difference) : "they cannot be compared"},
      {"gate", !fail_above ? ""
                           : (difference.against(*fail_above) == Outcome::kPassed ? "Passed: " : "Failed: ") +
                                 outcome_text(difference, *fail_above)},
      {"warnings",
       first_of(difference.warnings, kMostRows,
                [](const analyze::Remark& warning) { return shortened(warning.text, kLongestText); })},
      {"kernels", std::move(kernels)},
      {"outside", std::move(outside)},
      {"layers", std::move(layers)}};
}

std::string to_json(const analyze::Difference& difference, std::optional<double> fail_above) {
  Json document = with_change({{"schema", 1}, {"basis", difference.by_step ? "step" : "busy"}},
                              difference.overall, difference);
  document["fail_above_percent"] = or_null(fail_above);
  const Outcome outcome = difference.against(fail_above.value_or(0));
  document["regression"] = fail_above || !difference.why_unknown.empty() ? outcome != Outcome::kPassed
                                                                         : outcome == Outcome::kFailed;
  document["undecided"] = fail_above && outcome == Outcome::kUndecided;
  document["warnings"] = array_of(difference.warnings, [](const analyze::Remark& warning) {
    return Json{{"id", warning.id}, {"text", warning.text}};
  });
  document["kernels"] = array_of(difference.kernels, [&](const KernelChange& kernel) {
    return with_change({{"name", kernel.name},
                        {"short_name", kernel.short_name},
                        {"before_count", kernel.count_before},
                        {"after_count", kernel.count_after}},
                       kernel.time, difference);
  });
  document["modules"] = array_of(difference.modules, [&](const analyze::ModuleChange& module) {
    return with_change({{"model", module.name.model}, {"path", module.name.path}, {"type", module.type}},
                       module.time, difference);
  });
  document["outside"] = array_of(difference.outside, [&](const analyze::OutsideChange& one) {
    return with_change({{"id", one.id}}, one.time, difference);
  });
  return text_of(document);
}

}  // namespace warplight::render
