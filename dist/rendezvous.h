// How the ranks find each other: each connects to rank 0.
#pragma once

#include "dist/link.h"
#include "wick/dist/process_group.h"

namespace wick::dist {

struct Rendezvous {
  std::vector<Link> links;  // rank 0 has one to each other rank, by its number; the others have only links[0]
  std::string address;      // this rank's own, as the others can reach it
};

Rendezvous meet(const GroupOptions& options);

// "rank 1" or "ranks 1, 2 and 5".
std::string name_ranks(const std::vector<int>& ranks);

}  // namespace wick::dist
