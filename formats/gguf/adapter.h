// A LoRA adapter as the GGUF file that llama.cpp takes with --lora, in both directions.
#pragma once

#include <string>

#include "formats/gguf/layout.h"
#include "wick/nn/lora.h"

namespace wick::gguf {

// Whether saving to this path makes such a file, and not a folder of PEFT's.
bool is_path_for_file(const std::string& path);

// Fails if llama.cpp could not apply the adapter, or if the path cannot be written or has a file that is no adapter.
void check_adapter(const std::string& path, const Layout& base, const nn::Adapters& adapters, const std::string& name);

// Makes those checks, and writes the file atomically, in float32.
void write_adapter(const std::string& path, const Layout& base, const nn::Adapters& adapters, const std::string& name);

// Whether a file has the matrices that this would write.
bool holds_adapter(const std::string& path, const Layout& base, const nn::Adapters& adapters, const std::string& name);

// Adds the adapter in a file.
void read_adapter(const std::string& path, const Layout& base, nn::Adapters& adapters, const std::string& name);

}  // namespace wick::gguf
