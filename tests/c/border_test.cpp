// The rules of the C API: its symbols, errors, sized structs, tensors and settings.
#include <cstdio>
#include <thread>

#include "tests/c/host.h"
#include "wick/onnx/operators.h"

namespace wick::test {
namespace {

std::string output_of(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::string text;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) text += static_cast<char>(c);
  REQUIRE(pclose(pipe) == 0);
  return text;
}

}  // namespace

TEST_CASE("the library exports what c.h declares and nothing else") {
  const std::string declared =
      output_of(R"(grep '^[a-z]' include/wick/c.h | grep -o 'wick_[a-z_]*(' | tr -d '(' | sort)");
  CHECK(declared.find("wick_model_load\n") != std::string::npos);
  const std::string exported = "nm -D --defined-only '" WICK_C_LIBRARY "' | cut -d ' ' -f 3 | ";
  CHECK(output_of(exported + "grep -v '^wick_onnx_op_' | sort") == declared);
  CHECK(std::stoul(output_of(exported + "grep -c '^wick_onnx_op_'")) == onnx::all_operators().size());
  const std::string dynamic = output_of("readelf -d '" WICK_C_LIBRARY "'");
  CHECK(dynamic.find("[libwick_c.so.0]") != std::string::npos);
  CHECK(dynamic.find("libgloo") == std::string::npos);
  CHECK(dynamic.find("httplib") == std::string::npos);
}

TEST_CASE("the constants and the layouts of the structs never change") {
  CHECK(std::vector<int>{WICK_OK, WICK_FAILED, WICK_MISUSE, WICK_OUT_OF_MEMORY} == std::vector{0, 1, 2, 3});
  CHECK(std::vector<int>{WICK_BOOL, WICK_INT64, WICK_FLOAT32, WICK_FLOAT64} == std::vector{1, 5, 8, 9});
  // The last field of each, on 64-bit machines. New fields may only follow these.
  CHECK(offsetof(wick_memory_stats, limit) == 40);
  CHECK(offsetof(wick_allocator, user) == 24);
  CHECK(offsetof(wick_executor, user) == 16);
  CHECK(offsetof(wick_tensor_info, strides) == 32);
  CHECK(offsetof(wick_model_options, device) == 16);
  CHECK(offsetof(wick_model_options, weight_type) == 32);
  CHECK(offsetof(wick_model_info, width) == 56);
  CHECK(offsetof(wick_inflect_options, beam_size) == 8);
  CHECK(offsetof(wick_generate_options, ignore_eos) == 80);
  CHECK(offsetof(wick_adapter_options, targets) == 32);
  CHECK(offsetof(wick_trainer_options, warmup) == 64);
  CHECK(sizeof(wick_class) == 24);
}

TEST_CASE("each thread has its own last error, which a success leaves alone") {
  CHECK(std::string(wick_version()) == version());
  CHECK_FAILS(wick_set_num_threads(-3), WICK_FAILED, "wick_set_num_threads: ");
  const std::string mine = wick_last_error();
  std::thread([] {
    CHECK(std::string(wick_last_error()).empty());
    CHECK_FAILS(wick_get_num_threads(nullptr), WICK_MISUSE, "wick_get_num_threads: count is null");
  }).join();
  REQUIRE_OK(wick_empty_cache("cpu"));
  CHECK(wick_last_error() == mine);
}

TEST_CASE("a long error is cut between two characters") {
  const TempDir folder;
  for (std::string path : {folder.path(""), folder.path("x")}) {
    for (int i = 0; i < 1500; ++i) path += "é";
    wick_tensor* image = nullptr;
    CHECK(wick_image_read(path.c_str(), &image) == WICK_FAILED);
    CHECK(std::string(wick_last_error()).ends_with("é..."));
  }
}

