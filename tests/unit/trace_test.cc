#include <xxhash.h>

#include <cstring>
#include <random>

#include "trace/codec/encoder.h"
#include "trace/codec/wire.h"
#include "trace/folder_limit.h"
#include "trace/format.h"
#include "trace/name_patterns.h"
#include "trace/output_file.h"
#include "trace/reader.h"
#include "unit/support.h"

namespace warplight::trace {
namespace {

using testing::ElementsAre;

// An operation with its ids looked up, which is how two sides of a round trip compare.
using NamedOp = std::tuple<Nanos, Nanos, std::uint64_t, std::uint64_t, std::string, std::uint32_t>;

struct Gathered final : Consumer {
  void on_events(const Process& process, const Events& events) override {
    for (const GpuOp& op : events.ops) {
      const OpShape& shape = process.shapes.at(op.shape);
      ops.emplace_back(op.start, op.end, op.correlation, op.bytes, process.strings.at(shape.name),
                       shape.stream);
    }
    calls.insert(calls.end(), events.calls.begin(), events.calls.end());
    annotations.insert(annotations.end(), events.annotations.begin(), events.annotations.end());
  }
  void on_process_end(const Process& process, std::optional<Nanos> /*began*/) override {
    processes.push_back(process);
  }

  std::vector<NamedOp> ops;
  std::vector<HostCall> calls;
  std::vector<Annotation> annotations;
  std::vector<Process> processes;
};

TEST(NameFolder, FoldsOnlyWhatVeryManyHaveInCommon) {
  NameFolder folder;
  for (std::size_t i = 0; i < NameFolder::kMostAlike; ++i)
    ASSERT_NE(folder.fold("request " + std::to_string(i)), "request *");
  EXPECT_EQ(folder.fold("request 7"), "request *");
  EXPECT_EQ(folder.fold("layer 7"), "layer 7");
  EXPECT_EQ(pattern_of("cmpl-9f2c-abcd-77 to abcd-12 in layers.3.mlp"), "cmpl-* to * in layers.*.mlp");
}

class TraceFile : public testing::Test {
 protected:
  void SetUp() override { encoder.set_identity({.host = "host", .pid = 1}); }

  void add_op(const std::string& name, Nanos start, Nanos end) {
    const auto stream = static_cast<std::uint32_t>(random() % 3);
    const GpuOp op{start, end, random(), random(),
                   encoder.intern(OpShape{.name = encoder.intern(name), .stream = stream})};
    encoder.add(op);
    written.emplace_back(op.start, op.end, op.correlation, op.bytes, name, stream);
  }

  // Returns where each chunk ends.
  std::vector<std::size_t> write_chunks(int chunks, int ops_each) {
    std::vector<std::size_t> ends;
    for (int chunk = 0; chunk < chunks; ++chunk) {
      for (int i = 0; i < ops_each; ++i) {
        const auto start = static_cast<Nanos>(random() % kSecond);
        add_op("kernel" + std::to_string(i % 2), start, start + i);
      }
      if (chunk + 1 == chunks) encoder.set_ending({});
      bytes += encoder.take_chunk();
      ends.push_back(bytes.size());
    }
    return ends;
  }

  Gathered read(std::string_view contents) const {
    Gathered gathered;
    read_groups({{"trace", {{scratch.write("process.wlt", contents)}}}}, gathered);
    return gathered;
  }

