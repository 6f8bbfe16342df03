// The fourth stage of a tokenizer, which puts special tokens around one text or two.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "wick/data/tokenizer.h"
#include "wick/json.h"

namespace wick::data::tokenizing {

class PostProcessor {
 public:
  // A token, or one of the texts.
  struct Slot {
    int64_t id = -1;
    int sequence = -1;
    int64_t type_id = 0;
  };
  using Template = std::vector<Slot>;

  struct Templates {
    Template single = {{.sequence = 0}};
    Template pair = {{.sequence = 0}, {.sequence = 1, .type_id = 1}};
  };

  // The id of a special token from what the file says of it. A tokenizer class gives only its name, and a null id.
  using FindId = std::function<int64_t(const Json& name, const Json& id)>;

  PostProcessor() = default;
  // Takes the "post_processor" of a tokenizer.json.
  PostProcessor(const Json& stage, const FindId& find_id);

  const Template& single() const { return templates_.single; }
  // Takes the spaces at the ends of a token out of its offsets in `text`, if the stage says so.
  ByteRange trim(ByteRange offsets, std::string_view token, std::string_view text, bool is_first) const;
  // Cuts one text or two, which have only ids, words and offsets, to the length, and puts them into their template.
  Encoding join(const std::vector<Encoding>& texts, const TokenizeOptions& options, bool cuts_the_start) const;

 private:
  Templates templates_;
  std::vector<bool> trims_;  // one for each step that does: whether it spares a space that was put in front
};

}  // namespace wick::data::tokenizing
