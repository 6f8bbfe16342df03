// KServe's routes: their bodies, their errors, and batching.
#include "tests/serve/running.h"
#include "tests/support/spare_memory.h"

namespace wick::test {
namespace {

using namespace std::string_literals;

// Gives its inputs back.
struct Mirror : serve::Deployable {
  std::vector<serve::TensorSpec> inputs() const override {
    return {{.name = "text", .shape = -1, .is_text = true},
            {"small", -1, kInt8},
            {"flags", -1, kBool},
            {"half", -1, kFloat16}};
  }
  std::vector<serve::TensorSpec> outputs() const override { return inputs(); }
  serve::Values infer(const serve::Values& values) override { return values; }
};

TEST_CASE("kserve: health, metadata, config and the index") {
  const Running running(std::make_shared<Reciprocal>());
  HttpClient client(running.port);
  for (const char* path :
       {"/v2/health/live", "/v2/health/ready", "/v2/models/m/ready", "/v2/models/m/versions/1/ready"}) {
    CHECK(client.get(path).status == 200);
  }
  check_answer(client.get("/v2"), 200, "binary_tensor_data");
  check_answer(client.get("/v2/models/m/config"), 200, R"("data_type":"TYPE_FP32","dims":[-1])");
  check_answer(client.post("/v2/repository/index", ""), 200, R"("state":"READY")");
  check_answer(client.get("/v2/models/other/ready"), 400, R"({"error":"Request for unknown model)");
  check_answer(client.post("/v2/models/m/versions/2/infer", "{}"), 404, "version");
  check_answer(client.get(kInfer), 405, "takes POST");
  check_answer(client.post("/v2/repository/models/m/load", "{}"), 501, "fixed");
  check_answer(client.get("/v2/models//"), 404, "unknown model");
  check_answer(client.post("/v1/completions", R"({"model": "m", "prompt": ""})"), 400, "not a language model");
}

TEST_CASE("kserve: JSON data is flat or nested, and need not be finite") {
  const Running running(std::make_shared<Reciprocal>());
  check_answer(running.post(kInfer, x_of("[2, 2]", "[[1, 0], [NaN, -Infinity]]")), 200, "[1.0,Infinity,NaN,-0.0]");
  check_answer(running.post(kInfer, R"({"id": "a\"NaN", )" + x_of("[1, 1]", "[10]").substr(1)), 200,
               R"({"id":"a\"NaN",)");
  const std::string bad[][2] = {{x_of("[1, 3]", "[1, 2, 3, 4]"), "has 4 values, but its shape [1, 3] needs 3"},
                                {x_of("[-1, 3]", "[1, 2, 3]"), "not -1"},
                                {x_of("[2, 3]", "[[1, 2], [3, 4], [5, 6]]"), "does not have its shape"},
                                {x_of("[3]", "[1, 2, 3]"), "unexpected shape"},
                                {x_of("[9, 1]", "[]"), "batch size must be from 1 to 8"},
                                {x_of("[1, 1]", R"(["1"])"), "must be a number"},
                                {R"({"inputs": [{"name": "x", "datatype": "FP64"}]})", "expected FP32"},
                                {R"({"inputs": [{"name": "z"}]})", "unexpected inference input"},
                                {R"({"inputs": []})", "is missing"},
                                {R"({"inputs": [)", "not valid JSON"},
                                {std::string(100'000, '['), "nested more than 32 deep"}};
  for (const auto& [body, message] : bad) check_answer(running.post(kInfer, body), 400, message);
  check_answer(running.post(kInfer, x_of("[8, 2000000000]", "[]")), 413, "too many elements");
  CHECK(running.metric("nv_inference_request_success") == 2);
  CHECK(running.metric("nv_inference_request_failure") == 12);
}

TEST_CASE("kserve: binary and JSON tensors mix in both directions") {
  const Running running(std::make_shared<Mirror>());
  const auto ask = [&](const std::string& small, const std::string& rest, const std::string& binary) {
    const std::string json = concat(
        R"({"inputs": [{"name": "half", "datatype": "FP16", "shape": [1], "parameters": {"binary_data_size": 2}},)",
        R"({"name": "small", "datatype": "INT8", "shape": [2], "data": )", small,
        R"(}, {"name": "flags", "datatype": "BOOL", "shape": [1], "data": [true]},)",
        R"({"name": "text", "datatype": "BYTES", "shape": [2], "parameters": {"binary_data_size": 10}}])", rest, "}");
    return running.post(kInfer, json + binary, concat("Inference-Header-Content-Length: ", json.size(), "\r\n"));
  };
  const std::string half = "\x00\x3c"s;
  const std::string text = "\x02\0\0\0\xff\0\0\0\0\0"s;
  const std::string all_binary = R"(, "parameters": {"binary_data_output": true})";
  const Answer all = ask("[-128, 127]", all_binary, half + text);
  CHECK(all.body.ends_with("]}" + text + "\x80\x7f\x01" + half));
  CHECK(all.head.find(concat("Inference-Header-Content-Length: ", all.body.size() - 15, "\r")) != std::string::npos);
  const Answer some = ask(
      "[1, -2]", all_binary + R"(, "outputs": [{"name": "small", "parameters": {"binary_data": false}}])", half + text);
  CHECK(some.body.ends_with(R"("outputs":[{"name":"small","datatype":"INT8","shape":[2],"data":[1,-2]}]})"));

  check_answer(ask("[1, 128]", all_binary, half + text), 400, "from -128 to 127");
  check_answer(ask("[1, 2]", "", half + text), 400, "FP16 output");
  check_answer(ask("[1, 2]", R"(, "outputs": [{"name": "text"}])", half + text), 400, "not UTF-8");
  check_answer(ask("[1, 2]", all_binary, half + text + "!"), 400, "belong to no input");
  check_answer(ask("[1, 2]", all_binary, half + text.substr(1)), 400, "but 9 are left");
  check_answer(ask("[1, 2]", all_binary, half + "\xff" + text.substr(1)), 400, "is not 2 strings");
  check_answer(running.post(kInfer, "{}", "Inference-Header-Content-Length: 3\r\n"), 400, "up to the body's 2 bytes");
}

TEST_CASE("kserve: waiting requests are batched, and a bad one among them fails alone") {
  const auto model = std::make_shared<Reciprocal>();
  const Running running(model, {.max_queue = 5});
  for (const bool with_bad : {false, true}) {
    model->held = true;
    model->calls = model->largest_batch = 0;
    auto first = running.post_later(kInfer, x_of("[1, 1]", "[1]"));
    REQUIRE(eventually([&] { return model->calls == 1; }));
    std::vector<std::future<Answer>> answers;
    for (const std::string& body :
         {x_of("[2, 2]", "[2, 4, 5, 8]"), x_of("[1, 2]", with_bad ? "[13, 1]" : "[1, 1]"), x_of("[1, 3]", "[1, 2, 4]"),
          x_of("[1, 2]", with_bad ? "[7, 1]" : "[2, 2]"), x_of("[1, 2]", "[10, 0.5]")}) {
      answers.push_back(running.post_later(kInfer, body));
    }
    REQUIRE(running.reaches("nv_inference_pending_request_count", 5));
    check_answer(running.post(kInfer, x_of("[1, 1]", "[1]")), 503, "queue is full");
    model->held = false;
    check_answer(first.get(), 200, "[1.0]");
    check_answer(answers[0].get(), 200, "[0.5,0.25,0.2,0.125]");
    check_answer(answers[1].get(), with_bad ? 500 : 200, with_bad ? "unlucky" : "[1.0,1.0]");
    check_answer(answers[2].get(), 200, "[1.0,0.5,0.25]");
    check_answer(answers[3].get(), with_bad ? 400 : 200, with_bad ? "no sevens" : "[0.5,0.5]");
    check_answer(answers[4].get(), 200, R"("shape":[1, 2],"data":[0.1,2.0])");
    CHECK(model->largest_batch == 5);
    CHECK(model->calls == (with_bad ? 7 : 3));
  }
}

TEST_CASE("kserve: a request whose data does not fit its shape never joins a batch") {
  const auto model = std::make_shared<Reciprocal>();
  const Running running(model);
  model->held = true;
  auto first = running.post_later(kInfer, x_of("[1, 1]", "[1]"));
  REQUIRE(eventually([&] { return model->calls == 1; }));
  auto early = running.post_later(kInfer, x_of("[1, 3]", "[1, 2, 4]"));
  REQUIRE(running.reaches("nv_inference_pending_request_count", 1));
  check_answer(running.post(kInfer, x_of("[1, 3]", "[9, 9, 9, 9]")), 400, "has 4 values");
  check_answer(running.post(kInfer, x_of("[-1, 3]", "[9, 9, 9]")), 400, "not -1");
  auto late = running.post_later(kInfer, x_of("[1, 3]", "[5, 8, 10]"));
  REQUIRE(running.reaches("nv_inference_pending_request_count", 2));
  model->held = false;
  check_answer(first.get(), 200, "[1.0]");
  check_answer(early.get(), 200, "[1.0,0.5,0.25]");
  check_answer(late.get(), 200, "[0.2,0.125,0.1]");
  CHECK(model->largest_batch == 2);
}

// Needs a megabyte while it runs.
struct Hungry : Reciprocal {
  serve::Values infer(const serve::Values& values) override {
    const Tensor before = empty(needs_it_first ? 1 << 18 : 0);
    const serve::Values outputs = Reciprocal::infer({{"x", values.at("x").tensor().narrow(1, 0, 1)}});
    const Tensor after = empty(needs_it_first ? 0 : 1 << 18);
    return outputs;
  }
  bool needs_it_first = false;
};

TEST_CASE("kserve: requests that wait take no memory from the one that runs") {
  const auto model = std::make_shared<Hungry>();
  const Running running(model);
  const SpareMemory limit(3 << 19);
  model->held = true;
  auto first = running.post_later(kInfer, x_of("[1, 1]", "[4]"));
  REQUIRE(eventually([&] { return model->calls == 1; }));
  std::string data = "[2";
  for (int i = 1; i < 200'000; ++i) data += ",2";
  auto second = running.post_later(kInfer, x_of("[1, 200000]", data + "]"));
  REQUIRE(running.reaches("nv_inference_pending_request_count", 1));
  model->held = false;
  check_answer(first.get(), 200, "[0.25]");
  check_answer(second.get(), 200, "[0.5]");
}

TEST_CASE("kserve: two models that do not fit in memory together take turns") {
  const auto early = std::make_shared<Hungry>();
  const auto late = std::make_shared<Hungry>();
  early->held = late->held = late->needs_it_first = true;
  const Running one(early);
  const Running other(late);
  const SpareMemory limit(3 << 19);
  auto first = one.post_later(kInfer, x_of("[1, 1]", "[4]"));
  REQUIRE(eventually([&] { return early->calls == 1; }));
  auto second = other.post_later(kInfer, x_of("[1, 1]", "[2]"));
  REQUIRE(eventually([&] { return late->calls == 1; }));
  early->held = false;
  first.wait_for(std::chrono::milliseconds(100));  // for it to run out of memory
  late->held = false;
  check_answer(first.get(), 200, "[0.25]");
  check_answer(second.get(), 200, "[0.5]");
}

TEST_CASE("kserve: a model that breaks its own specs is at fault") {
  struct Short : Reciprocal {
    serve::Values infer(const serve::Values& /*values*/) override { return {{"y", ones({1, 1})}}; }
  };
  check_answer(Running(std::make_shared<Short>()).post(kInfer, x_of("[2, 1]", "[1, 2]")), 500, "with 2 rows");
  struct Fixed : Reciprocal {
    std::vector<serve::TensorSpec> inputs() const override { return {{"x", {1, 3}}}; }
  };
  serve::Server server;
  check_throws([&] { server.add("m", std::make_shared<Fixed>()); }, "must start with -1");
  check_throws([&] { server.add("a\"b", std::make_shared<Reciprocal>()); }, "letters, digits");
}

}  // namespace
}  // namespace wick::test