  ScratchFolder scratch;
  std::mt19937_64 random{1};
  Encoder encoder;
  std::string bytes = file_header();
  std::vector<NamedOp> written;
};

TEST_F(TraceFile, KeepsEveryField) {
  const Identity identity{Role::kLauncher, "host",  12,      11, 0, {"a", "-b"},
                          {{"RANK", "0"}}, "1.2.3", "clock", 0,  0};
  const Backend backend{"cupti", "/lib", "13.0", "why", {"one", "two"}, 13000};
  const Device device{3, "name", "uuid", {{"multiprocessors", 132}}};
  const Note note{Severity::kFailure, "id", "text"};
  const Ending ending{EndReason::kWindowOver, 99, 0, std::nullopt};
  const OpShape shape{OpKind::kCopy,
                      encoder.intern("name"),
                      1,
                      2,
                      3,
                      4,
                      {5, 6, 7},
                      {8, 9, 10},
                      11,
                      12,
                      13,
                      CopyDirection::kPeerToPeer,
                      MemoryKind::kPinned,
                      MemoryKind::kManaged,
                      14,
                      15};
  const HostCall call{5, 9, UINT64_MAX, encoder.intern("call"), 77, 710, CallKind::kLaunch, true};
  const Annotation annotation{
      8, 4, encoder.intern("range"), encoder.intern("domain"), 78, AnnotationKind::kStart};
  encoder.set_identity(identity);
  encoder.set_backend(backend);
  encoder.add_device(device);
  encoder.add_note(note);
  encoder.name_thread(77, "main");
  encoder.add_loss(loss::kUntimed, 2);
  encoder.add(GpuOp{1, 2, 3, 4, encoder.intern(shape)});
  encoder.add(call);
  encoder.add(annotation);
  bytes += encoder.take_chunk();
  encoder.add_loss(loss::kUntimed, 3);
  encoder.set_ending(ending);
  const Gathered back = read(bytes + encoder.take_chunk());

  const Process& process = back.processes.at(0);
  EXPECT_EQ(process.identity, identity);
  EXPECT_EQ(process.backend, backend);
  EXPECT_EQ(process.devices.at(3), device);
  EXPECT_THAT(process.notes, ElementsAre(note));
  EXPECT_EQ(process.ending, ending);
  EXPECT_EQ(process.thread_names.at(77), "main");
  EXPECT_EQ(process.losses, (Losses{{"untimed", 5}}));
  EXPECT_THAT(process.strings, ElementsAre("", "name", "call", "range", "domain"));
  EXPECT_THAT(process.shapes, ElementsAre(shape));
  EXPECT_THAT(back.ops, ElementsAre(NamedOp{1, 2, 3, 4, "name", 3}));
  EXPECT_THAT(back.calls, ElementsAre(call));
  EXPECT_THAT(back.annotations, ElementsAre(annotation));
  EXPECT_TRUE(process.whole());
}

TEST_F(TraceFile, KeepsNamesRightWhenTheEncoderForgetsThem) {
  for (int i = 0; i < 60'000; ++i) {
    add_op(i % 2 == 0 ? "usual" : "step " + std::to_string(i), i, i + 1);
    if (i % 5000 == 4999) bytes += encoder.take_chunk();
  }
  EXPECT_EQ(read(bytes).ops, written);
}

TEST_F(TraceFile, CutAtAnyByteGivesTheChunksBeforeIt) {
  const std::vector<std::size_t> ends = write_chunks(4, 5);
  for (std::size_t size = sizeof(FileHeader); size < bytes.size(); ++size) {
    const Gathered back = read(bytes.substr(0, size));
    const auto chunks = std::upper_bound(ends.begin(), ends.end(), size) - ends.begin();
    ASSERT_EQ(back.ops, std::vector(written.begin(), written.begin() + 5 * chunks)) << size;
    ASSERT_FALSE(back.processes.at(0).whole()) << size;
  }
}

TEST_F(TraceFile, DamageAtAnyByteCostsItsChunkAndIsNoticed) {
  const std::vector<std::size_t> ends = write_chunks(4, 20);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << (at % 8)));
    const Gathered back = read(damaged);
    std::vector<NamedOp> expected = written;
    const auto chunk = std::upper_bound(ends.begin(), ends.end(), at) - ends.begin();
    if (at >= sizeof(FileHeader))
      expected.erase(expected.begin() + 20 * chunk, expected.begin() + 20 * (chunk + 1));
    const Process& process = back.processes.at(0);
    ASSERT_EQ(back.ops, expected) << at;
    ASSERT_TRUE(process.identity && !process.whole()) << at;
    ASSERT_EQ(process.losses, (at >= sizeof(FileHeader) && chunk < 3 ? Losses{{"damaged", 20}} : Losses{}))
        << at;
  }
}

TEST_F(TraceFile, AFileJoinedToItselfCountsNothingTwice) {
  write_chunks(2, 5);
  const Gathered back = read(bytes + bytes);
  EXPECT_EQ(back.ops, written);
  EXPECT_FALSE(back.processes.at(0).whole());
}

TEST_F(TraceFile, NonsenseWithARightChecksumIsSurvived) {
  write_chunks(1, 30);
  std::string payload(ChunkScanner({scratch.write("intact.wlt", bytes)}).next().value());
  ChunkPacker packer;
  int rejected = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string mutated = payload;
    for (int i = 0; i < 3; ++i) mutated[random() % mutated.size()] = static_cast<char>(random());
    const Gathered back = read(file_header() + packer.pack(mutated));
    rejected += back.processes.at(0).damaged_bytes > 0 ? 1 : 0;
    for (const NamedOp& op : back.ops) ASSERT_LE(std::get<0>(op), std::get<1>(op));
  }
  EXPECT_GT(rejected, 0);
}

TEST_F(TraceFile, FieldsFromALaterReleaseAreSkipped) {
  write_chunks(1, 5);
  std::string payload(ChunkScanner({scratch.write("intact.wlt", bytes)}).next().value());
  wire::Writer(payload).add_string(200, "news");
  const Gathered back = read(file_header() + ChunkPacker().pack(payload));
  EXPECT_EQ(back.ops, written);
  EXPECT_TRUE(back.processes.at(0).whole());
}

