#include "render/report/json.h"

#include "render/report/views.h"

namespace warplight::render {

std::string to_json(const Summary& summary) {
  Json document{{"schema", 1}};
  // These keys keep the order in which they were released. Any others follow them.
  for (const char* const key :
       {"backend",       "complete", "lost_records", "losses",  "warnings", "why_empty",
        "start_unix_ns", "run",      "totals",       "devices", "kernels",  "unfinished",
        "copies",        "calls",    "ranges",       "ops",     "lines",    "open_ranges",
        "marks",         "idle",     "steps",        "ranks",   "findings", "processes"})
    document[key] = nullptr;
  for (const View& view : views_of(summary)) view.in_json(document, summary);
  return text_of(document);
}

std::string warnings_json(const Summary& summary) {
  Json texts = array_of(summary.warnings, [](const analyze::Remark& warning) { return warning.text; });
  for (const analyze::Advice& finding : summary.findings) {
    if (finding.id == trace::counter::kRefused) texts.push_back(finding.evidence + ". " + finding.advice);
  }
  return text_of(texts);
}

}  // namespace warplight::render
