// wick-bench, with the library's variants and their rivals.
#include "bench/bench.h"

int main(int argc, char** argv) { return wick::bench::run(argc, argv); }
