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
  Values inputs;
  std::vector<Output> outputs;
};

// Reads and checks a request. It allocates only in proportion to the bytes that are really there.
InferRequest read_infer_request(std::string_view json, std::string_view binary, const Signature& signature,
                                int64_t most_elements);

struct InferReply {
  std::string body;
  std::optional<size_t> json_bytes;  // set if binary data follows
};

InferReply write_infer_reply(const std::string& model, const InferRequest& request, const Values& outputs);

}  // namespace wick::serve
