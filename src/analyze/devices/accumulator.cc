#include <fmt/format.h>

#include <future>
#include <map>
#include <tuple>

#include "analyze/accumulator.h"
#include "analyze/devices/metrics.h"
#include "analyze/kernels/classes.h"
#include "timeline/interval_set.h"

namespace warplight::analyze {
namespace {

using Sets = std::vector<timeline::IntervalSet*>;

// Processes number GPUs differently, so one is known by its UUID where that is recorded. Without it, each
// rank of an import may call its own GPU 0, and an import that names no host may be from any.
std::string key_of(const trace::Process& process, const trace::Device& device) {
  if (!device.uuid.empty()) return device.uuid;
  const trace::Identity identity = process.identity.value_or(trace::Identity{});
  if (!process.is_imported()) return fmt::format("{} {}", identity.host, device.ordinal);
  if (identity.rank) return fmt::format("{} rank {} {}", identity.host, *identity.rank, device.ordinal);
  const std::string& place = identity.host.empty() ? identity.member : identity.host;
  return fmt::format("{} {}", place.empty() ? process.file : place, device.ordinal);
}

trace::Device device_of(const trace::Process& process, std::uint32_t ordinal) {
  const auto described = process.devices.find(ordinal);
  return described != process.devices.end() ? described->second : trace::Device{.ordinal = ordinal};
}

Nanos cover(const Sets& sets) {
  Nanos total = 0;
  timeline::for_each_covered(sets, [&](timeline::Interval piece) { total += piece.end - piece.start; });
  return total;
}

template <typename Lanes>
Sets sets_of(const Lanes& lanes, std::initializer_list<WorkClass> classes) {
  Sets sets;
  for (auto* const lane : lanes) {
    for (const WorkClass work_class : classes) {
      timeline::IntervalSet& set = lane->by_class.at(static_cast<std::size_t>(work_class));
      if (set.span()) sets.push_back(&set);
    }
  }
  return sets;
}

constexpr std::initializer_list<WorkClass> kAll{WorkClass::kCompute, WorkClass::kCopy,
                                                WorkClass::kCommunication};

// Nothing is known of the time between two files of another profiler.
template <typename Lanes>
Nanos time_between_cycles(const Lanes& lanes) {
  std::map<std::size_t, Sets> by_cycle;
  for (auto* const lane : lanes) {
    for (timeline::IntervalSet* const set : sets_of(std::array{lane}, kAll))
      by_cycle[lane->cycle].push_back(set);
  }
  timeline::IntervalSet cycles;
  for (const auto& [cycle, sets] : by_cycle) cycles.add(timeline::span_of(sets));
  const timeline::Interval span = timeline::span_of({&cycles});
  return span.end - span.start - cover({&cycles});
}

// Another process may use the GPU while one is held up.
template <typename Lanes>
Nanos time_paused(const Lanes& lanes, const Occupation& time) {
  Sets sets;
  for (auto* const lane : lanes) {
    if (lane->held_up.span()) sets.push_back(&lane->held_up);
  }
  if (sets.empty()) return 0;
  std::ranges::copy(sets_of(lanes, kAll), std::back_inserter(sets));
  const Nanos before_first_work = time.start - timeline::span_of(sets).start;
  return cover(sets) - time.busy - before_first_work;
}

template <typename Lanes>
void set_span(const Lanes& lanes, Occupation& result) {
  const timeline::Interval span = timeline::span_of(sets_of(lanes, kAll));
  result.start = span.start;
  result.span = span.end - span.start - time_between_cycles(lanes);
  result.paused = time_paused(lanes, result);
}

// What `result` holds already must not overlap the lanes.
template <typename Lanes>
void add_occupation(const Lanes& lanes, Occupation& result) {
  std::array<Nanos, kWorkClasses> by_class{};
  for (const WorkClass work_class : kAll) {
    const auto index = static_cast<std::size_t>(work_class);
    result.by_class.at(index) += by_class.at(index) = cover(sets_of(lanes, {work_class}));
  }
  const auto [compute, copy, communication] = by_class;
  const auto cover_of = [&](std::initializer_list<WorkClass> classes) {
    return cover(sets_of(lanes, classes));
  };
  result.busy += copy == 0 && communication == 0 ? compute : cover_of(kAll);
  if (communication > 0)
    result.exposed_communication += cover_of({WorkClass::kCompute, WorkClass::kCommunication}) - compute;
  for (auto* const lane : lanes) result.kernels += lane->kernels;
}

template <typename Lanes>
Occupation occupation_of(const Lanes& lanes) {
  Occupation result;
  add_occupation(lanes, result);
  set_span(lanes, result);
  return result;
}

// How long each GPU and stream was busy, and with what, counting overlap once.
class GpuTime final : public Accumulator {
 public:
  void add(const timeline::Batch& batch, StepFinder& steps) override;
  void begin_steady_state() override {
    is_steady_ = true;
    for (auto& [place, lane] : lanes_) lane.is_start_up = true;
    routes_.clear();
  }
  void end_process(const ProcessEnd& end, Summary& summary) override;
  void conclude(Summary& summary, const Narrowing* narrowing) override;

