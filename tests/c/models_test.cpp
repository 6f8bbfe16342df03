// Each kind of model gives through the C API what it gives in C++.
#include <png.h>

#include <thread>

#include "models/language/gguf_files.h"
#include "tests/c/host.h"
#include "wick/models/generation.h"

namespace wick::test {

TEST_CASE("a language model gives its logits, in each format of weights") {
  for (const char* type : kModelTypes) {
    const TempDir folder;
    tiny_model(type).save(folder.path());
    for (const auto& [constant, dtype] :
         {std::pair{WICK_FLOAT32, kFloat32}, {WICK_FLOAT16, kFloat16}, {WICK_INT8, kInt8}}) {
      const wick_model_options options{.size = sizeof options, .weights = constant, .device = "cpu"};
      const auto model = open(folder.path(), &options);
      const NoGradGuard no_grad;
      const models::LanguageModel own = models::LanguageModel::load(folder.path(), {dtype});
      check_close(predict(model, tensor({{1, 2, 3}, {4, 5, 6}})),
                  own.logits({{{1, 2, 3}, {4, 5, 6}}}).view({2, 3, 257}), 0, 0);
      check_close(predict(model, tensor({4, 5, 6}, kInt32)), own.logits({{{4, 5, 6}}}), 0, 0);
    }
  }
}

TEST_CASE("a GGUF file opens, and a block format is asked for by its name") {
  const TempDir folder;
  tiny_model("llama").save(folder.path());
  const models::LanguageModel own = models::LanguageModel::load(folder.path(), {kQ4_0});
  models::write_gguf(own, folder.path("m.gguf"));
  const Tensor expected = own.logits({{{4, 5, 6}}}).detach();
  check_close(predict(open(folder.path("m.gguf")), tensor({4, 5, 6})), expected, 0, 0);
  wick_model_options options{.size = sizeof options, .weight_type = "q4_0"};
  check_close(predict(open(folder.path(), &options), tensor({4, 5, 6})), expected, 0, 0);

  options.weight_type = "q3_k";
  wick_model* model = nullptr;
  CHECK(wick_model_load(folder.path().c_str(), &options, &model) == WICK_MISUSE);
  options.size = offsetof(wick_model_options, kv_cache);  // of a program that knows neither field
  open(folder.path(), &options);
}

TEST_CASE("the KV cache has the type that is asked for") {
  const TempDir folder;
  tiny_model("llama", {{"head_dim", 1024}}).save(folder.path());
  wick_model_options options{.size = sizeof options, .weights = WICK_INT8};
  const auto peak_of_generating = [&](wick_dtype type) {
    options.kv_cache = type;
    const auto model = open(folder.path(), &options);
    const wick_generate_options how{.size = sizeof how, .max_tokens = 40, .ignore_eos = 1};
    REQUIRE_OK(wick_reset_peak_memory_stats("cpu"));
    REQUIRE_OK(wick_generate(model, "a", &how, nullptr, nullptr));
    wick_memory_stats stats{.size = sizeof stats};
    REQUIRE_OK(wick_get_memory_stats("cpu", &stats));
    return stats.peak_allocated - stats.allocated;
  };
  CHECK(peak_of_generating(WICK_FLOAT32) > 5 * peak_of_generating(WICK_FLOAT16) / 4);
  options.kv_cache = WICK_INT8;
  wick_model* model = nullptr;
  CHECK_FAILS(wick_model_load(folder.path().c_str(), &options, &model), WICK_FAILED, "float16 or float32, not int8");
}

TEST_CASE("text becomes tokens and comes back") {
  const auto model = twin_of(tiny_model("gpt2"));
  wick_tensor* tokens = nullptr;
  REQUIRE_OK(wick_tokenize(model, "aé", &tokens));
  const Owned owner(tokens);
  check_close(values_of(tokens), tensor({0x61, 0xC3, 0xA9}));
  char* text = nullptr;
  REQUIRE_OK(wick_detokenize(model, tokens, &text));
  CHECK(std::string(Owned(text).get()) == "aé");
  CHECK_FAILS(wick_tokenize(model, "\xFF", &tokens), WICK_FAILED, "UTF-8");
}

TEST_CASE("generation streams its tokens, and the callback can stop it") {
  const models::LanguageModel own = tiny_model("llama");
  const auto model = twin_of(own);
  const models::Completion expected = models::generate(
      own, {"ab"}, {.max_tokens = 20, .temperature = 0.8, .top_k = 50, .top_p = 0.9, .seed = 5, .ignore_eos = true})[0];
  struct Seen {
    size_t stop_after = 0;
    std::vector<int64_t> tokens;
    std::string text;
  } seen;
  wick_generate_options options{.size = sizeof options,
                                .user = &seen,
                                .max_tokens = 20,
                                .temperature = 0.8,
                                .top_k = 50,
                                .top_p = 0.9,
                                .seed = 5,
                                .ignore_eos = 1};
  options.on_token = [](void* user, int64_t token, const char* text, size_t length) {
    Seen& so_far = *static_cast<Seen*>(user);
    so_far.tokens.push_back(token);
    so_far.text.append(text, length);
    return so_far.tokens.size() == so_far.stop_after ? 1 : 0;
  };
  wick_finish finish = 0;
  CHECK(continuation(model, "ab", &options, &finish) == expected.text);
  CHECK((seen.tokens == expected.tokens && seen.text == expected.text && finish == WICK_FINISH_LENGTH));

  seen = {.stop_after = 4};
  const std::string start = continuation(model, "ab", &options, &finish);
  CHECK(seen.tokens == std::vector(expected.tokens.begin(), expected.tokens.begin() + 4));
  CHECK((start == seen.text && finish == WICK_FINISH_CANCELLED));

  const size_t place = expected.text.find_first_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
  REQUIRE(place != std::string::npos);
  const std::string letter = expected.text.substr(place, 1);
  const char* const stop = letter.c_str();
  options.stop = &stop;
  options.stop_count = 1;
  seen = {};
  continuation(model, "ab", &options, &finish);
  CHECK((seen.text == expected.text.substr(0, place) && finish == WICK_FINISH_STOP));
}

TEST_CASE("a callback that throws, uses the model or frees it does no harm") {
  auto model = twin_of(tiny_model("gpt2"));
  wick_generate_options options{.size = sizeof options, .user = &model, .max_tokens = 4, .ignore_eos = 1};
  const std::string expected = continuation(model, "a", &options);
  options.on_token = [](void*, int64_t, const char*, size_t) -> int { throw 7; };
  CHECK_FAILS(wick_generate(model, "a", &options, nullptr, nullptr), WICK_FAILED, "a callback threw");
  options.on_token = [](void* user, int64_t, const char*, size_t) {
    CHECK_FAILS(wick_adapter_add(*static_cast<Owned<wick_model>*>(user), "a", nullptr), WICK_MISUSE,
                "a callback must not");
    return 0;
  };
  CHECK(continuation(model, "a", &options) == expected);
  options.on_token = [](void* user, int64_t, const char*, size_t) {
    static_cast<Owned<wick_model>*>(user)->reset();
    return 0;
  };
  CHECK(continuation(model, "a", &options) == expected);
}

TEST_CASE("threads take turns at one model") {
  const auto model = twin_of(tiny_model("llama"));
  const std::string expected = continuation(model, "abc");
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (const char* name : {"a", "b", "c"}) {
    threads.emplace_back([&, name] {
      for (int round = 0; round < 3; ++round) {
        CHECK(wick_adapter_add(model, name, nullptr) == WICK_OK);  // a new one changes no result
        CHECK(continuation(model, "abc") == expected);
        CHECK(wick_adapter_remove(model, name) == WICK_OK);
      }
    });
  }
}

TEST_CASE("an image classifier takes batches, interleaved pixels and files") {
  models::ImageClassifier own = tiny_classifier();
  const auto model = twin_of(own);
  wick_model_info info{.size = sizeof info};
  REQUIRE_OK(wick_model_get_info(model, &info));
  CHECK((info.kind == WICK_IMAGE_CLASSIFIER && info.classes == 3 && info.channels == 3 && info.height == 8));
  const Tensor batch = rand({2, 3, 8, 8});
  check_close(predict(model, batch), own.network()(batch).detach());

  const Tensor pixels = randint(256, {10, 12, 3}, kUInt8);
  const Tensor image = pixels.permute({2, 0, 1});
  const std::vector<models::ClassProbability> expected = own.predict(image.contiguous(), 2);
  wick_class top[2];
  REQUIRE_OK(wick_classify(model, wrap(image), 2, top));
  for (int i = 0; i < 2; ++i) {
    CHECK((top[i].index == expected[i].index && top[i].label == expected[i].label));
    CHECK(top[i].probability == doctest::Approx(expected[i].probability));
  }

  const TempDir folder;
  const std::string path = folder.path("image.png");
  png_image png{.version = PNG_IMAGE_VERSION, .width = 12, .height = 10, .format = PNG_FORMAT_RGB};
  REQUIRE(png_image_write_to_file(&png, path.c_str(), 0, pixels.data_ptr(), 0, nullptr) != 0);
  const std::string bytes = read_file(path);
  wick_tensor* decoded = nullptr;
  REQUIRE_OK(wick_image_read(path.c_str(), &decoded));
  check_close(values_of(Owned(decoded)), image);
  REQUIRE_OK(wick_image_decode(bytes.data(), bytes.size(), &decoded));
  check_close(values_of(Owned(decoded)), image);
  CHECK(wick_image_decode(bytes.data(), bytes.size() / 2, &decoded) == WICK_FAILED);

  CHECK_FAILS(wick_classify(model, wrap(image), 4, top), WICK_FAILED, "from 1 to the 3 classes, not 4");
  CHECK_FAILS(wick_classify(model, wrap(image), 1, nullptr), WICK_MISUSE, "classes is null");
  CHECK_FAILS(wick_classify(model, wrap(batch), 1, top), WICK_FAILED, "uint8");
  CHECK_FAILS(wick_predict(model, wrap(image), &decoded), WICK_FAILED, "[batch, 3, 8, 8], not uint8 [3, 10, 12]");
}

TEST_CASE("an inflector gives forms") {
  models::Inflector own = tiny_inflector();
  const auto model = twin_of(own);
  CHECK(form_of(model, "öl", "N;PL") == own.predict("öl", "N;PL").form);
  const models::Inflection expected = own.predict("go", "V;SG", {.beam_size = 3});
  const wick_inflect_options options{.size = sizeof options, .beam_size = 3};
  char* form = nullptr;
  double log_probability = 0;
  REQUIRE_OK(wick_inflect(model, "go", "V;SG", &options, &form, &log_probability));
  CHECK((Owned(form).get() == expected.form && log_probability == expected.log_probability));
  CHECK_FAILS(wick_inflect(model, nullptr, "V", nullptr, &form, nullptr), WICK_MISUSE, "lemma is null");
  CHECK_FAILS(wick_inflect(model, "go", nullptr, nullptr, &form, nullptr), WICK_MISUSE, "tags is null");
  CHECK_FAILS(wick_generate(model, "go", nullptr, nullptr, nullptr), WICK_MISUSE,
              "this is for a language model, but the model is an inflector");
}

TEST_CASE("adapters are loaded, chosen, merged into a saved model and removed") {
  const models::LanguageModel own = tiny_model("gpt2");
  const auto model = twin_of(own);
  const Tensor tokens = tensor({1, 2, 3});
  const Tensor bare = predict(model, tokens);
  const TempDir folder;
  add_random_adapter(own.adapters(), "a", everywhere(2));
  own.save_adapter("a", folder.path("adapter"));
  const Tensor adapted = own.logits({{{1, 2, 3}}}).detach();
  REQUIRE_FALSE(mismatch(adapted, bare, 0.01, 0.01).empty());

  REQUIRE_OK(wick_adapter_load(model, "a", folder.path("adapter").c_str()));
  check_close(predict(model, tokens), adapted, 1e-5, 1e-5);
  REQUIRE_OK(wick_adapter_add(model, "linear", nullptr));
  REQUIRE_OK(wick_adapter_save(model, "linear", folder.path("a.gguf").c_str()));
  REQUIRE_OK(wick_adapter_remove(model, "linear"));
  REQUIRE_OK(wick_adapter_load(model, "linear", folder.path("a.gguf").c_str()));
  REQUIRE_OK(wick_adapter_remove(model, "linear"));
  REQUIRE_OK(wick_model_save(model, folder.path("merged").c_str()));
  check_close(predict(open(folder.path("merged")), tokens), adapted, 1e-4, 1e-4);
  CHECK_FAILS(wick_model_save(model, folder.write("file", "").c_str()), WICK_FAILED, "this is a file");

  REQUIRE_OK(wick_adapter_activate(model, ""));
  check_close(predict(model, tokens), bare, 1e-5, 1e-5);
  CHECK_FAILS(wick_model_save(model, folder.path("bare").c_str()), WICK_FAILED, "none is active");
  CHECK_FAILS(wick_adapter_activate(model, "b"), WICK_FAILED, "\"b\"");
  const wick_adapter_options misspelt{.size = sizeof misspelt, .targets = "c_attn,c_fx"};
  CHECK_FAILS(wick_adapter_add(model, "b", &misspelt), WICK_FAILED,
              "no module \"c_fx\"; name some of c_attn, c_fc, c_proj");
  REQUIRE_OK(wick_adapter_remove(model, "a"));
  REQUIRE_OK(wick_model_save(model, folder.path("bare").c_str()));
  check_close(predict(open(folder.path("bare")), tokens), bare, 0, 0);
}

TEST_CASE("what cannot be loaded or run is explained") {
  const TempDir folder;
  wick_model* loaded = nullptr;
  CHECK_FAILS(wick_model_load(folder.path().c_str(), nullptr, &loaded), WICK_FAILED, "it has no config.json");
  tiny_classifier().save(folder.path());
  wick_model_options options{.size = sizeof options, .weights = WICK_INT8};
  CHECK_FAILS(wick_model_load(folder.path().c_str(), &options, &loaded), WICK_FAILED, "cannot hold its weights");
  options = {.size = sizeof options, .device = "cuda:99"};
  CHECK_FAILS(wick_model_load(folder.path().c_str(), &options, &loaded), WICK_FAILED, "cuda:99");
  folder.write("model.safetensors", "damaged");
  CHECK_FAILS(wick_model_load(folder.path().c_str(), nullptr, &loaded), WICK_FAILED, "model.safetensors");

  const auto model = twin_of(tiny_model("gpt2"));
  wick_tensor* logits = nullptr;
  CHECK_FAILS(wick_predict(model, wrap(tensor({1, 257})), &logits), WICK_FAILED, "the token 257");
  CHECK_FAILS(wick_predict(model, wrap(zeros({2})), &logits), WICK_FAILED, "not float32 [2]");
  CHECK_FAILS(wick_predict(model, wrap(zeros({49}, kInt64)), &logits), WICK_FAILED, "context of 48");
  CHECK_FAILS(wick_predict(model, wrap(zeros({0}, kInt64)), &logits), WICK_FAILED, "is empty");
  const wick_generate_options cold{.size = sizeof cold, .temperature = -1};
  CHECK_FAILS(wick_generate(model, "a", &cold, nullptr, nullptr), WICK_FAILED, "temperature");
}

}  // namespace wick::test