TEST_CASE("a null pointer is an error that names it, and leaves a null result") {
  const auto model = twin_of(tiny_model("gpt2"));
  const Tensor ids = tensor({1, 2});
  const auto tokens = wrap(ids);
  REQUIRE_OK(wick_adapter_add(model, "a", nullptr));
  wick_trainer* trainer = nullptr;
  REQUIRE_OK(wick_trainer_create(model, "a", nullptr, &trainer));
  const Owned owner(trainer);
  wick_model* loaded = model;
  wick_tensor* made = tokens;
  char letter = 0;
  char* text = &letter;
  const char* const none = nullptr;
  wick_class top;
  const int64_t two = 2;

#define CHECK_NULL(call, name) CHECK_FAILS(call, WICK_MISUSE, ": " name " is null")
  CHECK_NULL(wick_get_memory_stats(nullptr, nullptr), "stats");
  CHECK_NULL(wick_tensor_wrap(nullptr, WICK_INT8, 1, &two, nullptr, &made), "data");
  CHECK_NULL(wick_tensor_wrap(&letter, WICK_INT8, 1, nullptr, nullptr, &made), "sizes");
  CHECK_NULL(wick_tensor_wrap(&letter, WICK_INT8, 0, nullptr, nullptr, nullptr), "tensor");
  CHECK_NULL(wick_tensor_get_info(nullptr, nullptr), "tensor");
  CHECK_NULL(wick_tensor_get_info(tokens, nullptr), "info");
  CHECK_NULL(wick_tensor_copy(nullptr, tokens), "destination");
  CHECK_NULL(wick_tensor_copy(tokens, nullptr), "source");
  CHECK_NULL(wick_image_read(nullptr, &made), "path");
  CHECK_NULL(wick_image_decode(nullptr, 4, &made), "bytes");
  CHECK_NULL(wick_model_load(nullptr, nullptr, &loaded), "source");
  CHECK_NULL(wick_model_load(".", nullptr, nullptr), "model");
  CHECK_NULL(wick_model_get_info(nullptr, nullptr), "model");
  CHECK_NULL(wick_model_get_info(model, nullptr), "info");
  CHECK_NULL(wick_model_save(nullptr, "x"), "model");
  CHECK_NULL(wick_model_save(model, nullptr), "folder");
  CHECK_NULL(wick_predict(nullptr, tokens, &made), "model");
  CHECK_NULL(wick_predict(model, nullptr, &made), "input");
  CHECK_NULL(wick_predict(model, tokens, nullptr), "logits");
  CHECK_NULL(wick_classify(nullptr, tokens, 1, &top), "model");
  CHECK_NULL(wick_inflect(nullptr, "a", "V", nullptr, &text, nullptr), "model");
  CHECK_NULL(wick_tokenize(nullptr, "a", &made), "model");
  CHECK_NULL(wick_tokenize(model, nullptr, &made), "text");
  CHECK_NULL(wick_detokenize(model, nullptr, &text), "tokens");
  CHECK_NULL(wick_generate(nullptr, "a", nullptr, &text, nullptr), "model");
  CHECK_NULL(wick_generate(model, nullptr, nullptr, &text, nullptr), "prompt");
  CHECK_NULL(wick_adapter_add(model, nullptr, nullptr), "name");
  CHECK_NULL(wick_adapter_load(model, nullptr, "."), "name");
  CHECK_NULL(wick_adapter_load(model, "b", nullptr), "source");
  CHECK_NULL(wick_adapter_save(model, "a", nullptr), "folder");
  CHECK_NULL(wick_adapter_activate(model, nullptr), "name");
  CHECK_NULL(wick_adapter_remove(model, nullptr), "name");
  CHECK_NULL(wick_train_texts(nullptr, nullptr, &none, 1, nullptr), "trainer");
  CHECK_NULL(wick_train_texts(trainer, nullptr, nullptr, 1, nullptr), "texts");
  CHECK_NULL(wick_train_texts(trainer, &none, &none, 1, nullptr), "prompts[0]");
  CHECK_NULL(wick_train_images(nullptr, nullptr, nullptr, 1, nullptr), "trainer");
  CHECK_NULL(wick_train_forms(nullptr, nullptr, nullptr, nullptr, 1, nullptr), "trainer");
  CHECK_NULL(wick_trainer_create(model, nullptr, nullptr, &trainer), "adapter");
  CHECK((made == nullptr && loaded == nullptr && text == nullptr && trainer == nullptr));
  wick_tensor_free(nullptr);
  wick_model_free(nullptr);
  wick_trainer_free(nullptr);
  wick_text_free(nullptr);
}

