// Attention and transformer layers against their definitions, and each input layout against the others.
#include <cmath>

#include "tests/support/check.h"
#include "wick/modes.h"
#include "wick/nn.h"

namespace wick::nn {
namespace {

using test::check_close;
using test::check_throws;

void randomize(Module& module) {
  for (const Tensor& parameter : module.parameters()) init::uniform_(parameter, -0.5, 0.5);
  module.eval();
}

// Two heads over single sequences [tokens, 8], from plain ops. `hidden` is true where a key may not be seen.
Tensor plain_attention(const MultiheadAttention& layer, const Tensor& query, const Tensor& key, const Tensor& value,
                       const Tensor& hidden) {
  const auto heads = [&](const Tensor& x, int64_t third) {
    const Tensor y = matmul(x, layer.in_proj_weight.chunk(3)[third].t()) + layer.in_proj_bias.chunk(3)[third];
    return y.view({-1, 2, 4}).transpose(0, 1);
  };
  const Tensor scores = matmul(heads(query, 0), heads(key, 1).transpose(1, 2)) / 2;
  const Tensor out = matmul(softmax(masked_fill(scores, hidden, -INFINITY), -1), heads(value, 2));
  return layer.out_proj(out.transpose(0, 1).flatten(1));
}

Tensor future(int64_t tokens) { return arange(tokens) > arange(tokens).unsqueeze(1); }

TEST_CASE("MultiheadAttention matches its definition in values and gradients, whichever inputs are shared") {
  MultiheadAttention layer(8, 2);
  randomize(layer);
  const Tensor a = randn({4, 8});
  const Tensor b = randn({4, 8});
  const Tensor c = randn({4, 8});
  for (const auto& [q, k, v] : {std::tuple(a, a, a), std::tuple(a, b, b), std::tuple(a, a, b), std::tuple(a, b, c)}) {
    const auto with_gradient = [&](const Tensor& y) {
      layer.zero_grad();
      y.backward(c);
      return cat({y, layer.in_proj_weight.grad(), layer.in_proj_bias.grad().view({3, 8})});
    };
    check_close(with_gradient(layer.forward(q, k, v, {.is_causal = true})),
                with_gradient(plain_attention(layer, q, k, v, future(4))), 1e-4, 1e-5);
  }
}

TEST_CASE("padded, batch-first and packed inputs give the same attention") {
  MultiheadAttention layer(8, 2);
  MultiheadAttention batch_first(8, 2, {.batch_first = true});
  randomize(layer);
  batch_first.load_state_dict(layer.state_dict());
  const Tensor q = randn({3, 2, 8});
  const Tensor k = randn({4, 2, 8});
  const Tensor padding = tensor({{false, false, false, false}, {false, false, true, true}});
  const Tensor hidden = future(4).narrow(0, 0, 3);
  const auto alone = [&](int64_t b) {
    return plain_attention(layer, q.select(1, b), k.select(1, b), k.select(1, b), hidden + padding[b]);
  };
  const Tensor expected = stack({alone(0), alone(1)}, 1);

  for (const Tensor& mask : {hidden, hidden.expand({4, 3, 4}), where(hidden, -INFINITY, 0.0)}) {
    check_close(layer.forward(q, k, k, {.attn_mask = mask, .key_padding_mask = padding}), expected, 1e-4, 1e-5);
  }
  const Tensor keys = k.transpose(0, 1);
  check_close(batch_first.forward(q.transpose(0, 1), keys, keys, {.key_padding_mask = padding, .is_causal = true}),
              expected.transpose(0, 1), 1e-4, 1e-5);
  const Tensor packed = keys.flatten(0, 1).narrow(0, 0, 6);
  check_close(layer.forward(q.transpose(0, 1).flatten(0, 1), packed, packed,
                            {.is_causal = true, .queries = Packing({3, 3}), .keys = Packing({4, 2})}),
              expected.transpose(0, 1).flatten(0, 1), 1e-4, 1e-5);

  check_throws([&] { layer.forward(q, k, k, {.key_padding_mask = padding.t()}); }, "key_padding_mask [4, 2]");
  check_throws([] { MultiheadAttention(10, 4); }, "multiple of the number of heads");
}

TEST_CASE("an encoder layer matches its definition, with the norms before or after") {
  const Tensor x = randn({5, 8});
  for (const bool norm_first : {false, true}) {
    TransformerEncoderLayer layer(8, 2,
                                  {.dim_feedforward = 12, .activation = Activation::kGelu, .norm_first = norm_first});
    randomize(layer);
    const auto attend = [&](const Tensor& t) { return plain_attention(*layer.self_attn, t, t, t, tensor(false)); };
    const auto feed = [&](const Tensor& t) { return layer.linear2(gelu(layer.linear1(t))); };
    const Tensor h = norm_first ? x + attend(layer.norm1(x)) : layer.norm1(x + attend(x));
    check_close(layer.forward(x), norm_first ? h + feed(layer.norm2(h)) : layer.norm2(h + feed(h)), 1e-4, 1e-5);
  }
}

TEST_CASE("decoding with caches matches the whole sequence at once") {
  const TransformerOptions options{.num_layers = 2, .layer = {.dim_feedforward = 12}, .final_norm = true};
  TransformerEncoder encoder(8, 2, options);
  TransformerDecoder decoder(8, 2, options);
  check_close((*decoder.layers)[1].self_attn->in_proj_weight, (*decoder.layers)[0].self_attn->in_proj_weight, 0, 0);
  randomize(encoder);
  randomize(decoder);
  const Tensor x = randn({9, 3, 8});
  const Tensor memory = randn({4, 3, 8});

  const NoGradGuard no_grad;
  std::vector<KeyValueCache> caches;
  DecoderCache cache;
  std::vector<Tensor> encoded;
  std::vector<Tensor> decoded;
  for (const Tensor& piece : x.split_with_sizes({2, 1, 1, 4, 1})) {
    encoded.push_back(encoder.forward(piece, {.is_causal = true}, &caches));
    decoded.push_back(decoder.forward(piece, memory, {.is_causal = true}, {}, &cache));
  }
  CHECK(cache.self[1].length() == 9);
  CHECK(cache.cross[1].length() == 4);
  check_close(cat(encoded), encoder.forward(x, {.attn_mask = future(9)}), 1e-4, 1e-5);
  check_close(cat(decoded), decoder.forward(x, memory, {.attn_mask = future(9)}), 1e-4, 1e-5);
}

TEST_CASE("an integer mask is refused, also beside another mask") {
  MultiheadAttention layer(8, 2);
  const Tensor x = randn({3, 1, 8});
  const AttentionContext context{.attn_mask = future(3), .key_padding_mask = tensor({{1, 1, 0}})};
  check_throws([&] { layer.forward(x, x, x, context); }, "must be bool or floating point, got int64");
}

TEST_CASE("copies of a cache go on independently") {
  MultiheadAttention layer(8, 2);
  randomize(layer);
  const NoGradGuard no_grad;
  const auto step = [&](const Tensor& x, KeyValueCache& cache) {
    return layer.forward(x, x, x, {.is_causal = true, .cache = &cache});
  };
  const Tensor x = randn({4, 8});
  const std::vector<Tensor> tokens = x.split(1);
  KeyValueCache cache;
  step(tokens[0], cache);
  step(tokens[1], cache);  // which leaves spare room
  KeyValueCache fork = cache;
  step(tokens[2], cache);
  step(randn({1, 8}), fork);
  check_close(step(tokens[3], cache)[0], layer.forward(x, x, x, {.is_causal = true})[3], 1e-4, 1e-5);
}

}  // namespace
}  // namespace wick::nn
