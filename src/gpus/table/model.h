// What one model of GPU can do at best.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>
#include "gpus/table/name_words.h"

namespace warplight::gpus {

enum class Precision : std::uint8_t { kFp64, kFp32, kTf32, kHalf, kEightBit };
inline constexpr std::size_t kPrecisions = 5;

// The words of one of a model's names, without the size of its memory and with it.
struct Spelling {
  NameWords words;
  NameWords with_memory;
};

struct Model {
  std::string name;
  std::vector<std::string> other_names;
  std::vector<Spelling> spellings;  // of all its names
  double capability = 0;            // as 8.6
  double multiprocessors = 0;
  double megahertz = 0;
  double watts = 0;
  double gigabytes = 0;         // as it is sold
  double usable_gibibytes = 0;  // 0 unless error correction takes a part
  double gigabytes_a_second = 0;
  double cache_megabytes = 0;
  double link_gigabytes_a_second = 0;           // to the host, each way
  std::array<double, kPrecisions> teraflops{};  // dense, and 0 for what it lacks

  double bytes_a_second() const { return gigabytes_a_second * 1e9; }
  // Summed over its multiprocessors.
  double cycles_a_nanosecond() const { return multiprocessors * megahertz / 1e3; }
  bool has(Precision precision) const { return teraflops.at(static_cast<std::size_t>(precision)) > 0; }
  // The next wider precision, if it lacks this one.
  Precision nearest(Precision precision) const;
  double flops_a_second(Precision precision) const;
  std::uint64_t usable_bytes() const;
};

std::string_view label(Precision precision);

}  // namespace warplight::gpus
