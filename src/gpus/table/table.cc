#include "gpus/table/table.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "gpus/table/name_words.h"
#include "table_text.h"

namespace warplight::gpus {
namespace {

struct Figure {
  std::string_view key;
  double* value;
  bool is_needed = true;
};

auto figures_of(Model& model) {
  auto& [fp64, fp32, tf32, half, eight_bit] = model.teraflops;
  return std::to_array<Figure>({{"capability", &model.capability},
                                {"multiprocessors", &model.multiprocessors},
                                {"mhz", &model.megahertz},
                                {"watts", &model.watts},
                                {"memory_gb", &model.gigabytes},
                                {"usable_gib", &model.usable_gibibytes, false},
                                {"gb_s", &model.gigabytes_a_second},
                                {"l2_mb", &model.cache_megabytes},
                                {"pcie_gb_s", &model.link_gigabytes_a_second},
                                {"fp64", &fp64},
                                {"fp32", &fp32},
                                {"tf32", &tf32, false},
                                {"fp16", &half, false},
                                {"eight_bit", &eight_bit, false}});
}

std::string listed(const auto& items, const auto& text_of) {
  std::string text;
  for (const auto& item : items) text += fmt::format("{}{}", text.empty() ? "" : ", ", text_of(item));
  return text;
}

void set_figure(Model& model, std::string_view key, const toml::node& node) {
  // Any figure in another unit, such as bytes for gigabytes, is outside these.
  constexpr double kLeast = 0.01;
  constexpr double kMost = 1e6;
  const auto figures = figures_of(model);
  const auto* const figure = std::ranges::find(figures, key, &Figure::key);
  if (figure == figures.end())
    throw Error(fmt::format("'{}' is no figure; there are {}", key,
                            listed(figures, [](const Figure& one) { return one.key; })));
  const double value = node.is_number() ? node.value_or(-1.0) : -1;
  const bool is_sound = (value >= kLeast && value <= kMost) || (value == 0 && !figure->is_needed);
  if (!is_sound)
    throw Error(
        fmt::format("{} needs a number from {} to {:.0f}, without quotes or a unit", key, kLeast, kMost));
  *figure->value = value;
}

std::vector<Spelling> spellings_of(const Model& model) {
  std::vector<Spelling> all;
  const auto add = [&](std::string_view name) {
    const NameWords words = words_of_name(name);
    all.push_back({words, words});
    all.back().with_memory.insert(fmt::format("{:g}gb", model.gigabytes));
  };
  add(model.name);
  std::ranges::for_each(model.other_names, add);
  return all;
}

Model read_model(std::string_view name, const toml::table& entry, const Table& known) {
  Model model = entry.contains("like") ? known.choose(entry["like"].value_or(std::string())) : Model();
  model.name = name;
  model.other_names.clear();
  if (entry.contains("memory_gb")) model.usable_gibibytes = 0;
  for (const auto& [key, node] : entry) {
    if (key == "also") {
      if (!node.is_array() || !node.is_homogeneous(toml::node_type::string))
        throw Error(R"(also needs a list of names, such as ["NVIDIA X1"])");
      for (const toml::node& other : *node.as_array())
        model.other_names.push_back(other.value_or(std::string()));
    } else if (const toml::table* const of_one_source = node.as_table()) {
      for (const auto& [inner_key, figure] : *of_one_source) set_figure(model, inner_key.str(), figure);
    } else if (key != "like") {
      set_figure(model, key.str(), node);
    }
  }
  for (const Figure& figure : figures_of(model)) {
    if (figure.is_needed && *figure.value == 0)
      throw Error(fmt::format(R"(it lacks {}; add that, or take the rest from a known GPU: like = "H100")",
                              figure.key));
  }
  model.spellings = spellings_of(model);
  return model;
}

enum class Match : std::uint8_t { kNone, kSomeWords, kAllWords, kButForMemory, kExact };

Match match_of(const Model& model, const NameWords& wanted) {
  Match best = Match::kNone;
  for (const Spelling& spelling : model.spellings) {
    if (spelling.words == wanted) best = Match::kExact;
    const NameWords& own = spelling.with_memory;
    if (own == wanted) best = std::max(best, Match::kButForMemory);
    if (std::ranges::includes(own, wanted)) best = std::max(best, Match::kAllWords);
    if (std::ranges::any_of(
            wanted, [&](const std::string& word) { return !word.ends_with("gb") && own.contains(word); }))
      best = std::max(best, Match::kSomeWords);
  }
  return best;
}

std::pair<Match, std::vector<const Model*>> best_matches(const std::vector<Model>& models,
                                                         std::string_view name) {
  const NameWords wanted = words_of_name(name);
  std::pair<Match, std::vector<const Model*>> best;
  for (const Model& model : models) {
    const Match match = wanted.empty() ? Match::kNone : match_of(model, wanted);
    if (match > best.first) best = {match, {}};
    if (match == best.first) best.second.push_back(&model);
  }
  return best;
}

}  // namespace

const Table& Table::built_in() {
  static const Table table = Table().with(kGpusToml, "gpus.toml");
  return table;
}

Table Table::with(std::string_view toml, std::string_view file_name) const {
  toml::table file;
  try {
    file = toml::parse(toml);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}, line {}, is not TOML: {}", file_name, error.source().begin.line,
                            error.description()));
  }
  const std::string_view form = R"(each GPU needs a heading such as ["My GPU"], with its figures below)";
  if (file.empty()) throw Error(fmt::format("{} has no GPU; {}", file_name, form));
  Table result;
  for (const auto& [name, node] : file) {
    try {
      if (!node.is_table() || words_of_name(name.str()).empty()) throw Error(std::string(form));
      result.models_.push_back(read_model(name.str(), *node.as_table(), *this));
    } catch (const Error& error) {
      throw Error(fmt::format("{}, line {}, '{}': {}", file_name, node.source().begin.line, name.str(),
                              error.what()));
    }
  }
  result.models_.insert(result.models_.end(), models_.begin(), models_.end());
  return result;
}

const Model* Table::find(std::string_view name) const {
  const auto [match, models] = best_matches(models_, name);
  return match >= Match::kButForMemory ? models.front() : nullptr;
}

const Model& Table::choose(std::string_view typed) const {
  const auto [match, models] = best_matches(models_, typed);
  if (match >= Match::kButForMemory) return *models.front();
  const std::string names = listed(models, [](const Model* model) { return model->name; });
  if (match == Match::kAllWords)
    throw Error(fmt::format("'{}' does not say which GPU; write one of {}", typed, names));
  throw Error(fmt::format("'{}' is no known GPU; {} {}. Describe another in a file, and give it with --gpus",
                          typed, match == Match::kNone ? "these are known:" : "the nearest are", names));
}

}  // namespace warplight::gpus
