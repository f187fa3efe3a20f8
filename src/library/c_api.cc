#include <warplight/warplight.h>

#include <span>

#include "analyze/summarizer.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/import.h"
#include "library/agent_access.h"
#include "render/report/csv.h"
#include "render/report/html.h"
#include "render/report/json.h"
#include "render/report/operations.h"
#include "render/report/terminal.h"
#include "timeline/sources.h"
#include "trace/excerpt.h"
#include "trace/output_file.h"

using namespace warplight;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(readability-identifier-naming)
struct warplight_recording {
  void* in_agent;
  Nanos start;
  std::optional<Nanos> counting_since;
};

struct warplight_trace {
  std::string title;
  std::optional<trace::Excerpt> recorded;
  timeline::Source source;
  analyze::Summary summary;
  std::string last_report;
};
// NOLINTEND(readability-identifier-naming)

namespace {

// Without a destructor, which would run in a library that may be unloaded by then.
struct LastFailure {
  std::array<char, 64> cause;
  std::array<char, 4096> text;
  int kind;
};

LastFailure& last_failure() noexcept {
  thread_local LastFailure failure{};
  return failure;
}

void fail(std::string_view cause, std::string_view text, int kind = WARPLIGHT_ERROR_OTHER) noexcept {
  LastFailure& failure = last_failure();
  failure.kind = kind;
  failure.cause[cause.copy(failure.cause.data(), failure.cause.size() - 1)] = 0;
  failure.text[text.copy(failure.text.data(), failure.text.size() - 1)] = 0;
}

// Null if `body` throws.
template <typename Body>
auto guarded(std::string_view cause, Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& error) {
    fail(cause, error.what());
    return {};
  }
}

void fail_as_agent_did(std::string_view cause, const std::string& text) {
  if (cause == agent::LibraryLink::kCuInitFailed) return fail("unknown", text, WARPLIGHT_ERROR_CUDA);
  if (cause == agent::LibraryLink::kNoDriver) return fail(cause, text, WARPLIGHT_ERROR_CUDA);
  if (!cause.starts_with("cupti-")) return fail(cause, text);
  fail(cause, text + ". That is: `warplight run --backend events -- CMD`, under which this call works too",
       WARPLIGHT_ERROR_CUPTI);
}

// `self` points to the string that is to hold the chunks, if any are expected.
void receive(void* self, const char* cause, const char* bytes, std::size_t size) noexcept {
  guarded("unknown", [&] {
    std::string text(bytes, size);
    if (cause == nullptr) {
      *static_cast<std::optional<std::string>*>(self) = std::move(text);
      return true;
    }
    fail_as_agent_did(cause, text);
    return false;
  });
}

warplight_trace* with_summary(std::unique_ptr<warplight_trace> trace) {
  trace->summary = analyze::summarize(trace->source);
  const std::optional<analyze::Remark>& why_empty = trace->summary.why_empty;
  if (!why_empty) return trace.release();
  const bool was_idle =
      trace->recorded && why_empty->id == "empty-profile" && trace->summary.warnings.empty();
  std::string text = was_idle ? "nothing was launched on a GPU while recording; see that the work and its "
                                "data are on one, and wait for a framework that launches later, as JAX does"
                              : "there is no GPU work: " + why_empty->text;
  for (const analyze::Remark& warning : trace->summary.warnings) text += "; " + warning.text;
  fail(why_empty->id, text);
  return nullptr;
}

std::string report_of(const warplight_trace& trace, std::string_view view) {
  if (view == "text") return render::to_terminal(trace.summary, {{}, trace.title});
  if (view == "json") return render::to_json(trace.summary);
  if (view == "csv") return render::to_csv(trace.summary);
  if (view == "html") return render::to_html(tracks::draw(trace.source), trace.title);
  if (view == "warnings") return render::warnings_json(trace.summary);
  if (view == "operations") return render::operations_json(trace.source, trace.summary);
  throw Error("there is no view '" + printable(view) +
              "'; use text, json, csv, html, warnings or operations");
}

template <typename T>
T& given(T* pointer, const std::string& what) {
  if (pointer == nullptr) throw Error(what + " is NULL; check the result of the call that was to give it");
  return *pointer;
}

}  // namespace

const char* warplight_version() { return WARPLIGHT_VERSION; }
const char* warplight_error() { return last_failure().text.data(); }
const char* warplight_error_cause() { return last_failure().cause.data(); }
int warplight_error_kind() { return last_failure().kind; }

