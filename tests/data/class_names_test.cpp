// New names for a model's classes never swap them.
#include "tests/support/check.h"
#include "wick/models/image_classifier.h"

namespace wick::test {
namespace {

using Names = std::vector<std::string>;

Names renamed(const Names& own, const Names& names, const std::map<std::string, std::string>& descriptions = {}) {
  models::ImageClassifier model({.num_classes = std::ssize(own),
                                 .classes = own,
                                 .descriptions = descriptions,
                                 .transform = {.channels = 1, .height = 8, .width = 8}});
  model.rename_classes(names);
  return model.config().classes;
}

TEST_CASE("A model's own names in another order are refused, however they are spelled") {
  const Names own = {"cat", "sea_lion", "émeu"};
  for (const Names& names :
       {Names{"sea_lion", "cat", "émeu"}, Names{"Sea Lion", "CAT", "Émeu"}, Names{"ÉMEU", "sea-lion", "kitten"}}) {
    check_throws([&] { renamed(own, names); }, "the model's own names in another order");
  }
  check_throws(
      [] {
        renamed({"cat", "dog"}, {"Dog", "Cat"});
      },
      "\"Dog\" stands for class 0, but is the model's class 1");
  check_throws([] { renamed({"0", "1", "10", "2"}, {"0", "1", "2", "10"}); }, "another order");
  check_throws([] { renamed({"n1", "n2"}, {"Dog", "Cat"}, {{"n1", "cat"}, {"n2", "dog"}}); }, "another order");
}

TEST_CASE("Classes may be respelled, translated or numbered anew") {
  for (const Names& names : {Names{"Cat", "DOG"}, Names{"gato", "perro"}})
    CHECK(renamed({"cat", "dog"}, names) == names);
  CHECK(renamed({"0", "1", "2"}, {"1", "2", "3"}) == Names{"1", "2", "3"});
  CHECK(renamed({"a", "A"}, {"a", "A"}) == Names{"a", "A"});
  check_throws([] { renamed({"a", "A"}, {"A", "a"}); }, "another order");
}

}  // namespace
}  // namespace wick::test
