// The bodies of KServe's infer route: JSON, and after it the tensors that go as binary data.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "serve/specs.h"

namespace wick::serve {

// The header that gives the length of the JSON, if binary data follows it.
inline constexpr const char* kJsonLengthHeader = "Inference-Header-Content-Length";

struct InferRequest {
  struct Output {
    const TensorSpec* spec;
    bool is_binary;
  };

  std::optional<std::string> id;
  std::optional<std::string> model_name;
  std::vector<std::string> ignored;  // the parameters that are hints for Triton's scheduler
  Values inputs;
  std::vector<Output> outputs;
};

// Reads and checks a request. It allocates only in proportion to the bytes that are really there, and only once all but
// the data has been checked.
InferRequest read_infer_request(std::string_view json, std::string_view binary, const Signature& signature,
                                int64_t most_elements);

// Reads the body of a request for the index of models, which may be empty.
bool asks_only_for_ready(std::string_view json);

struct InferReply {
  std::string body;
  std::optional<size_t> json_bytes;  // set if binary data follows
};

InferReply write_infer_reply(const std::string& model, const InferRequest& request, const Values& outputs);

}  // namespace wick::serve
