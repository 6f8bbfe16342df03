// The table of wick's own architectures. Each task has a list of its own, so that a program links no other task's.
#include "wick/models/architecture.h"

#include "wick/models/image_network.h"
#include "wick/models/speech_network.h"
#include "wick/models/tag_transformer.h"

namespace wick::models {

Architectures decoder_architectures() { return {kGpt2, kLlama, kMistral, kQwen2, kQwen3, kGemma3Text, kGemma3}; }

Architectures encoder_architectures() { return {kBert, kDistilBert, kRoberta, kXlmRoberta}; }

Architectures speech_architectures() { return {kWhisper}; }

Architectures all_architectures() {
  Architectures all;
  for (const Architectures& rows : {
           decoder_architectures(),
           encoder_architectures(),
           speech_architectures(),
           image_architectures(),
           Architectures{kTagTransformer},
       }) {
    all.insert(all.end(), rows.begin(), rows.end());
  }
  return all;
}

}  // namespace wick::models
