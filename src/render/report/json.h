#pragma once

#include <string>

#include "analyze/summary.h"

namespace warplight::render {

// The document of docs/report-json.md.
std::string to_json(const analyze::Summary& summary);
// A list of texts: what is missing from the trace, or doubtful in it.
std::string warnings_json(const analyze::Summary& summary);

}  // namespace warplight::render
