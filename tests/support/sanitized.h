// Whether the program has a sanitizer. No macro tells, since a test need not be instrumented where the library is.
#pragma once

extern "C" [[gnu::weak]] void __sanitizer_print_stack_trace();

namespace wick::test {

inline bool is_sanitized() { return __sanitizer_print_stack_trace != nullptr; }

}  // namespace wick::test
