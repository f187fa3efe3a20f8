#pragma once

#include "analyze/difference/difference.h"

namespace warplight::analyze {

// Of copies, and of each reason for which the GPU waited, in a step. Each has the noise of the whole step.
std::vector<OutsideChange> changes_outside_kernels(const Summary& before, const Summary& after,
                                                   const Change& overall);

}  // namespace warplight::analyze
