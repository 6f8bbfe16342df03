// Stands for the header of another library that a target in the same build uses.
#pragma once

#define TORCH_VERSION "the other library's"
