// The most that this machine can do on the present number of threads, measured.
#pragma once

#include <functional>

#include "wick/device.h"

namespace wick::bench {

// Each call measures a rate anew, for about a millisecond or more. Empty on a CPU for which wick has no SIMD code.
using Ceiling = std::function<double()>;

// Floating-point operations per second.
Ceiling fma_ceiling();

// Bytes read per second from an array of about this size, and so from the same level of cache.
Ceiling read_ceiling(double bytes);

// Bytes read and written per second by a GPU's copy that touches so many.
Ceiling copy_ceiling(double bytes, Device device);

}  // namespace wick::bench
