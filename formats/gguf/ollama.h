// Ollama has a converter of its own, whose files of Gemma 3 differ from llama.cpp's.
#pragma once

#include "formats/gguf/file.h"

namespace wick::gguf {

// Gives such a file the keys and tensors that llama.cpp's converter would have written. Any other stays as it is.
void translate_ollama(File& file);

}  // namespace wick::gguf
