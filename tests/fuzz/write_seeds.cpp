// Writes the fuzzers' first inputs into a subfolder of the given folder for each.
#include <cstdio>
#include <filesystem>
#include <numeric>

#include "formats/gguf/file.h"
#include "models/language/gguf_files.h"
#include "onnx/file/reader.h"
#include "onnx/operator.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "tests/data/encode.h"
#include "tests/support/onnx_builder.h"
#include "wick/factories.h"
#include "wick/json.h"
#include "wick/onnx/operators.h"
#include "wick/safetensors.h"

namespace wick::test {
namespace {

void write_datasets(const std::string& folder) {
  const std::u16string wide = u"\uFEFFgå\tgick\tV;PST\r\n語\t𐌰語\tN;PL\r\n";
  const std::string utf16(reinterpret_cast<const char*>(wide.data()), wide.size() * 2);
  const std::string seeds[] = {
      "walk\twalked\tV;PST\ncafé\tlos cafe\u0301s\tN;PL\n",
      "\uFEFFSome words\r\n\r\nlemma,form,tags,remarks\r\n\"a,b\",\"c \"\"d\"\"\",V;1,x\r\n,,\r\n",
      "sep=;\rtags;word;inflected\r\"V;3\";\u1112\u1161;b\u00A0c;\r",
      "# Words\ngo\tV;PST\nbe\tV\n",
      "Wort\tBeugung\tMerkmale\nHaus\tHäuser\tN;PL\n",
      "g o <V;PST>\n\n<N> é\n\fw e n t\n\né s\n",
      utf16,
  };
  int count = 0;
  for (const std::string& seed : seeds) write_file(concat(folder, "/seed-", count++), seed);
}

void write_models(const std::string& folder) {
  const char* const changes[] = {
      R"({"model_type": "gpt2", "n_inner": 2})",
      R"({"attention_bias": true, "rope_scaling": {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1,
          "high_freq_factor": 4}})",
      R"({"model_type": "mistral", "sliding_window": 2, "hidden_size": 32})",
      R"({"model_type": "qwen2", "rope_scaling": {"rope_type": "yarn", "factor": 2, "beta_fast": 8}})",
      R"({"model_type": "qwen3", "tie_word_embeddings": false})",
      R"({"model_type": "gemma3_text", "final_logit_softcapping": 3, "rope_scaling": {"type": "linear", "factor": 2}})"};
  const Json sizes = Json::parse(R"({"model_type": "llama", "vocab_size": 3, "max_position_embeddings": 4,
      "num_hidden_layers": 1, "hidden_size": 2, "intermediate_size": 2, "num_attention_heads": 1,
      "num_key_value_heads": 1, "head_dim": 2})");
  const auto type_of = [](const models::GgufMatrix& matrix) {
    return WeightType(kQ4_0).for_rows_of(matrix.shape[1]).value_or(kFloat16);
  };
  int count = 0;
  for (const char* change : changes) {
    std::vector<std::pair<std::string, Json>> fields;
    for (const Json& object : {sizes, Json::parse(change)}) {
      for (const Json& field : object.fields()) fields.emplace_back(field.name(), field);
    }
    models::write_gguf(models::LanguageModel(Json::object(fields)), concat(folder, "/seed-", count++), {type_of});
  }

  // The first again, with each kind of tokenizer.
  using gguf::Value;
  gguf::File file(folder + "/seed-0");
  file.metadata.values.insert({{"tokenizer.ggml.tokens", Value::texts({"a", "<s>", "aa"})},
                               {"tokenizer.ggml.token_type", Value::integers({1, 3, 1})},
                               {"tokenizer.ggml.scores", Value::reals({0, 0, -1})},
                               {"tokenizer.ggml.merges", Value::texts({"a a"})},
                               {"tokenizer.ggml.pre", Value::text("gpt-2")},
                               {"tokenizer.ggml.eos_token_id", Value::count(1)},
                               {"tokenizer.chat_template", Value::text("{{ messages }}")}});
  for (const char* kind : {"gpt2", "llama"}) {
    file.metadata.values["tokenizer.ggml.model"] = Value::text(kind);
    gguf::write(concat(folder, "/seed-", count++), file.metadata, file.tensors,
                [](const gguf::TensorInfo& tensor, const gguf::Sink& sink) { sink(zeros(tensor.bytes(), kUInt8)); });
  }
}

