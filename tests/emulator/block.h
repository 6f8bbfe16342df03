// Runs the threads of a block as fibers, one block at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace wick::emulator {

inline constexpr int kLanes = 32;

// Runs body() for each thread of each block. Gives what went wrong, or nothing.
std::string run_grid(int64_t blocks, int thread_count, size_t shared_bytes, const std::function<void()>& body);

// The rest is for the running thread.
unsigned thread_index();
unsigned block_index();
void* block_memory();

// Waits for all threads of the block, which must come from the same place in the source.
void block_barrier(const char* file, int line);
void warp_barrier();

// Waits for all lanes of the warp. One of them then calls `exchange` with what each has passed. It orders no memory.
using Exchange = void (*)(void* const* lanes);
void warp_exchange(Exchange exchange, void* mine);

// Asynchronous copies, whose destination holds NaN until the wait.
void start_copy(void* to, const void* from, int bytes);
void commit_group();
void finish_groups(int pending);

}  // namespace wick::emulator
