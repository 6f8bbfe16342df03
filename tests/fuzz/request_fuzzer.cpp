// Any body of a request is either refused as the client's fault, or gives values that fit the model and can be sent
// back.
#include "serve/infer_messages.h"
#include "serve/openai_requests.h"
#include "serve/request_scan.h"
#include "tests/fuzz/expect.h"

namespace wick::test {
namespace {

struct Mirror : serve::Deployable {
  std::vector<serve::TensorSpec> inputs() const override {
    return {{"f", {-1, -1}, kFloat32, false, true}, {"t", -1, kFloat32, true, true},
            {"i", {2, -1, 1}, kInt8, false, true},  {"b", {}, kBool, false, true},
            {"h", -1, kFloat16, false, true},       {"l", 1, kInt64, false, true}};
  }
  std::vector<serve::TensorSpec> outputs() const override { return inputs(); }
  serve::Values infer(const serve::Values& values) override { return values; }
};

template <class Read>
void expect_no_fault(const Read& read) {
  try {
    read();
  } catch (...) {
    const serve::Refusal refusal = serve::current_refusal();
    expect(refusal.status < serve::kInternalError || refusal.status == serve::kNotImplemented,
           "a refusal blames the request");
    expect(printable(refusal.what()) == refusal.what(), "a refusal is safe to print");
  }
}

// The binary data follows the first zero byte.
void fuzz(std::string_view bytes) {
  static const serve::Signature signature{Mirror()};
  const std::string_view json = bytes.substr(0, bytes.find('\0'));
  expect_no_fault([&] {
    serve::InferRequest request =
        serve::read_infer_request(json, bytes.substr(std::min(json.size() + 1, bytes.size())), signature, 1 << 16);
    std::erase_if(request.outputs, [&](const auto& output) { return !request.inputs.contains(output.spec->name); });
    const serve::InferReply reply = serve::write_infer_reply("m", request, request.inputs);
    try {
      serve::parse_object(std::string_view(reply.body).substr(0, reply.json_bytes.value_or(reply.body.size())),
                          INT32_MAX);
    } catch (const Error&) {
      expect(false, "a reply is JSON");
    }
  });
  expect_no_fault([&] {
    serve::read_completion_request(json, 0, [](const std::string&) { return serve::PromptLimits{4, 64}; });
  });
  expect_no_fault([&] {
    serve::read_chat_request(json, 0, [](const std::string&) { return serve::PromptLimits{4, 64}; });
  });
  expect_no_fault([&] { serve::read_adapter_request(json, true); });
}

}  // namespace
}  // namespace wick::test

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  wick::test::fuzz({bytes, size});
  return 0;
}