void write_images(const std::string& folder) {
  int count = 0;
  const auto add = [&](const std::string& seed) { write_file(concat(folder, "/seed-", count++), seed); };
  Bytes ramp(9 * 10 * 8);
  std::iota(ramp.begin(), ramp.end(), uint8_t{0});
  for (const bool other : {false, true}) {
    for (const int channels : {1, 3, 4}) {
      const std::string exif = encode_exif(count % 8 + 1, other);
      add(encode_jpeg(9, 10, ramp,
                      {.channels = channels, .ycck = other && channels == 4, .progressive = other, .exif = exif}));
    }
    add(encode_webp(9, 10, ramp, {.lossy = other, .exif = other ? "" : encode_exif(6)}));
    for (const int type : {0, 2, 4, 6}) {
      const std::string png =
          encode_png(9, 10, ramp, {.color_type = type, .bits = other ? 16 : 8, .interlaced = other});
      add(std::string(png).insert(33, png_chunk("eXIf", encode_exif(count % 8 + 1, other))));
    }
  }
  add(encode_png(2, 1, {0, 1}, {.color_type = 3, .bits = 2, .palette = {1, 2, 3, 4, 5, 6}, .palette_alpha = {9}}));
  add(encode_idx({2, 2, 3}, "abcdefghijkl"));
  add(gzip(encode_idx({3}, "a")) + gzip("bc"));
}

// Each operator with a few kinds of input, and then graphs with the patterns that a plan fuses.
void write_graphs(const std::string& folder) {
  int count = 0;
  const auto add = [&](OnnxGraph& g, const std::string& result, const std::string& more = "") {
    g.output(result);
    write_file(concat(folder, "/seed-", count++), g.model(onnx::kNewestOpset) + more);
  };
  for (const onnx::Operator* op : onnx::all_operators()) {
    for (const Tensor& weight : {ones({2, 2, 2, 2}), ones(2), ones({}), ones(2, kInt64), ones({}, kInt64)}) {
      OnnxGraph g;
      Names inputs{g.input("x", {-1, 2, 2, 2})};
      while (std::ssize(inputs) < std::max(op->arity.required, std::min(op->arity.inputs, 2)))
        inputs.push_back(g.weight(weight));
      add(g, g.node(op->type, inputs));
    }
  }
  OnnxGraph cnn;
  const std::string image = cnn.input("x", {-1, 2, 4, 4});
  const std::string two = cnn.weight(ones(2));
  std::string y = cnn.node("Conv", {image, cnn.weight(ones({2, 2, 3, 3})), two},
                           {{"pads", Shape{1, 1, 1, 1}}, {"strides", Shape{1, 1}}, {"dilations", Shape{1, 1}}});
  y = cnn.node("Relu", {cnn.node("Add", {cnn.node("BatchNormalization", {y, two, two, two, two}), image})});
  y = cnn.node("Conv", {y, cnn.weight(ones({2, 1, 3, 3}))}, {{"group", 2}, {"auto_pad", "SAME_UPPER"}});
  y = cnn.node("Resize", {y, "", cnn.weight(tensor({1.0, 1.0, 2.0, 2.0}))}, {{"mode", "linear"}});
  y = cnn.node("MaxPool", {y}, {{"kernel_shape", Shape{7, 8}}, {"ceil_mode", 1}});
  add(cnn, cnn.node("Gemm", {cnn.node("Flatten", {y}, {{"axis", 1}}), cnn.weight(ones({2, 4})), two}, {{"transB", 1}}));

  OnnxGraph recurrent;
  add(recurrent, recurrent.node("LSTM",
                                {recurrent.input("x", {2, -1, 2}), recurrent.weight(ones({1, 4, 2})),
                                 recurrent.weight(ones({1, 4, 1}))},
                                {{"hidden_size", 1}, {"direction", "reverse"}, {"layout", 0}}));

  OnnxGraph branch;
  branch.output(branch.node("Constant", {}, {{"value", ones(2)}}));
  OnnxGraph choice;
  add(choice, choice.node("If", {choice.input("x", {}, kBool)}, {{"then_branch", branch}, {"else_branch", branch}}));

  OnnxGraph caller;
  const std::string function = proto_bytes(1, "f") + proto_bytes(4, "a") + proto_bytes(5, "b") +
                               proto_bytes(7, onnx_node("Relu", {"a"}, {"b"})) + proto_bytes(9, proto_integer(2, 21));
  add(caller, caller.node("f", {caller.input("x", {2})}), proto_bytes(25, function));
}

