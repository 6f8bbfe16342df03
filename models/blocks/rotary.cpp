// Rotary positions: their frequencies, as a config stretches them, and their angles for a pass.
#include "models/blocks/rotary.h"

#include <cmath>
#include <functional>
#include <numbers>

#include "wick/models/blocks.h"
#include "wick/modes.h"

namespace wick::models {
namespace {

constexpr const char* kShare = "partial_rotary_factor";
constexpr double kLongestContext = 1 << 24;  // later positions are not exact in float32
constexpr double kTurn = 2 * std::numbers::pi;

// Each way to stretch a context divides the frequencies by a factor, but for a share of each that is kept.
struct Stretch {
  double factor = 1;
  std::function<double(double pair, double frequency)> kept = [](double /*pair*/, double /*frequency*/) { return 0; };
  double gain = 1;
  double context = 0;
  std::vector<double> own_factors{};  // for each pair, in place of the one
};

// Llama 3 keeps the frequencies that turn often within the original context.
Stretch llama3(const Config& rope, double original) {
  const double low = rope.positive("low_freq_factor", 0);
  const double high = rope.positive("high_freq_factor", 0);
  rope.require(high > low, "high_freq_factor must be above low_freq_factor");
  return {rope.positive("factor", 0),
          [=](double /*pair*/, double frequency) { return (original * frequency / kTurn - low) / (high - low); }};
}

// So does YaRN, on a ramp over the pairs, and it sharpens the scores to make up for the greater number of keys.
Stretch yarn(const Config& rope, double original, double context, double features, double theta) {
  rope.require(theta > 1, "YaRN needs a rope_theta above 1");
  const auto pair_that_turns = [&](double times) {
    return features / 2 * std::log(original / (kTurn * times)) / std::log(theta);
  };
  const double fast = pair_that_turns(rope.positive("beta_fast", 32));
  const double slow = pair_that_turns(rope.positive("beta_slow", 1));
  const bool rounds = rope.flag("truncate", true);
  const double first = std::max(rounds ? std::floor(fast) : fast, 0.0);
  const double last = std::min(rounds ? std::ceil(slow) : slow, features - 1);
  const double ramp = last == first ? 0.001 : last - first;

  const double factor = rope.positive("factor", context / original);
  const auto gain_at = [&](double slope) { return 1 + 0.1 * slope * std::log(std::max(factor, 1.0)); };
  const double above = rope["mscale"].value_or(0).real(0, kLongestContext);
  const double below = rope["mscale_all_dim"].value_or(0).real(0, kLongestContext);
  return {factor, [=](double pair, double /*frequency*/) { return 1 - (pair - first) / ramp; },
          rope.positive("attention_factor", above > 0 && below > 0 ? gain_at(above) / gain_at(below) : gain_at(1)),
          std::min(factor * original, kLongestContext)};
}

// LongRoPE has a factor for each pair. wick lacks its change of factors as a sequence grows.
Stretch longrope(const Config& rope, const Json& type_field, int64_t features) {
  if (!rope.has("attention_factor") || !rope.has("long_factor") || rope["short_factor"] != rope["long_factor"])
    type_field.refuse("it has that only with an attention_factor, and a short_factor that equals the long_factor");
  const std::vector<double> factors = rope["long_factor"].reals();
  rope.require(std::ssize(factors) == features / 2 && std::ranges::min(factors) > 0, "long_factor must be ",
               features / 2, " positive numbers");
  return {.gain = rope.positive("attention_factor", 0), .own_factors = factors};
}

Json type_field_of(const Config& rope) {
  return rope[rope.has("type") && !rope.has("rope_type") ? "type" : "rope_type"];
}

Stretch stretch_of(const Config& rope, const std::string& type, int64_t features, int64_t context, double theta) {
  if (type == "default" || type == "dynamic") return {};  // which differs only beyond the context
  if (type == "linear") return {rope.positive("factor", 0)};
  const auto original = static_cast<double>(rope.size(kOriginalContext, context));
  if (type == "llama3") return llama3(rope, original);
  if (type == "yarn") return yarn(rope, original, static_cast<double>(context), static_cast<double>(features), theta);
  if (type == "longrope") return longrope(rope, type_field_of(rope), features);
  type_field_of(rope).refuse("it has default, dynamic, linear, llama3 and yarn");
}

}  // namespace

Config rope_parameters(const Config& config) {
  // Transformers 4 calls the object rope_scaling, and 5 rope_parameters. Of both, 5 reads the former.
  const Json object = config[config["rope_scaling"].is_set() ? "rope_scaling" : "rope_parameters"];
  Config rope(object.is_set() ? object : Json::parse("{}", config.json().where()));
  if (!config.has(kOriginalContext)) return rope;

  // The config's own original context counts before the object's.
  std::vector<std::pair<std::string, Json>> fields;
  for (const Json& field : rope.json().fields()) fields.emplace_back(field.name(), field);
  fields.emplace_back(kOriginalContext, config.size(kOriginalContext, 0));
  return Config(Json::parse(Json::object(fields).compact(), config.json().where()));
}

RopeSettings rope_settings(const Config& parameters, int64_t features, int64_t context, double default_theta) {
  parameters.require(features > 0 && features % 2 == 0, "rotary positions need an even head size, not ", features);
  const double theta = parameters.positive("rope_theta", default_theta);
  const std::string type(type_field_of(parameters).value_or("default").text());
  const Stretch stretch = stretch_of(parameters, type, features, context, theta);

  // They are rounded to float32 where Transformers rounds them, since a late position multiplies any difference.
  std::vector<float> frequencies;
  for (int64_t pair = 0; pair < features / 2; ++pair) {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(features);
    const double plain = 1 / std::pow(static_cast<float>(theta), exponent);
    const double kept = std::clamp(stretch.kept(static_cast<double>(pair), plain), 0.0, 1.0);
    const double factor = stretch.own_factors.empty() ? stretch.factor : stretch.own_factors[pair];
    frequencies.push_back(static_cast<float>(kept * plain + (1 - kept) * plain / factor));
  }
  return {type,       theta, stretch.factor, stretch.gain, std::max(context, static_cast<int64_t>(stretch.context)),
          frequencies};
}

Rotary::Rotary(const std::vector<float>& frequencies) : frequencies_(std::make_shared<Tensor>(tensor(frequencies))) {}

Rotary Rotary::read(const Config& config, int64_t head_size, int64_t context, double default_theta,
                    std::optional<double> default_share) {
  const Config rope = rope_parameters(config);
  config.refuse_if_set("rope_interleaved");
  rope.refuse_if_set("full_attention");  // parameters for each type of layer
  for (const Config& fields : {config, rope}) {
    if (!default_share && fields.positive(kShare, 1) != 1) fields[kShare].refuse();
  }
  const double share = rope.probability(kShare, config.probability(kShare, default_share.value_or(1)));
  const auto features = static_cast<int64_t>(static_cast<double>(head_size) * share);
  return of(rope, features, context, config.positive("rope_theta", default_theta));
}

Rotary Rotary::of(const Config& parameters, int64_t features, int64_t context, double default_theta) {
  const RopeSettings settings = rope_settings(parameters, features, context, default_theta);
  Rotary rotary(settings.frequencies);
  rotary.gain_ = settings.gain;
  rotary.context_ = settings.context;
  return rotary;
}

Tensor Rotary::operator()(const Tensor& heads, const Pass& pass) const {
  if (!frequencies_) return heads;
  auto& [cosines, sines] = (*pass.angles)[frequencies_.get()];
  if (!sines.defined()) {
    const NoGradGuard no_grad;  // a checkpointed layer must save the same tensors whether or not it comes first
    const Tensor angles = (pass.positions.to(kFloat32).unsqueeze(1) * *frequencies_).to(heads.device());
    cosines = gain_ == 1 ? cos(angles) : gain_ * cos(angles);
    sines = gain_ == 1 ? sin(angles) : gain_ * sin(angles);
  }
  const int64_t turned = 2 * frequencies_->numel();
  if (turned >= heads.size(-1)) return rotary_embedding(heads, cosines, sines);
  return cat({rotary_embedding(heads.slice(-1, 0, turned), cosines, sines), heads.slice(-1, turned)}, -1);
}

}  // namespace wick::models
