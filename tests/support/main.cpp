// The entry point that all test programs share.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "tests/support/check.h"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // SKIP_RETURN_CODE in tests/CMakeLists.txt
  const int status = doctest::Context(argc, argv).run();
  return status == 0 && wick::test::any_skipped() ? kSkipped : status;
}