TEST_F(TraceFile, ANewerFormatIsRefused) {
  FileHeader header{kMagic, kVersion + 1, 0};
  header.check = XXH32(&header, offsetof(FileHeader, check), 0);
  std::memcpy(bytes.data(), &header, sizeof header);
  EXPECT_THAT([&] { read(bytes); },
              fails_with("is in trace format 3, and this warplight reads formats up to 2"));
}

TEST_F(TraceFile, OnlyTheLastListOfWorkInFlightCounts) {
  const auto list = [&](std::uint64_t correlation) {
    const ShapeId shape = encoder.intern(OpShape{.name = encoder.intern("k")});
    encoder.set_in_flight({{0, 0, correlation, 0, shape}, {5, 6, correlation + 1, 0, shape}});
    bytes += encoder.take_chunk();
  };
  list(10);
  list(20);
  const Gathered back = read(bytes);
  EXPECT_THAT(back.processes.at(0).unfinished, ElementsAre(GpuOp{0, 0, 20, 0, 0}));
  EXPECT_THAT(back.ops, ElementsAre(NamedOp{5, 6, 21, 0, "k", 0}));
}

TEST_F(TraceFile, DroppedEventsAreCountedAndLaterOnesKeepTheirNames) {
  add_op("k", 1, 2);
  encoder.drop_events(loss::kDiskStalled);
  add_op("k", 3, 4);
  const Gathered back = read(bytes + encoder.take_chunk());
  EXPECT_THAT(back.ops, ElementsAre(written[1]));
  EXPECT_EQ(back.processes.at(0).losses, (Losses{{"disk_stalled", 1}}));
}

TEST_F(TraceFile, ProcessesOfOneMachineStayAlignedAcrossAStepOfTheWallClock) {
  const auto write_process = [&](const std::string& clock, Nanos began, Nanos wall) {
    Encoder own;
    own.set_identity({.clock_id = clock, .monotonic_anchor = began, .wall_anchor = wall});
    own.add(GpuOp{began + 1, began + 2, 0, 0, own.intern(OpShape{})});
    scratch.write(random_hex(8) + ".wlt", file_header() + own.take_chunk());
  };
  write_process("here", 100, 5100);
  write_process("here", 200, 9200);
  write_process("there", 10, 5300);
  Gathered back;
  InputGroup group{scratch.path()};
  for (const fs::path& file : trace_files_in(scratch.path())) group.files.push_back({file});
  read_groups({group}, back);
  std::vector<Nanos> starts;
  starts.reserve(back.ops.size());
  for (const NamedOp& op : back.ops) starts.push_back(std::get<0>(op));
  EXPECT_THAT(starts, ElementsAre(5101, 5201, 5301));
}

TEST(Series, KeepsItsMeanAndPeakInBoundedMemory) {
  Series series;
  for (int i = 0; i < 1'000'000; ++i) series.add(i, i == 777 ? 90.F : static_cast<float>(i % 2 * 10));
  EXPECT_LT(series.points().size(), 50'000);
  EXPECT_EQ(series.points().back().time, 999'999);
  EXPECT_EQ(std::ranges::max(series.points(), {}, &Series::Point::peak).peak, 90);
  EXPECT_NEAR(series.points()[series.points().size() / 2].mean, 5, 0.01);
}

TEST(OutputFile, WritersShareOneSizeLimit) {
  const ScratchFolder folder;
  OutputFile first(folder.path(), {}, 50'000);
  OutputFile second(folder.path(), {}, 50'000);
  const auto fill = [&] {
    for (int i = 0; i < 1000; ++i) (i % 3 == 0 ? first : second).append(std::string(100, 'x'));
  };
  EXPECT_THAT(fill, fails_with("--max-size 50.0 kB"));
  EXPECT_THAT(fs::file_size(first.path()) + fs::file_size(second.path()),
              testing::AllOf(testing::Gt(48'000U), testing::Le(50'000U)));
}

TEST(FolderLimit, LeavesRoomForWhatAnotherWriterHasUnderWay) {
  const ScratchFolder folder;
  folder.write("1.wlt", std::string(80'000, 'x'));
  const auto take = [&](std::uint64_t bytes) {
    FolderLimit(folder.path(), 100'000).take(bytes, std::nullopt);
  };
  EXPECT_NO_THROW(take(15'000));
  folder.write("2.wlt", "");
  EXPECT_NO_THROW(take(9000));
  EXPECT_THAT([&] { take(15'000); }, fails_with("--max-size"));
}

}  // namespace
}  // namespace warplight::trace
