// Names the frames of a stack.
#pragma once

#include <string>
#include <string_view>

#include "trace/model.h"

namespace warplight::analyze {

inline constexpr std::string_view kNoPython = "(threads without Python frames, such as autograd's)";

// As against a library's.
bool is_users(const trace::Process& process, const trace::Frame& frame);
bool is_library(std::string_view file);

// The innermost frame of the user's own code, or else the innermost of Python. Null if the stack says nothing
// of Python.
const trace::Frame* users_frame(const trace::Process& process, trace::FrameId stack);

// "function (train.py:12)", or the layer or operator.
std::string name_of_frame(const trace::Process& process, const trace::Frame& frame);

// The name of the user's frame; empty if there is none.
std::string users_line(const trace::Process& process, trace::FrameId stack);

// A line of Python. Its file is empty if it is not known.
struct Line {
  std::string file;
  std::uint32_t number = 0;
  std::string function;

  // "train.py:12 in forward".
  std::string shown() const;
  auto operator<=>(const Line&) const = default;
};

// That of the user's frame.
Line line_of(const trace::Process& process, trace::FrameId stack);

inline bool is_of_collectives(std::string_view file) {
  return file.ends_with("/torch/distributed/distributed_c10d.py");
}

// A layer, as named_modules() of the model gives it. The model itself has an empty path.
struct ModuleName {
  std::string model;
  std::string path;

  // `text` is the name of its frame.
  static ModuleName parse(std::string_view text);
  // Its path, or the model's name.
  const std::string& shown() const { return path.empty() ? model : path; }
  auto operator<=>(const ModuleName&) const = default;
};

}  // namespace warplight::analyze
