// Programs that work until their input ends, for `warplight serve`. Each checks its own results.

#include <poll.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "stalls.h"
#include "timed_work.h"

__global__ void count_up(unsigned long long* counter) { ++*counter; }
__global__ void graph_node(unsigned long long* counter) { ++*counter; }
__global__ void deep_queue() { wait_for(60'000'000); }

namespace {

bool goes_on(int wait_ms = 0) {
  pollfd input{0, POLLIN, 0};
  // A stall's signal interrupts it.
  return poll(&input, 1, wait_ms) <= 0;
}

void announce() {
  std::puts("ready");
  std::fflush(stdout);
}

class Worker {
 public:
  explicit Worker(bool uses_graph = true) {
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    check(cudaMalloc(&counter_, sizeof *counter_));
    check(cudaMemsetAsync(counter_, 0, sizeof *counter_, stream_));
    if (uses_graph) capture([] {});
    step();
  }

  template <typename Meanwhile>
  void capture(Meanwhile meanwhile) {
    cudaGraph_t captured;
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
    for (int i = 0; i < 8; ++i) graph_node<<<1, 1, 0, stream_>>>(counter_);
    meanwhile();
    graph_node<<<1, 1, 0, stream_>>>(counter_);
    check(cudaStreamEndCapture(stream_, &captured));
    check(cudaGraphInstantiate(&graph_, captured, 0));
  }

  void step(Stalls* stalls = nullptr) {
    if (stalls != nullptr) stalls->aim();
    count_up<<<1, 1, 0, stream_>>>(counter_);
    if (stalls != nullptr) stalls->aim();
    if (graph_ != nullptr) check(cudaGraphLaunch(graph_, stream_));
    unsigned long long seen = 0;
    if (stalls != nullptr) stalls->aim();
    check(cudaMemcpyAsync(&seen, counter_, sizeof seen, cudaMemcpyDeviceToHost, stream_));
    check(cudaStreamSynchronize(stream_));
    if (seen != (expected_ += graph_ != nullptr ? 10 : 1)) check(cudaErrorAssert);
  }

  void work() {
    while (goes_on(1)) step();
  }

  void work_with_stalls() {
    Stalls stalls;
    while (goes_on()) step(&stalls);
    if (Stalls::count() == 0) check(cudaErrorAssert);
  }

  // The copy to pageable memory blocks behind the kernel, as `loss.item()` does.
  void work_blocked() {
    while (goes_on()) {
      deep_queue<<<1, 1, 0, stream_>>>();
      step();
    }
  }

 private:
  cudaStream_t stream_{};
  cudaGraphExec_t graph_{};
  unsigned long long* counter_ = nullptr;
  unsigned long long expected_ = 0;
};

template <bool kUsesGraphs, int kThreads = 4, void (Worker::*kWork)() = &Worker::work>
void busy() {
  std::vector<Worker> workers;
  for (int i = 0; i < kThreads; ++i) workers.emplace_back(kUsesGraphs);
  std::vector<std::thread> threads;
  for (Worker& worker : workers) threads.emplace_back([&worker] { (worker.*kWork)(); });
  announce();
  for (std::thread& thread : threads) thread.join();
}

// As PyTorch's main thread and autograd's do.
void stalled_in_turns() {
  std::mutex mutex;
  std::condition_variable changed;
  int turn = 0;
  const auto work = [&](int own, Worker& worker) {
    Stalls stalls;
    std::unique_lock lock(mutex);
    while (goes_on()) {
      if (!changed.wait_for(lock, std::chrono::seconds(1), [&] { return turn == own; })) continue;
      for (int i = 0; i < 20; ++i) worker.step(&stalls);
      turn = 1 - own;
      changed.notify_one();
    }
  };
  Worker first(false);
  Worker second(false);
  std::thread other([&] { work(1, second); });
  announce();
  work(0, first);
  other.join();
}

void blocked_in_copies() {
  Worker slow;
  Worker quick;
  std::thread thread([&slow] { slow.work_blocked(); });
  announce();
  quick.work();
  thread.join();
}

void with_persistent_kernel() {
  Worker worker;
  beside_persistent_kernel([&] {
    announce();
    worker.work();
  });
}

void in_stream_capture() {
  Worker worker;
  worker.capture([] {
    announce();
    goes_on(-1);
  });
  worker.step();
}

void idle() {
  Worker worker;
  announce();
  goes_on(-1);
  worker.step();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenarios{
      {"busy", busy<true>},
      {"busy-without-graphs", busy<false>},
      {"stalled", busy<true, 3, &Worker::work_with_stalls>},
      {"stalled-alone", busy<false, 1, &Worker::work_with_stalls>},
      {"stalled-in-turns", stalled_in_turns},
      {"blocked", blocked_in_copies},
      {"persistent", with_persistent_kernel},
      {"capturing", in_stream_capture},
      {"idle", idle}};
  if (argc != 2) return 2;
  scenarios.at(argv[1])();
}
