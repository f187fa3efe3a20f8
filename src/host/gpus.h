#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace warplight::host {

struct GpuArchitecture {
  std::string_view name;
  int compute_capability;  // the family's lowest, as 90 for 9.0
  int first_cuda;          // the first CUDA release that supports it, as 11080 for 11.8
};

std::optional<GpuArchitecture> architecture_of(std::uint32_t pci_device_id);

// A GPU's id as nvidia-smi prints it.
std::string uuid_text(std::span<const char> bytes);

// The number in a file such as /sys/bus/pci/devices/*/vendor.
std::optional<std::uint32_t> pci_number(const fs::path& file);

// The architectures of the machine's GPUs, from /proc and /sys under `root`. The driver cannot be asked: the
// agent chooses a CUPTI inside cuInit, where every device query fails. Empty where those files are hidden.
std::vector<GpuArchitecture> gpu_architectures(const fs::path& root = "/");

// Whether the driver's list and the device nodes agree that there is just one GPU. Either alone can fall
// short: a privileged container has nodes beyond its list, and root's CUDA makes the nodes that it misses.
bool has_only_one_gpu();

}  // namespace warplight::host
