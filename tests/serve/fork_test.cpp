// A forked child has a copy of a running server, but none of its threads.
#include <optional>

#include "tests/serve/running.h"
#include "tests/support/forked.h"
#include "tests/support/tiny_language_model.h"
#include "wick/serve/models.h"

namespace wick::test {
namespace {

TEST_CASE("fork: a child that drops its server ends, and the parent goes on serving") {
  NEEDS_FORK;
  std::optional<Running> running(std::make_shared<Reciprocal>());
  std::shared_ptr<serve::Deployable> language = serve::deploy(tiny_model("gpt2"));
  CHECK(holds_in_child([&] {
    running->server.stop();
    running.reset();
    language.reset();
    return true;
  }));
  check_answer(running->post(kInfer, x_of("[1, 1]", "[4]")), 200, "0.25");
}

}  // namespace
}  // namespace wick::test
