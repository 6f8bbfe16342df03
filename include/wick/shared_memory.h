// Tensors whose memory several processes on one host use. docs/distributed.md describes them.
#pragma once

#include <string>
#include <vector>

#include "wick/tensor.h"

namespace wick::multiprocessing {

/// "file_descriptor", the default, and "file_system", whose tensors have names and hold no descriptors. With both, the
/// system frees the memory when its last user drops it or ends, however that happens.
std::vector<std::string> get_all_sharing_strategies();
/// The one that is in use.
std::string get_sharing_strategy();
/// Chooses one for the tensors that are shared from now on.
void set_sharing_strategy(const std::string& strategy);

/// Moves a dense CPU tensor, with all its views, to shared memory, unless it is there. Earlier results of data_ptr()
/// are then no longer valid. A forked child shares it as it is.
const Tensor& share_memory_(const Tensor& tensor);
/// Whether its memory is of that kind.
bool is_shared(const Tensor& tensor);

/// Shares a tensor and sends it over a Unix socket. With "file_system", some process must hold it until it is received.
void send_tensor(int socket, const Tensor& tensor);
/// Waits for a tensor over the same memory. It requires no gradient.
Tensor receive_tensor(int socket);

/// A text by which the same user's processes can open a tensor, as long as any process holds it. If the tensor is not
/// yet shared, this shares it by "file_system".
std::string shared_name(const Tensor& tensor);
/// A tensor over the memory that such a text names.
Tensor open_shared(const std::string& name);

}  // namespace wick::multiprocessing