warplight_recording* warplight_start() {
  return guarded("unknown", [] {
    auto recording = std::make_unique<warplight_recording>();
    *recording = {library::load_agent().begin(receive, nullptr), monotonic_now()};
    return recording->in_agent != nullptr ? recording.release() : nullptr;
  });
}

int warplight_count(warplight_recording* recording, const char* const* metrics, size_t count) {
  return guarded("bad-input",
                 [&] {
                   warplight_recording& own = given(recording, "the recording");
                   for (std::size_t i = 0; i < count; ++i)
                     given((&given(metrics, "the list of metrics"))[i], "a metric");
                   if (!own.counting_since) own.counting_since = monotonic_now();
                   return std::optional(
                       library::load_agent().count(own.in_agent, metrics, count, receive, nullptr));
                 })
      .value_or(-1);
}

warplight_trace* warplight_stop(warplight_recording* recording) {
  const std::unique_ptr<warplight_recording> owned(recording);
  return guarded("unknown", [&]() -> warplight_trace* {
    const Nanos end = given(recording, "the recording").counting_since.value_or(monotonic_now());
    std::optional<std::string> chunks;
    library::load_agent().end(recording->in_agent, receive, &chunks);
    if (!chunks) return nullptr;
    auto trace = std::make_unique<warplight_trace>(
        warplight_trace{"(in memory)", trace::cut_out(*chunks, recording->start, end)});
    trace->source = [file = trace::file_header() + trace->recorded->chunks](trace::Consumer& consumer) {
      trace::read_inputs({{"the recording", file}}, consumer);
    };
    return with_summary(std::move(trace));
  });
}

void warplight_cancel(warplight_recording* recording) {
  const std::unique_ptr<warplight_recording> owned(recording);
  if (const auto* const agent = library::listening_agent(); agent != nullptr && owned)
    agent->end(owned->in_agent, nullptr, nullptr);
}

void warplight_step() {
  if (const auto* const agent = library::listening_agent()) agent->switch_step(true);
}

void warplight_step_end() {
  if (const auto* const agent = library::listening_agent()) agent->switch_step(false);
}

void warplight_range_push(const char* name) {
  if (const auto* const agent = library::listening_agent()) agent->push_range(name);
}

void warplight_range_pop() {
  if (const auto* const agent = library::listening_agent()) agent->pop_range();
}

void warplight_mark(const char* name) {
  if (const auto* const agent = library::listening_agent()) agent->add_mark(name);
}

warplight_trace* warplight_load(const char* const* paths, size_t count) {
  return guarded("bad-input", [&] {
    if (count == 0) throw Error("no trace was given; give a file or a folder");
    std::vector<fs::path> all;
    std::vector<std::string> names;
    for (const char* const path : std::span(&given(paths, "the list of paths"), count)) {
      names.emplace_back(&given(path, "a path"));
      all.push_back(fs::current_path() / path);
    }
    const formats::TraceFiles files(all);
    auto trace = std::make_unique<warplight_trace>(warplight_trace{
        shell_join(names), std::nullopt, [files](trace::Consumer& consumer) { files.read(consumer); }});
    if (files.may_span_clocks()) trace->source = timeline::as_one_job(trace->source);
    return with_summary(std::move(trace));
  });
}

const char* warplight_trace_report(warplight_trace* trace, const char* view) {
  return guarded("bad-input", [&] {
    warplight_trace& own = given(trace, "the trace");
    return (own.last_report = report_of(own, &given(view, "the view"))).c_str();
  });
}

int warplight_trace_save(const warplight_trace* trace, const char* folder) {
  const bool saved = guarded("output-unwritable", [&] {
    const std::optional<trace::Excerpt>& recorded = given(trace, "the trace").recorded;
    if (!recorded)
      throw Error("the trace was loaded, and is in " + trace->title + " already; copy that, or export it");
    const fs::path path = &given(folder, "the folder");
    if (!list_folder(path).empty())
      throw Error(path.string() + " is not empty; a trace is a folder of its own, so give another name");
    fs::create_directories(path);
    trace::OutputFile(path, recorded->identity, std::nullopt).append(recorded->chunks);
    return true;
  });
  return saved ? 0 : -1;
}

void warplight_trace_free(warplight_trace* trace) { const std::unique_ptr<warplight_trace> owned(trace); }
