// Rotary positions: their frequencies, as a config stretches them, and their angles for a pass.
#include <cmath>
#include <numbers>

#include "runtime/fail.h"
#include "wick/models/blocks.h"
#include "wick/modes.h"

namespace wick::models {

Rotary::Rotary(const std::vector<float>& frequencies) : frequencies_(std::make_shared<Tensor>(tensor(frequencies))) {}

Rotary Rotary::read(const Config& config, int64_t head_size, int64_t context, double default_theta) {
  config.require(head_size % 2 == 0, concat("rotary positions need an even head size, not ", head_size));
  // Transformers 4 calls the object rope_scaling, and 5 rope_parameters. Of both, 5 reads the former.
  const Json object = config[config["rope_scaling"].is_set() ? "rope_scaling" : "rope_parameters"];
  const Config rope(object.is_set() ? object : Json::object({}));
  for (const Config& fields : {config, rope}) {
    if (fields.positive("partial_rotary_factor", 1) != 1) fields["partial_rotary_factor"].refuse();
  }
  config.refuse_if_set("rope_interleaved");
  rope.refuse_if_set("full_attention");  // parameters for each type of layer

  const Json type_field = rope[rope.has("type") && !rope.has("rope_type") ? "type" : "rope_type"];
  const std::string_view type = type_field.is_null() ? "default" : type_field.text();
  const bool is_plain = type == "default" || type == "dynamic";  // which differs only beyond the context
  const bool is_llama3 = type == "llama3";
  if (!is_plain && !is_llama3 && type != "linear") type_field.refuse("it has default, dynamic, linear and llama3");
  const double theta = rope.positive("rope_theta", config.positive("rope_theta", default_theta));
  const double factor = is_plain ? 1 : rope.positive("factor", 0);

  // Llama 3 keeps the frequencies that turn often within the context that it was first trained on.
  constexpr const char* kOriginal = "original_max_position_embeddings";
  const auto original = static_cast<double>(is_llama3 ? config.size(kOriginal, rope.size(kOriginal, context)) : 0);
  const double low = is_llama3 ? rope.positive("low_freq_factor", 0) : 1;
  const double high = is_llama3 ? rope.positive("high_freq_factor", 0) : 4;
  config.require(high > low, "high_freq_factor must be above low_freq_factor");

  // They are rounded to float32 where Transformers rounds them, since a late position multiplies any difference.
  std::vector<float> frequencies;
  for (int64_t i = 0; i < head_size; i += 2) {
    const float exponent = static_cast<float>(i) / static_cast<float>(head_size);
    const double plain = 1 / std::pow(static_cast<float>(theta), exponent);
    const double kept = std::clamp((original * plain / (2 * std::numbers::pi) - low) / (high - low), 0.0, 1.0);
    frequencies.push_back(static_cast<float>(kept * plain + (1 - kept) * plain / factor));
  }
  return Rotary(frequencies);
}

Tensor Rotary::operator()(const Tensor& heads, const Pass& pass) const {
  if (!frequencies_) return heads;
  auto& [cosines, sines] = (*pass.angles)[frequencies_.get()];
  if (!sines.defined()) {
    const NoGradGuard no_grad;  // a checkpointed layer must save the same tensors whether or not it comes first
    const Tensor angles = (pass.positions.to(kFloat32).unsqueeze(1) * *frequencies_).to(heads.device());
    cosines = cos(angles);
    sines = sin(angles);
  }
  const int64_t turned = 2 * frequencies_->numel();
  if (turned >= heads.size(-1)) return rotary_embedding(heads, cosines, sines);
  return cat({rotary_embedding(heads.slice(-1, 0, turned), cosines, sines), heads.slice(-1, turned)}, -1);
}

}  // namespace wick::models
