// What the architectures have in common: an embedding, a stack of blocks, a norm and a head, over packed tokens.
#pragma once

#include <memory>
#include <vector>

#include "models/language/weights.h"
#include "wick/modes.h"

namespace wick::models {

// All that the blocks need to know of a batch.
struct Pass {
  Packing packing;
  std::vector<std::vector<nn::KeyValueCache>*> caches{};  // none, or for each sequence those of all layers
  Tensor cos{};                                           // for rotary positions
  Tensor sin{};
};

// Causal attention over [tokens, heads, head size], in which each sequence also sees its cache and adds to it.
// The result is [tokens, heads * head size].
Tensor attend(const Pass& pass, int64_t layer, const Tensor& q, const Tensor& k, const Tensor& v, double dropout);

// A level of the tree that only names its children.
struct Group : nn::Module {
  using Module::add;
};

struct Block : nn::Module {
  virtual Tensor forward(const Tensor& x, const Pass& pass) = 0;
};

struct Decoder : nn::Module {
  // The input of the first block. It may add to `pass`.
  virtual Tensor embed(const Tensor& tokens, const Tensor& positions, Pass& pass) = 0;

  nn::Slot<nn::ModuleList<Block>> blocks;
  nn::Slot<nn::Layer> norm;
  nn::Slot<nn::Layer> head;
};

std::unique_ptr<Decoder> make_gpt2(const LanguageModelConfig& config, Weights& weights);
std::unique_ptr<Decoder> make_llama(const LanguageModelConfig& config, Weights& weights);

}  // namespace wick::models
