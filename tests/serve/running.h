// A server for one test, and a model that the test can hold up.
#pragma once

#include <zlib.h>

#include <atomic>
#include <future>
#include <thread>

#include "runtime/fail.h"
#include "tests/support/check.h"
#include "tests/support/http_client.h"
#include "wick/serve/server.h"
#include "wick/wick.h"

namespace wick::test {

// Waits for something that another thread is about to bring about.
inline bool eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 30'000; ++i) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

// 1 / x, for rows of any length. It throws at 13 and, blaming the request, at 7.
struct Reciprocal : serve::Deployable {
  std::vector<serve::TensorSpec> inputs() const override { return {{"x", {-1, -1}}}; }
  std::vector<serve::TensorSpec> outputs() const override { return {{"y", {-1, -1}}}; }
  int64_t max_batch_size() const override { return 8; }
  serve::Values infer(const serve::Values& values) override {
    const Tensor& x = values.at("x").tensor();
    largest_batch = std::max<int64_t>(largest_batch, x.size(0));
    ++calls;
    eventually([this] { return !held; });
    if (any(x == 13).item<bool>()) throw std::runtime_error("unlucky");
    if (any(x == 7).item<bool>()) throw serve::InvalidRequest("no sevens");
    return {{"y", 1 / x}};
  }

  std::atomic<bool> held = false;
  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> largest_batch = 0;
};

inline constexpr const char* kInfer = "/v2/models/m/infer";
inline constexpr const char* kComplete = "/v1/completions";

inline std::string x_of(const std::string& shape, const std::string& data) {
  return concat(R"({"inputs": [{"name": "x", "datatype": "FP32", "shape": )", shape, R"(, "data": )", data, "}]}");
}

inline std::string deflated(const std::string& text) {
  std::string packed(compressBound(text.size()), '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
  return packed.substr(0, size);
}

// Serves a model as "m".
struct Running {
  explicit Running(std::shared_ptr<serve::Deployable> model, serve::ServerOptions options = {})
      : server((options.port = 0, options)) {
    server.add("m", std::move(model));
    port = server.start();
  }

  Answer get(const std::string& path, const std::string& headers = "") const {
    return HttpClient(port).get(path, headers);
  }
  Answer post(const std::string& path, const std::string& body, const std::string& headers = "") const {
    return HttpClient(port).post(path, body, headers);
  }
  std::future<Answer> post_later(const std::string& path, const std::string& body) const {
    return std::async(std::launch::async, [=, this] { return post(path, body); });
  }

  int64_t metric(const std::string& name) const {
    const std::string text = get("/metrics").body;
    return std::stoll(text.substr(text.find("} ", text.find('\n' + name + '{')) + 2));
  }
  bool reaches(const std::string& name, int64_t value) const {
    return eventually([&] { return metric(name) == value; });
  }

  serve::Server server;
  int port = 0;
};

inline void check_answer(const Answer& answer, int status, const std::string& part, const char* file = __builtin_FILE(),
                         int line = __builtin_LINE()) {
  if (answer.status != status || !answer.has(part)) {
    ADD_FAIL_CHECK_AT(
        file, line,
        concat("expected ", status, " with ", part, ", got ", answer.status, " ", answer.body.substr(0, 400)));
  }
}

}  // namespace wick::test
