// What the image networks share: their shape, checkpointing, and timm's arguments.
#include "wick/models/image_network.h"

#include <algorithm>

#include "runtime/autograd/recomputation.h"
#include "runtime/join.h"
#include "wick/autograd.h"

namespace wick::models {
namespace {

// Any of timm's models takes these. The classifier has checked the first two, and the rest have no part in predicting.
constexpr std::string_view kCommonArguments[] = {"in_chans", "num_classes", "device", "drop_path_rate", "drop_rate",
                                                 "dtype",    "exportable",  "no_jit", "pretrained",     "scriptable"};

}  // namespace

ImageShape ImageShape::of(const Config& config) {
  const std::vector<int64_t> size = config["input_size"].integers(1, INT32_MAX);
  config.require(size.size() == 3, R"("input_size" must be [channels, height, width])");
  return {config.size("num_classes", 0), size[0], size[1], size[2]};
}

Tensor run_block(const Tensor& input, const std::function<Tensor(const Tensor&)>& block) {
  return checkpoints_blocks() ? autograd::checkpoint(block, input) : block(input);
}

void check_timm_arguments(const Config& config, std::string_view plain) {
  const Json known = Json::parse(plain, "check_timm_arguments");
  std::vector<Json> arguments = config.has("model_args") ? config["model_args"].fields() : std::vector<Json>();
  arguments.push_back(config["global_pool"]);
  for (const Json& argument : arguments) {
    if (argument.is_null() || std::ranges::count(kCommonArguments, argument.name()) > 0) continue;
    const Json values = known[argument.name()];
    if (values.is_missing()) argument.refuse();
    if (values.is_null()) continue;
    const std::vector<Json> allowed = values.items();
    if (std::ranges::none_of(allowed, [&](const Json& value) { return value == argument; }))
      argument.refuse("it has " + join(allowed, ", ", [](const Json& value) { return value.compact(); }));
  }
}

}  // namespace wick::models
