// The last stage of a tokenizer, which turns tokens back into text. It works on a stream, so there is one way to
// decode.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wick/json.h"

namespace wick::data::tokenizing {

class TokenDecoder {
 public:
  // What a step remembers of a stream: text that it holds back, and a count.
  using Memory = std::pair<std::string, size_t>;
  using Tokens = std::vector<std::string>;

  // It appends what it makes of a token, and at the end of the stream what it held back.
  struct Step {
    std::function<void(std::string token, Memory&, Tokens& out)> add;
    std::function<void(Memory&, Tokens& out)> finish{};
  };

  // Takes the "decoder" of a tokenizer.json. `cleans_up_spaces` is Transformers' clean_up_tokenization_spaces.
  TokenDecoder(const Json& stage, bool cleans_up_spaces);

  // These give the text that is now certain. A stream starts with no `memories`, and finish() leaves none.
  std::string add(std::string_view token, std::vector<Memory>& memories) const;
  std::string finish(std::vector<Memory>& memories) const;

 private:
  std::string run(Tokens tokens, bool is_end, std::vector<Memory>& memories) const;

  std::vector<Step> steps_;
};

}  // namespace wick::data::tokenizing