 private:
  struct Lane {
    std::array<timeline::IntervalSet, kWorkClasses> by_class;
    timeline::IntervalSet held_up;  // by the agent
    std::uint64_t kernels = 0;
    bool is_start_up = false;
    std::size_t cycle = 0;
  };

  struct Route {
    Lane* lane = nullptr;
    WorkClass work_class = WorkClass::kCompute;
    bool is_kernel = false;
  };

  struct Gpu {
    DeviceSummary summary;
    std::multimap<std::pair<std::size_t, std::uint32_t>, Lane> lanes;  // by process and stream
  };

  const Route& route_of(const timeline::Slice& slice, const timeline::Work& work);
  static void measure(Gpu& gpu);

  // The current process's, by GPU, stream and whether the steady state had begun.
  std::map<std::tuple<std::uint32_t, std::uint32_t, bool>, Lane> lanes_;
  bool is_steady_ = false;
  std::vector<Route> routes_;                  // by shape
  std::map<std::string, std::size_t> cycles_;  // by file
  std::map<std::string, Gpu> gpus_;
  SampledGpus sampled_;
};

const GpuTime::Route& GpuTime::route_of(const timeline::Slice& slice, const timeline::Work& work) {
  if (work.op.shape >= routes_.size()) routes_.resize(slice.process.shapes.size());
  Route& route = routes_[work.op.shape];
  if (route.lane != nullptr) return route;
  const trace::OpShape& shape = slice.process.shapes[work.op.shape];
  route = {&lanes_[{shape.device, shape.stream, is_steady_}], WorkClass::kCompute,
           shape.kind == trace::OpKind::kKernel};
  if (shape.kind == trace::OpKind::kCopy || shape.kind == trace::OpKind::kMemset)
    route.work_class = WorkClass::kCopy;
  if (route.is_kernel && family_of(slice, work) == Family::kCommunication)
    route.work_class = WorkClass::kCommunication;
  return route;
}

[[gnu::flatten]] void GpuTime::add(const timeline::Batch& batch, StepFinder& /*steps*/) {
  for (const timeline::Work& work : batch.work) {
    const Route& route = route_of(batch.slice, work);
    route.lane->by_class.at(static_cast<std::size_t>(route.work_class)).add({work.op.start, work.op.end});
    route.lane->kernels += route.is_kernel ? 1 : 0;
  }
  for (const timeline::Gap& gap : batch.gaps) {
    if (gap.is_ours) route_of(batch.slice, *gap.next).lane->held_up.add({gap.start(), gap.next->op.start});
  }
}

void GpuTime::end_process(const ProcessEnd& end, Summary& /*summary*/) {
  const trace::Process& process = end.process;
  if (process.role() == trace::Role::kSampler) sampled_.add(process);
  const trace::Identity identity = process.identity.value_or(trace::Identity{});
  for (auto& [place, lane] : lanes_) {
    const auto [ordinal, stream, is_steady] = place;
    const trace::Device device = device_of(process, ordinal);
    const auto [gpu, is_new] = gpus_.try_emplace(key_of(process, device));
    if (is_new) gpu->second.summary = {.host = identity.host, .device = device, .rank = identity.rank};
    for (timeline::IntervalSet& set : lane.by_class) set.pack();
    lane.held_up.pack();
    if (process.is_imported())
      lane.cycle = cycles_.try_emplace(process.file, cycles_.size() + 1).first->second;
    gpu->second.lanes.emplace(std::pair(end.index, stream), std::move(lane));
  }
  lanes_.clear();
  routes_.clear();
  is_steady_ = false;
}

void GpuTime::measure(Gpu& gpu) {
  constexpr std::uint64_t kFewestForThread = 10'000;
  std::uint64_t kernels = 0;
  std::vector<Lane*> all;
  std::vector<Lane*> start_up;
  std::vector<Lane*> steady;
  std::map<std::pair<std::size_t, std::uint32_t>, std::vector<Lane*>> by_stream;
  for (auto& [place, lane] : gpu.lanes) {
    all.push_back(&lane);
    kernels += lane.kernels;
    (lane.is_start_up ? start_up : steady).push_back(&lane);
    by_stream[place].push_back(&lane);
  }
  DeviceSummary& device = gpu.summary;
  // The threads only read: end_process() has packed every set.
  const std::launch policy =
      kernels < kFewestForThread ? std::launch::deferred : std::launch::deferred | std::launch::async;
  auto whole = std::async(policy, [&] {
    // Unless the two overlap, each piece of work need be gone through only once.
    const bool are_apart =
        timeline::span_of(sets_of(start_up, kAll)).end <= timeline::span_of(sets_of(steady, kAll)).start;
    device.steady = occupation_of(steady);
    device.time = are_apart ? device.steady : Occupation{};
    add_occupation(are_apart ? start_up : all, device.time);
    set_span(all, device.time);
  });
  for (const auto& [place, lanes] : by_stream) {
    device.streams.push_back({place.first, place.second, lanes == all ? Occupation{} : occupation_of(lanes)});
  }
  whole.get();
  if (by_stream.size() == 1) device.streams[0].time = device.time;
}

void GpuTime::conclude(Summary& summary, const Narrowing* /*narrowing*/) {
  std::vector<std::pair<std::string, Gpu*>> gpus;
  std::vector<Lane*> all_lanes;
  for (auto& [key, gpu] : gpus_) {
    gpus.emplace_back(key, &gpu);
    for (auto& [place, lane] : gpu.lanes) all_lanes.push_back(&lane);
  }
  std::stable_sort(gpus.begin(), gpus.end(), [](const auto& a, const auto& b) {
    const auto order = [](const Gpu& gpu) {
      return std::tie(gpu.summary.host, gpu.summary.device.ordinal, gpu.summary.rank);
    };
    return order(*a.second) < order(*b.second);
  });
  const timeline::Interval span = timeline::span_of(sets_of(all_lanes, kAll));
  summary.span = span.end - span.start;
  std::erase_if(all_lanes, [](const Lane* lane) { return lane->is_start_up; });
  const timeline::Interval steady = timeline::span_of(sets_of(all_lanes, kAll));
  summary.steady_span = steady.end - steady.start;
  summary.first_work = span.start;
  for (const auto& [key, gpu] : gpus) {
    measure(*gpu);
    summary.devices.push_back(gpu->summary);
    add_to(summary.busy, gpu->summary.time.busy);
    add_to(summary.steady_busy, gpu->summary.steady.busy);
  }
  sampled_.conclude(summary.devices);
}

}  // namespace

std::unique_ptr<Accumulator> DeviceSection::accumulator() { return std::make_unique<GpuTime>(); }

}  // namespace warplight::analyze