void write_requests(const std::string& folder) {
  using namespace std::string_literals;
  const std::string seeds[] = {
      // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): the first two take two lines each
      R"({"id":"a","inputs":[{"name":"f","datatype":"FP32","shape":[1,2],"data":[[-1e3,NaN]]},)"
      R"({"name":"t","datatype":"BYTES","shape":[1],"data":["\u00e9"]}],"outputs":[{"name":"f"},{"name":"t"}]})",
      R"({"inputs":[{"name":"i","datatype":"INT8","shape":[2,1,1],"data":[1,-2]},{"name":"b","datatype":"BOOL","shape":[],"data":[true]},)"
      R"({"name":"l","datatype":"INT64","shape":[1],"data":[9]}],"parameters":{"binary_data_output":true}})",
      R"({"inputs":[{"name":"h","datatype":"FP16","shape":[1],"parameters":{"binary_data_size":2}},)"
      R"({"name":"t","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5}}],)"
      R"("outputs":[{"name":"h","parameters":{"binary_data":true}},{"name":"t"}]})" +
          "\0ab\1\0\0\0c"s,
      R"({"model":"m","prompt":["a",[1]],"max_tokens":3,"temperature":0.5,"top_p":1,"top_k":-1,"seed":7,"n":2,"stop":["x"],)"
      R"("stream":true,"stream_options":{"include_usage":true},"echo":false,"logprobs":null,"best_of":1})",
      R"({"lora_name":"a","lora_path":"b","load_inplace":true})"};
  int count = 0;
  for (const std::string& seed : seeds) write_file(concat(folder, "/seed-", count++), seed);
}

void write_safetensors(const std::string& folder) {
  for (const DType dtype : {kBool, kUInt8, kInt8, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64}) {
    safetensors::save(concat(folder, "/seed-", dtype), {{"a", ones({2, 1}, dtype)}, {"b", ones({}, kInt8)}});
  }
  safetensors::save(folder + "/seed-metadata", {{"empty", empty({0, 3})}}, {{"key", "é\n"}});
  const std::string json = R"({"w":{"new":[{"x":null},-1.5],"dtype":"F16","shape":[],"data_offsets":[0,2]}})";
  write_file(folder + "/seed-unaligned", static_cast<char>(json.size()) + std::string(7, '\0') + json + "ab");
}

void write_templates(const std::string& folder, const std::string& references) {
  int count = 0;
  for (const Json& recorded : Json::read(references)["cases"].items())
    write_file(concat(folder, "/seed-", count++), recorded.items()[0].text());
}

}  // namespace
}  // namespace wick::test

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: write-fuzz-seeds FOLDER CHAT_REFERENCES\n", stderr);
    return 2;
  }
  const std::string folder = argv[1];
  for (const char* reader : {"/dataset", "/gguf", "/image", "/onnx", "/request", "/safetensors", "/template"})
    std::filesystem::create_directories(folder + reader);
  wick::test::write_datasets(folder + "/dataset");
  wick::test::write_models(folder + "/gguf");
  wick::test::write_images(folder + "/image");
  wick::test::write_graphs(folder + "/onnx");
  wick::test::write_requests(folder + "/request");
  wick::test::write_safetensors(folder + "/safetensors");
  wick::test::write_templates(folder + "/template", argv[2]);
}
