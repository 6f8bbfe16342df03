// The plans of one model, by the layouts of their inputs, and the workspaces that they share. Threads may share it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "onnx/plan/plan.h"

namespace wick::onnx {

class PlanCache {
 public:
  struct Entry;

  // What one run is to do: replay `plan`, or else interpret the graph, and record that if `records` is set.
  struct Turn {
    std::shared_ptr<Entry> entry;
    std::shared_ptr<const Plan> plan;
    bool records = false;
    Workspace workspace;  // an idle one, if there is any
  };

  Turn begin(const std::vector<Tensor>& inputs);
  // After a replay that has gone through.
  void end(Turn& turn);
  // Sets the plan for the turn's inputs. Null says that none could be made, or that the old one has missed.
  void replace(const Turn& turn, std::shared_ptr<const Plan> plan);
  // Frees all plans and idle workspaces, and says whether there were any.
  bool clear();

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Entry>> entries_;  // the latest first
  std::vector<Workspace> idle_;
};

}  // namespace wick::onnx
