// A process group in a forked child, which has neither its thread nor a place in the job.
#include <optional>

#include "tests/support/forked.h"
#include "wick/dist.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

bool is_refused(const std::function<void()>& call) {
  try {
    call();
    return false;
  } catch (const Error& error) {
    return std::string_view(error.what()).find("fork") != std::string_view::npos;
  }
}

TEST_CASE("group: a forked child may destroy it but not use it, and the parent goes on") {
  NEEDS_FORK;
  std::optional<dist::ProcessGroup> group(dist::GroupOptions{});
  dist::Work work = group->all_reduce_async(ones(3));
  CHECK(holds_in_child([&] { return is_refused([&] { work.wait(); }); }));
  work.wait();
  CHECK(holds_in_child([&] { return is_refused([&] { group->barrier(); }); }));
  CHECK(holds_in_child([&] { return group.reset(), true; }));
  check_close(group->all_gather(ones(2)), ones({1, 2}));
}

}  // namespace
}  // namespace wick::test