TEST_CASE("structs of older and newer programs are read and written by their size") {
  const auto model = twin_of(tiny_model("gpt2"));
  wick_generate_options options{.size = sizeof options, .max_tokens = 3};
  const std::string three = continuation(model, "a", &options);

  options.size = offsetof(wick_generate_options, temperature);
  options.temperature = -1;  // beyond the size, so it is not read
  CHECK(continuation(model, "a", &options) == three);
  for (const size_t size : {0, 13, 1 << 20}) {
    options.size = size;
    CHECK_FAILS(wick_generate(model, "a", &options, nullptr, nullptr), WICK_MISUSE, "options->size must be");
  }

  struct {
    wick_generate_options known;
    int64_t later;
  } newer{{.size = sizeof newer, .max_tokens = 3}, 0};
  CHECK(continuation(model, "a", &newer.known) == three);
  newer.later = 1;
  CHECK_FAILS(wick_generate(model, "a", &newer.known, nullptr, nullptr), WICK_MISUSE, "does not know");

  wick_model_info older{.size = offsetof(wick_model_info, context), .context = -7};
  REQUIRE_OK(wick_model_get_info(model, &older));
  CHECK((older.vocab_size == 257 && older.context == -7 && older.size == offsetof(wick_model_info, context)));
  struct {
    wick_model_info known;
    int64_t later;
  } longer{{.size = sizeof longer}, -7};
  REQUIRE_OK(wick_model_get_info(model, &longer.known));
  CHECK((longer.known.context == 48 && longer.later == 0));
}

TEST_CASE("a tensor lies over the caller's memory") {
  float numbers[6] = {0, 1, 2, 3, 4, 5};
  const int64_t sizes[2] = {2, 3};
  const int64_t by_column[2] = {1, 2};
  const int64_t before = stats().allocated;
  wick_tensor* columns = nullptr;
  REQUIRE_OK(wick_tensor_wrap(numbers, WICK_FLOAT32, 2, sizes, by_column, &columns));
  const Owned first(columns);
  int32_t whole[6] = {};
  wick_tensor* rows = nullptr;
  REQUIRE_OK(wick_tensor_wrap(whole, WICK_INT32, 2, sizes, nullptr, &rows));
  const Owned second(rows);
  CHECK(stats().allocated == before);

  numbers[5] = 50;
  REQUIRE_OK(wick_tensor_copy(rows, columns));
  CHECK(std::vector(whole, whole + 6) == std::vector{0, 2, 4, 1, 3, 50});
  wick_tensor_info info{.size = sizeof info};
  REQUIRE_OK(wick_tensor_get_info(rows, &info));
  CHECK(
      (info.data == whole && info.dtype == WICK_INT32 && info.dims == 2 && info.sizes[1] == 3 && info.strides[0] == 3));

  uint16_t one = 0x3C00;  // as a float16; as a bfloat16 it is 2^-7
  for (const auto& [dtype, value] : {std::pair{WICK_FLOAT16, 1.0}, {WICK_BFLOAT16, 0x1p-7}}) {
    wick_tensor* scalar = nullptr;
    REQUIRE_OK(wick_tensor_wrap(&one, dtype, 0, nullptr, nullptr, &scalar));
    CHECK(values_of(Owned(scalar)).item<double>() == value);
  }
}

TEST_CASE("a tensor that cannot be is refused") {
  alignas(8) char bytes[16] = {};
  const int64_t two = 2;
  const int64_t negative = -1;
  const int64_t huge[2] = {INT64_MAX, INT64_MAX};
  const int64_t square[2] = {2, 2};
  wick_tensor* made = nullptr;
  CHECK_FAILS(wick_tensor_wrap(bytes, 0, 1, &two, nullptr, &made), WICK_MISUSE, "dtype is 0");
  CHECK_FAILS(wick_tensor_wrap(bytes, 10, 1, &two, nullptr, &made), WICK_MISUSE, "no wick_dtype");
  CHECK_FAILS(wick_tensor_wrap(bytes, WICK_INT8, 9, &two, nullptr, &made), WICK_MISUSE, "dims must be from 0 to 8");
  CHECK_FAILS(wick_tensor_wrap(bytes, WICK_INT8, 1, &negative, nullptr, &made), WICK_FAILED, "negative");
  CHECK_FAILS(wick_tensor_wrap(bytes, WICK_INT8, 1, &two, &negative, &made), WICK_FAILED, "negative");
  CHECK_FAILS(wick_tensor_wrap(bytes + 1, WICK_FLOAT32, 1, &two, nullptr, &made), WICK_FAILED, "not aligned");
  CHECK(wick_tensor_wrap(bytes, WICK_INT8, 2, huge, nullptr, &made) == WICK_FAILED);
  CHECK(wick_tensor_wrap(bytes, WICK_INT8, 2, square, huge, &made) == WICK_FAILED);
  const Tensor x = zeros({2, 3});
  CHECK_FAILS(wick_tensor_copy(wrap(x), wrap(x[0])), WICK_FAILED, "the destination is [2, 3], but the source [3]");
}

