// Matches and parses names. This is the only file that compiles <regex>.
#include "nn/lora_names.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <regex>

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::nn {
namespace lora {
namespace {

constexpr std::string_view kPrefix = "base_model.model.";
constexpr std::string_view kSuffixes[2][2] = {{".lora_B.weight", ".lora_A.weight"},
                                              {".lora_embedding_B", ".lora_embedding_A"}};
constexpr size_t kLongestPattern = 4096;  // compiling one recurses
constexpr int64_t kLargestRank = 1 << 16;

std::regex compile(const char* field, const std::string& pattern, const std::string& before = "",
                   const std::string& after = "") {
  if (pattern.size() > kLongestPattern)
    fail(kWhere, "an expression in ", field, " is over ", kLongestPattern, " bytes long");
  auto flags = std::regex::ECMAScript;
#if defined(__GLIBCXX__)
  flags |= std::regex_constants::__polynomial;  // backtracking could take for ever
#endif
  try {
    return std::regex(before + pattern + after, flags);
  } catch (const std::regex_error&) {
    fail(kWhere, field, ": ", quote(pattern), " is not a regular expression in the syntax that Python and C++ share");
  }
}

bool is_listed(const std::vector<std::string>& names, const std::string& path) {
  return std::any_of(names.begin(), names.end(),
                     [&](const std::string& name) { return path == name || path.ends_with('.' + name); });
}

bool is_all_linear(std::string pattern) {
  for (char& c : pattern) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return pattern == "all-linear";
}

template <class Value>
Value first_match(const std::vector<std::regex>& patterns, const std::vector<std::pair<std::string, Value>>& values,
                  const std::string& path, Value otherwise) {
  for (size_t i = 0; i < patterns.size(); ++i) {
    if (std::regex_match(path, patterns[i])) return values[i].second;
  }
  return otherwise;
}

void check_rank(int64_t rank) {
  if (rank < 1 || rank > kLargestRank) fail(kWhere, "a rank must be from 1 to ", kLargestRank, ", not ", rank);
}

void check_alpha(double alpha) {
  if (!std::isfinite(alpha)) fail(kWhere, "alpha must be finite, not ", alpha);
}

}  // namespace

struct Rules::Patterns {
  std::regex target;
  std::regex excluded;
  std::vector<std::regex> layers;  // each for what comes before the number
  std::vector<std::regex> ranks;
  std::vector<std::regex> alphas;
};

Rules::Rules(const LoraConfig& config) : config_(config), patterns_(std::make_unique<Patterns>()) {
  check_rank(config.r);
  check_alpha(config.lora_alpha);
  check_probability(kWhere, "lora_dropout", config.lora_dropout);
  if (config.target_modules.empty() == config.target_pattern.empty())
    fail(kWhere, "set either target_modules or target_pattern");
  if (!config.target_pattern.empty() && !config.layers_to_transform.empty()) {
    fail(kWhere, "layers_to_transform needs a list of target_modules, not an expression");
  }
  patterns_->target = compile("target_modules", config.target_pattern);
  patterns_->excluded = compile("exclude_modules", config.exclude_pattern);
  for (const std::string& name : config.layers_pattern)
    patterns_->layers.push_back(compile("layers_pattern", name, "(?:.*\\.)?(?:", ")"));
  if (config.layers_pattern.empty()) patterns_->layers.push_back(compile("layers_pattern", ".*\\.[^.]*"));
  for (const auto& [pattern, rank] : config.rank_pattern) {
    check_rank(rank);
    patterns_->ranks.push_back(compile("rank_pattern", pattern, "(?:.*\\.)?(?:", ")"));
  }
  for (const auto& [pattern, alpha] : config.alpha_pattern) {
    check_alpha(alpha);
    patterns_->alphas.push_back(compile("alpha_pattern", pattern, "(?:.*\\.)?(?:", ")"));
  }
}

Rules::~Rules() = default;

// A module's layer is the first number among its parents that follows one of the patterns.
bool Rules::is_in_chosen_layer(const std::string& path) const {
  for (const std::regex& before : patterns_->layers) {
    for (size_t dot = path.find('.'); dot != std::string::npos; dot = path.find('.', dot + 1)) {
      const size_t end = path.find_first_not_of("0123456789", dot + 1);
      if (end == dot + 1 || end == std::string::npos || path[end] != '.' ||
          !std::regex_match(path.substr(0, dot), before))
        continue;
      const std::string number = path.substr(dot + 1, end - dot - 1);
      const std::vector<int64_t>& chosen = config_.layers_to_transform;
      return std::any_of(chosen.begin(), chosen.end(), [&](int64_t layer) { return concat(layer) == number; });
    }
  }
  return false;
}

bool Rules::targets(const std::string& path, bool is_linear) const {
  if (is_listed(config_.exclude_modules, path) || std::regex_match(path, patterns_->excluded)) return false;
  if (is_all_linear(config_.target_pattern)) return is_linear;
  if (!config_.target_pattern.empty()) return std::regex_match(path, patterns_->target);
  const std::vector<std::string>& names = config_.target_modules;
  if (std::find(names.begin(), names.end(), path) != names.end()) return true;
  return is_listed(names, path) && (config_.layers_to_transform.empty() || is_in_chosen_layer(path));
}

std::string Rules::describe_targets() const {
  std::string text = config_.target_pattern;
  for (const std::string& name : config_.target_modules) text += concat(text.empty() ? "" : ", ", name);
  return text;
}

int64_t Rules::rank(const std::string& path) const {
  return first_match(patterns_->ranks, config_.rank_pattern, path, config_.r);
}

double Rules::scale(const std::string& path) const {
  const auto r = static_cast<double>(rank(path));
  return first_match(patterns_->alphas, config_.alpha_pattern, path, config_.lora_alpha) /
         (config_.use_rslora ? std::sqrt(r) : r);
}

std::string tensor_name(const std::string& module, bool is_embedding, bool is_a) {
  return concat(kPrefix, module, kSuffixes[is_embedding ? 1 : 0][is_a ? 1 : 0]);
}

}  // namespace lora

AdapterTensorName parse_adapter_name(const std::string& name) {
  std::string_view rest = name;
  if (rest.starts_with(lora::kPrefix)) rest.remove_prefix(lora::kPrefix.size());
  for (const auto& pair : lora::kSuffixes) {
    for (const int is_a : {0, 1}) {
      if (rest.size() <= pair[is_a].size() || !rest.ends_with(pair[is_a])) continue;
      return {std::string(rest.substr(0, rest.size() - pair[is_a].size())), is_a == 1};
    }
  }
  fail(lora::kWhere, quote(name), " is not the name of an adapter's A or B matrix");
}

}  // namespace wick::nn
