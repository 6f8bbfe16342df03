// A conversation whose KV cache stays on a GPU between turns.
#include "wick/models/chat.h"

#include "tests/gpu/gpu.h"
#include "tests/support/chat_model.h"

namespace wick::test {
namespace {

TEST_CASE("a chat on a GPU keeps its cache, and replies as on the CPU") {
  NEEDS_GPUS(1);
  models::Chat expected(chat_model());
  models::Chat actual(chat_model(2000, {.device = kCUDA}));
  for (const int64_t cached : {0, 18}) {
    const models::Completion reply = actual.reply("a", {.max_tokens = 2});
    CHECK(reply.tokens == expected.reply("a", {.max_tokens = 2}).tokens);
    CHECK(reply.cached_tokens == cached);
  }
}

}  // namespace
}  // namespace wick::test
