// What a server of LoRA adapters is built from: tensor names, replacing modules, and an LRU cache.
#include <algorithm>
#include <string>
#include <vector>

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

TEST_SUITE_BEGIN("LoRA utilities");

TEST_CASE("a saved tensor's name gives its module and its matrix") {
  const std::pair<std::string, std::string> modules[] = {{"lm_head", ".lora_?.weight"},
                                                         {"model.embed_tokens", ".lora_embedding_?"},
                                                         {"model.layers.9.mlp.down_proj", ".lora_?.weight"}};
  for (const auto& [module, suffix] : modules) {
    for (const char matrix : {'A', 'B'}) {
      std::string name = "base_model.model." + module;
      name += suffix;
      name[name.find('?')] = matrix;
      const nn::AdapterTensorName parsed = nn::parse_adapter_name(name);
      CHECK(parsed.module == module);
      CHECK(parsed.is_a == (matrix == 'A'));
    }
  }
  check_throws([] { nn::parse_adapter_name("base_model.model.lm_head.weight"); }, "lm_head.weight");
  check_throws([] { nn::parse_adapter_name("base_model.model.lora_A.weight"); }, "not the name");
}

TEST_CASE("a replaced module is listed, and runs") {
  nn::Sequential inner;
  inner.push_back("dense1", nn::Linear(eye(2)));
  inner.push_back("dense2", nn::Linear(eye(2)));
  nn::Sequential model;
  model.push_back("dense1", nn::Linear(eye(2)));
  model.push_back("act1", nn::ReLU());
  model.push_back("seq1", std::move(inner));
  const Tensor x = tensor({-1.0, 2.0});
  check_close(model(x), tensor({0, 2}));

  const std::pair<std::string, std::shared_ptr<nn::Module>> changes[] = {
      {"act1", std::make_shared<nn::Sigmoid>()}, {"seq1.dense2", std::make_shared<nn::Linear>(3 * eye(2))}};
  for (const auto& [path, module] : changes) {
    model.replace_submodule(path, module);
    const auto listed = model.named_modules();
    CHECK(std::count(listed.begin(), listed.end(), std::pair(path, module.get())) == 1);
  }
  check_close(model(x), 3 * sigmoid(x));
}

TEST_CASE("an LRU cache evicts the oldest, and reports each removal") {
  for (const bool by_subscript : {false, true}) {
    int removals = 0;
    LruCache<int, int> cache(3, [&](int /*key*/, int /*value*/) { ++removals; });
    const auto put = [&](int key) { by_subscript ? cache[key] = 10 * key : cache.put(key, 10 * key); };
    const auto holds = [&](const std::vector<int>& keys, int removed) {
      std::vector<int> held = cache.keys();
      std::sort(held.begin(), held.end());
      return held == keys && cache.size() == keys.size() && removals == removed;
    };
    for (const int key : {1, 1, 2, 3}) put(key);
    CHECK(holds({1, 2, 3}, 0));
    put(4);
    CHECK(holds({2, 3, 4}, 1));
    CHECK((by_subscript ? cache[2] : *cache.get(2)) == 20);
    put(5);
    CHECK(holds({2, 4, 5}, 2));
    CHECK((by_subscript ? cache.erase(5) : cache.pop(5) == 50));
    CHECK(holds({2, 4}, 3));
    CHECK_FALSE((by_subscript ? cache.erase(10) : cache.pop(10).has_value()));
    CHECK(cache.get(10) == nullptr);
    CHECK(holds({2, 4}, 3));
    put(6);
    CHECK(holds({2, 4, 6}, 3));
    cache.remove_oldest();
    CHECK(holds({2, 6}, 4));
    cache.clear();
    CHECK(holds({}, 6));
  }
}

TEST_CASE("an LRU cache keeps what is pinned") {
  LruCache<std::string, std::unique_ptr<int>> cache(2);
  cache.put("a", std::make_unique<int>(1));
  cache.put("b", nullptr);
  cache.pin("a");
  cache.pin("a");
  CHECK(cache.contains("b"));
  cache.put("c", nullptr);
  CHECK(cache.keys() == std::vector<std::string>{"a", "c"});
  cache.pin("c");
  cache.unpin("a");
  check_throws([&] { cache.put("d", nullptr); }, "all entries are pinned");
  check_throws([&] { cache.pin("d"); }, "absent");
  CHECK(**cache.get("a") == 1);
  CHECK(cache.erase("c"));
  cache.unpin("a");
  check_throws([&] { cache.unpin("a"); }, "not pinned");
  CHECK_FALSE(LruCache<int, std::optional<int>>(1).erase(0));
}

TEST_SUITE_END();

}  // namespace
}  // namespace wick::test
