// Each part of a request is used, or is named in an error or the reply. What clients send by default is accepted.
#include "tests/serve/running.h"
#include "tests/support/tiny_language_model.h"
#include "wick/serve/models.h"

namespace wick::test {
namespace {

std::string text_input(const std::string& name, const std::string& text) {
  return concat(R"({"name": ")", name, R"(", "datatype": "BYTES", "shape": [1], "data": [")", text, "\"]}");
}

TEST_CASE("fields: an infer request has no field or parameter that is passed over") {
  const Running running(std::make_shared<Reciprocal>());
  const auto ask = [&](const std::string& in_request, const std::string& in_input = "") {
    return running.post(kInfer, concat("{", in_request, R"("inputs": [{)", in_input,
                                       R"("name": "x", "datatype": "FP32", "shape": [1, 1], "data": [4]}]})"));
  };
  check_answer(ask(R"("parameters": {"sampling_parameters": "{\"top_k\": 1}"},)"), 400, "sampling_parameters");
  check_answer(ask(R"("parameters": {"temperature": 0},)"), 400, "temperature");
  check_answer(ask(R"("parameters": {"sequence_start": true},)"), 501, "sequence_start");
  check_answer(ask(R"("output": [{"name": "y"}],)"), 400, R"(\"output\")");
  check_answer(ask(R"("outputs": [{"name": "y", "shape": [1]}],)"), 400, "shape");
  check_answer(ask(R"("outputs": [{"name": "y", "parameters": {"binary": true}}],)"), 400, "binary");
  check_answer(ask("", R"("contents": [1],)"), 400, "contents");
  check_answer(ask("", R"("parameters": {"scale": 2},)"), 400, "scale");
  check_answer(ask("", R"("data": [5],)"), 400, "twice");
  check_answer(ask("", R"("d\u0061ta": 0,)"), 400, "twice");
  check_answer(ask(R"("model_name": "other",)"), 400, "other");
  check_answer(ask(R"("parameters": {"priority": 2, "timeout": 5},)"), 200, R"("ignored":"priority, timeout")");
  check_answer(running.post(concat(kInfer, "?scale=2"), x_of("[1, 1]", "[4]")), 400, "scale");
  check_answer(running.post("/v2/repository/index", R"({"repository_name": "a"})"), 400, "repository_name");

  check_answer(running.post("/v2/repository/index", R"({"ready": true})"), 200, "READY");
  check_answer(ask(R"("id": null, "outputs": null, "model_name": "m", "parameters": {"sequence_id": 0, "priority": 0,
                      "sequence_start": false, "timeout": null, "binary_data_output": false},)",
                   R"("parameters": {},)"),
               200, "[0.25]");
}

TEST_CASE("fields: an inflector refuses a tag that it never saw, and names such a character") {
  manual_seed(1);
  const Running running(serve::deploy(models::Inflector({data::Vocabulary({"a"}, {"N", "PL"}), data::Vocabulary({"a"})},
                                                        {.embed_dim = 8, .num_heads = 2, .dim_feedforward = 8})));
  const auto ask = [&](const std::string& lemma, const std::string& tags) {
    return running.post(kInfer, concat(R"({"outputs": [{"name": "form"}], "inputs": [)", text_input("lemma", lemma),
                                       ",", text_input("tags", tags), "]}"));
  };
  check_answer(ask("a", "N;PLURAL"), 400, "PLURAL");
  check_answer(ask("aZ", "N;PL"), 200, R"(never seen the character \"Z\")");
  const Answer known = ask("a", "N;PL");
  CHECK(known.status == 200);
  CHECK_FALSE(known.has("never seen"));
}

TEST_CASE("fields: a completion names what it lacks, whatever the value") {
  const Running running(serve::deploy(tiny_model("gpt2")));
  const auto ask = [&](const std::string& more) {
    return running.post(kComplete, concat(R"({"prompt": "a", )", more, "}"));
  };
  check_answer(ask(R"("temprature": 0)"), 400, "temprature");
  check_answer(ask(R"("do_sample": false)"), 400, "do_sample");
  check_answer(ask(R"("repetition_penalty": 0)"), 400, "repetition_penalty");
  check_answer(ask(R"("stream_options": {"continuous_usage_stats": true})"), 400, "continuous_usage_stats");
  check_answer(ask(R"("prompt": "b")"), 400, "twice");
  check_answer(ask(R"("request_id": "mine")"), 200, R"("id":"cmpl-mine")");
  check_answer(running.post("/v1/load_lora_adapter", R"({"lora_name": "a", "lora_path": "a", "scale": 2})"), 400,
               "scale");
  check_answer(running.post("/v1/unload_lora_adapter", R"({"lora_name": "a", "lora_path": "b"})"), 400, "lora_path");
}

TEST_CASE("fields: ordinary values of a completion are accepted") {
  const Running running(serve::deploy(reciting("hello")));
  const auto ask = [&](const std::string& more) {
    return running.post(kComplete, concat(R"({"prompt": "?", )", more, "}"));
  };
  for (const char* more :
       {R"("top_p": 0, "temperature": 100)", R"("temperature": 0, "stop": "")",
        R"("top_k": 1, "stop": ["", null, "x"])",
        R"("temperature": 0, "seed": 18446744073709551615, "top_k": -1, "n": 1.0, "user": "me")",
        R"("temperature": 0, "model": null, "max_tokens": null, "top_p": null, "n": null, "stop": null, "seed": null,
           "stream": null, "stream_options": null, "echo": null, "suffix": null, "logprobs": null, "best_of": null)",
        R"("temperature": 0, "frequency_penalty": 0.0, "presence_penalty": 0, "logit_bias": {}, "best_of": 1,
           "suffix": "", "logprobs": false, "min_p": 0, "use_beam_search": false, "stop_token_ids": [],
           "response_format": {"type": "text"}, "stream_options": {"include_obfuscation": false})"}) {
    check_answer(ask(more), 200, R"("text":"hello")");
  }
  const Answer echoed = ask(R"("max_tokens": 0, "echo": true)");
  check_answer(echoed, 200, R"("finish_reason":"length","index":0,"logprobs":null,"text":"?")");
  check_answer(echoed, 200, R"("completion_tokens":0)");
  check_answer(ask(R"("max_tokens": 0, "echo": true, "stream": true)"), 200, R"("text":"?")");
  check_answer(running.post(kComplete, concat(R"({"max_tokens": 0, "prompt": ")", std::string(48, 'a'), "\"}")), 200,
               R"("text":"")");
  check_answer(
      running.post(kInfer, concat(R"({"inputs": [)", text_input("text_input", "?"), ",", text_input("stop", ""),
                                  R"(, {"name": "top_k", "datatype": "INT32", "shape": [1], "data": [-1]},)",
                                  R"({"name": "top_p", "datatype": "FP32", "shape": [1], "data": [0]}]})")),
      200, R"(["hello"])");
}

}  // namespace
}  // namespace wick::test