TEST_CASE("a call over the memory limit fails, and the next one works") {
  const auto model = twin_of(tiny_model("llama"));
  const Tensor tokens = randint(256, {64, 48});
  const Tensor expected = predict(model, tokens);
  const int64_t idle = stats().allocated;
  CHECK(stats().peak_allocated >= idle + expected.nbytes());
  REQUIRE_OK(wick_empty_cache(nullptr));
  REQUIRE_OK(wick_reset_peak_memory_stats(nullptr));
  CHECK(stats().peak_allocated == idle);

  const int64_t limit = stats().reserved + expected.nbytes() / 4;
  REQUIRE_OK(wick_set_memory_limit(nullptr, limit));
  wick_tensor* logits = nullptr;
  CHECK_FAILS(wick_predict(model, wrap(tokens), &logits), WICK_OUT_OF_MEMORY, "limit");
  CHECK((stats().limit == limit && stats().peak_reserved <= limit && stats().allocated == idle));
  REQUIRE_OK(wick_set_memory_limit("cpu", 0));
  check_close(predict(model, tokens), expected, 0, 0);
  CHECK_FAILS(wick_set_memory_limit("tpu", 1), WICK_FAILED, "tpu");
}

TEST_CASE("the host's allocator supplies the memory and gets all of it back") {
  struct Ledger {
    int64_t calls = 0;
    int64_t bytes = 0;
    bool refuses = false;
  } ledger;
  wick_allocator allocator{.size = sizeof allocator, .user = &ledger};
  allocator.allocate = [](void* user, size_t bytes, size_t alignment) -> void* {
    Ledger& own = *static_cast<Ledger*>(user);
    if (own.refuses) return nullptr;
    ++own.calls;
    own.bytes += static_cast<int64_t>(bytes);
    return std::aligned_alloc(alignment, bytes);
  };
  CHECK_FAILS(wick_set_allocator(&allocator), WICK_MISUSE, "allocator->release is null");
  allocator.release = [](void* user, void* memory, size_t bytes) {
    static_cast<Ledger*>(user)->bytes -= static_cast<int64_t>(bytes);
    std::free(memory);
  };
  const auto model = twin_of(tiny_model("gpt2"));
  const std::string expected = continuation(model, "abc");
  REQUIRE_OK(wick_set_allocator(&allocator));
  CHECK(continuation(model, "abc") == expected);
  ledger.refuses = true;
  CHECK(wick_generate(model, "abc", nullptr, nullptr, nullptr) == WICK_OUT_OF_MEMORY);
  REQUIRE_OK(wick_set_allocator(nullptr));
  CHECK(continuation(model, "abc") == expected);
  CHECK((ledger.calls > 0 && ledger.bytes == 0));
}

TEST_CASE("the host's executor runs the work, with the same results") {
  const auto model = twin_of(tiny_model("gpt2"));
  const Tensor tokens = randint(256, {64, 48});
  int32_t before = 0;
  int32_t threads = 0;
  REQUIRE_OK(wick_get_num_threads(&before));
  REQUIRE_OK(wick_set_num_threads(3));
  REQUIRE_OK(wick_get_num_threads(&threads));
  CHECK(threads == 3);
  const Tensor expected = predict(model, tokens);

  int most = 0;
  wick_executor executor{.size = sizeof executor, .user = &most};
  executor.run = [](void* user, int count, void (*work)(void*, int), void* job) {
    *static_cast<int*>(user) = std::max(*static_cast<int*>(user), count);
    while (count > 0) work(job, --count);
  };
  REQUIRE_OK(wick_set_executor(&executor));
  check_close(predict(model, tokens), expected, 0, 0);
  REQUIRE_OK(wick_set_executor(nullptr));
  CHECK(std::exchange(most, 0) == 3);
  predict(model, tokens);
  CHECK(most == 0);
  REQUIRE_OK(wick_set_num_threads(before));
}

}  // namespace wick::test
