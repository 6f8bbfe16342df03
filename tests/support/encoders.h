// The small encoders of tests/fixtures/make_encoders.py, and what their libraries computed with them.
#pragma once

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/models/text_encoder.h"
#include "wick/ops.h"

namespace wick::test {

inline std::string encoder_folder(const std::string& name) { return "tests/fixtures/encoders/" + name; }

inline models::TextEncoder tiny_encoder(const std::string& name, const models::TextEncoderOptions& options = {}) {
  return models::TextEncoder::load(encoder_folder(name), options);
}

inline const Json& encoder_results() {
  static const Json results = Json::read(encoder_folder("results.json"));
  return results;
}

// The recorded texts, and with `and_long` one that is past every model's context.
inline std::vector<std::string> encoder_texts(bool and_long = false) {
  std::vector<std::string> texts = encoder_results()["texts"].texts();
  if (and_long) texts.emplace_back(encoder_results()["long"].text());
  return texts;
}

inline Tensor matrix_of(const Json& rows) {
  std::vector<Tensor> all;
  for (const Json& row : rows.items()) all.push_back(tensor(row.reals(), kFloat32));
  return stack(all);
}

// A table in which "good" and "bad" decide the label.
inline std::string opinions_csv() {
  std::string table = "text,label\n";
  for (const char* start : {"", "the soup is ", "very ", "ada is very "}) {
    for (const char* end : {"", " soup", " in köln"})
      table += std::string(start) + "good" + end + ",yes\n" + start + "bad" + end + ",no\n";
  }
  return table;
}

}  // namespace wick::test
