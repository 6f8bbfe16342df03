// The release of LibTorch whose interface these headers follow. wick::version() is wick's own.
#pragma once

#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 13
#define TORCH_VERSION_PATCH 0
#define TORCH_VERSION "2.13.0"

/// Lets a program tell that it is being built on wick.
#define WICK_TORCH 1
