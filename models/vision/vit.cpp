// The Vision Transformer of Dosovitskiy and others (2021), under Transformers' names and under timm's.
#include "wick/models/blocks.h"
#include "wick/models/image_network.h"
#include "wick/models/patch_embedding.h"
#include "wick/nn/convolution.h"

namespace wick::models {
namespace {

// Pre-norm layers over an image's patches. The class token is what the head reads.
class Vit : public ImageNetwork {
 public:
  Tensor features(const Tensor& images) override {
    const Shape expected = {shape.channels, shape.height, shape.width};
    if (images.dim() != 4 || images.sizes().slice(1) != expected)
      throw Error("ViT: expected a batch of images " + to_string(expected) + ", got " + to_string(images.sizes()));
    Tensor x = patches(images);
    const Shape tokens = x.sizes();
    const Pass pass{Packing(std::vector(tokens[0], tokens[1]))};
    x = x.flatten(0, 1);
    for (const TransformerLayer& layer : layers)
      x = run_block(x, [&layer, pass](const Tensor& input) { return layer(input, pass); });
    return norm(x.reshape(tokens).select(1, 0));
  }

 protected:
  explicit Vit(const Config& config) : shape(ImageShape::of(config)) { learning_rate = 1e-4; }

  void embed(const Scope& at, const char* positions, const char* projection, int64_t width, const Shape& patch) {
    const int64_t count = (shape.height / patch[0]) * (shape.width / patch[1]);
    patches.class_token = at.parameter("cls_token", {1, 1, width});
    patches.positions = at.parameter(positions, {1, 1 + count, width});
    patches.projection =
        at.add(projection, [&] { return nn::Conv2d(shape.channels, width, patch, {.stride = patch}); });
  }

  ImageShape shape;
  PatchEmbedding patches;
  std::vector<TransformerLayer> layers;
  nn::Slot<nn::Layer> norm;
};

// A field that is one number, or the height and the width.
Shape sides(const Config& config, const char* name, int64_t otherwise) {
  if (!config[name].is(JsonKind::kArray)) return {config.size(name, otherwise), config.size(name, otherwise)};
  const std::vector<int64_t> both = config[name].integers(1, 1 << 14);
  config.require(both.size() == 2, std::string(name) + " must be one number or two");
  return {both[0], both[1]};
}

class TransformersVit final : public Vit {
 public:
  TransformersVit(const Scope& at, const Config& config) : Vit(config) {
    const int64_t width = config.size("hidden_size", 768);
    const int64_t inner = config.size("intermediate_size", 3072);
    const int64_t heads = config.size("num_attention_heads", 12);
    const int64_t head_size = config.size("head_dim", width / heads);
    const double eps = config.positive("layer_norm_eps", 1e-12);
    const double dropout = config.probability("hidden_dropout_prob", 0);
    const ProjectionOptions qkv{.bias = config.flag("qkv_bias", true)};
    const Shape input = {shape.height, shape.width};
    config.require(sides(config, "image_size", 224) == input,
                   "the image_size is not " + to_string(input) + ", to which images are resized");
    lora_targets = {"query", "value"};

    const Scope body = at.body("vit");
    embed(body / "embeddings", "position_embeddings", "patch_embeddings.projection", width,
          sides(config, "patch_size", 16));
    patches.dropout = body.dropout("embeddings.dropout", dropout);
    for (int64_t i = 0; i < config.size("num_hidden_layers", 12); ++i) {
      const Scope in = body / "encoder.layer" / i;
      const Scope self = in / "attention.attention";
      layers.push_back(
          {.attention = {.query = self.linear("query", width, heads * head_size, qkv),
                         .key = self.linear("key", width, heads * head_size, qkv),
                         .value = self.linear("value", width, heads * head_size, qkv),
                         .output = in.linear("attention.output.dense", heads * head_size, width),
                         .dropout = self.dropout("dropout", config.probability("attention_probs_dropout_prob", 0)),
                         .head_size = head_size},
           .mlp = {.up = in.linear("intermediate.dense", width, inner),
                   .down = in.linear("output.dense", inner, width),
                   .activation = config.activation("hidden_act", Activation::kGelu)},
           .attention_norm = in.layer_norm("layernorm_before", width, eps),
           .mlp_norm = in.layer_norm("layernorm_after", width, eps),
           .dropout = in.dropout("output.dropout", dropout)});
    }
    norm = body.layer_norm("layernorm", width, eps);
    // A checkpoint of the body alone has a pooler, which no classifier uses.
    body.ignore("pooler.*");
    head = (at.has("classifier") ? at : at.fresh()).linear("classifier", width, shape.num_classes);
  }
};

struct Size {
  const char* name;
  int64_t width, depth, heads;
};
constexpr Size kSizes[] = {{"tiny", 192, 12, 3}, {"small", 384, 12, 6}, {"base", 768, 12, 12}, {"large", 1024, 24, 16}};

// timm's configs have no sizes: the name tells them.
class TimmVit final : public Vit {
 public:
  TimmVit(const Scope& at, const Config& config) : Vit(config) {
    check_timm_arguments(config, R"({"global_pool": ["token"], "img_size": null, "attn_drop_rate": null,
                                     "pos_drop_rate": null, "proj_drop_rate": null})");
    for (const Size& size : kSizes) {
      for (const int64_t patch : {8, 16, 32}) {
        const std::string start = "vit_" + std::string(size.name) + "_patch" + std::to_string(patch);
        if (config["architecture"] == start + "_224" || config["architecture"] == start + "_384") make(at, size, patch);
      }
    }
    if (!head) config["architecture"].refuse("it has vit_{tiny,small,base,large}_patch{8,16,32}_{224,384}");
    lora_targets = {"qkv"};
  }

 private:
  void make(const Scope& at, const Size& size, int64_t patch) {
    constexpr double kEps = 1e-6;
    const int64_t width = size.width;
    embed(at, "pos_embed", "patch_embed.proj", width, {patch, patch});
    for (int64_t i = 0; i < size.depth; ++i) {
      const Scope in = at / "blocks" / i;
      layers.push_back(
          {.attention = {.query_key_value = in.linear("attn.qkv", width, 3 * width),
                         .output = in.linear("attn.proj", width, width),
                         .head_size = width / size.heads},
           .mlp = {.up = in.linear("mlp.fc1", width, 4 * width), .down = in.linear("mlp.fc2", 4 * width, width)},
           .attention_norm = in.layer_norm("norm1", width, kEps),
           .mlp_norm = in.layer_norm("norm2", width, kEps)});
    }
    norm = at.layer_norm("norm", width, kEps);
    head = at.linear("head", width, shape.num_classes);
  }
};

}  // namespace

constinit const Architecture kVit = Architecture::of<TransformersVit>("vit", "ViTForImageClassification");
constinit const Architecture kTimmVit = Architecture::of<TimmVit>("vit_*", "VisionTransformer");

}  // namespace wick::models
