// Which CUDA calls did the host make, and how long did they take?
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analyze/tally.h"

namespace warplight::analyze {

class Accumulator;

struct CallSection {
  std::vector<std::pair<std::string, Tally>> calls;
  std::uint64_t failed_calls = 0;
  Tally prompt_launches;  // after warm-up, those that nothing held up; they show how fast the host ran

  static std::unique_ptr<Accumulator> accumulator();
};

}  // namespace warplight::analyze
