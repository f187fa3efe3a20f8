#include "host/gpus.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"

namespace warplight::host {

std::optional<GpuArchitecture> architecture_of(std::uint32_t pci_device_id) {
  struct Block {
    std::uint32_t first;
    std::uint32_t last;
    GpuArchitecture architecture;
  };
  // NVIDIA gives each chip a block of PCI ids. A GPU outside these is judged by trying CUPTI on it.
  static constexpr auto kBlocks = std::to_array<Block>({
      {0x0fc0, 0x12ff, {"Kepler", 30, 0}},
      {0x1340, 0x143f, {"Maxwell", 50, 0}},
      {0x15f0, 0x15ff, {"Pascal", 60, 0}},
      {0x1600, 0x17ff, {"Maxwell", 50, 0}},
      {0x1b00, 0x1d7f, {"Pascal", 60, 0}},
      {0x1d80, 0x1dff, {"Volta", 70, 0}},
      {0x1e00, 0x1fff, {"Turing", 75, 10000}},
      {0x2080, 0x20ff, {"Ampere", 80, 11000}},
      {0x2180, 0x21ff, {"Turing", 75, 10000}},
      {0x2200, 0x22ff, {"Ampere", 86, 11010}},
      {0x2300, 0x237f, {"Hopper", 90, 11080}},
      {0x2400, 0x25ff, {"Ampere", 86, 11010}},
      {0x2680, 0x28ff, {"Ada", 89, 11080}},
      {0x2900, 0x2fff, {"Blackwell", 100, 12080}},
  });
  for (const Block& block : kBlocks) {
    if (pci_device_id >= block.first && pci_device_id <= block.last) return block.architecture;
  }
  return std::nullopt;
}

std::string uuid_text(std::span<const char> bytes) {
  std::string text = "GPU";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(bytes[i]));
  }
  return text;
}

std::optional<std::uint32_t> pci_number(const fs::path& file) {
  const std::string text = read_small_file(file).value_or("");
  return text.starts_with("0x") ? parse_integer<std::uint32_t>(trim(text).substr(2), 16) : std::nullopt;
}

std::vector<GpuArchitecture> gpu_architectures(const fs::path& root) {
  std::vector<GpuArchitecture> found;
  for (const fs::path& gpu : list_folder(root / "proc/driver/nvidia/gpus")) {
    const auto architecture =
        architecture_of(pci_number(root / "sys/bus/pci/devices" / gpu.filename() / "device").value_or(0));
    if (architecture) found.push_back(*architecture);
  }
  return found;
}

bool has_only_one_gpu() {
  return list_folder("/proc/driver/nvidia/gpus").size() == 1 &&
         find_matching("/dev", "nvidia[0-9]*").size() == 1;
}

}  // namespace warplight::host
