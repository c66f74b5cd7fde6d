// A provider that reads the real cloud, once, and only pretends to write to it.
//
// Steps and refusals come from the real provider. What a step leads to is known as far as the shared model goes, which
// is all the way for addresses and routes. A balancer's parts are its provider's secret, so after its first step it is
// simply taken to be as desired.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "operator/cloud/provider.h"

namespace claimant::admin {

// What would be done to one resource.
struct Work {
  // Of two, the later says more about a claim.
  enum class Action { kChange, kRetain, kCreate, kAdopt, kTakeOver, kDelete };

  Action action = Action::kChange;
  // Each is one write, in the words that the operator would log.
  std::vector<std::string> steps;
  // Whether there are certainly no more, and what any more would be for.
  bool complete = true;
  std::vector<std::string> then;
};

// Where dry providers tell what they were asked.
struct DryLog {
  // Of the last step, with the summary that the controller knows it by.
  std::optional<Work> work;
  std::string summary;
  // Of the first read that failed.
  std::optional<Error> error;
};

// For one thread. `log` must outlive it.
std::shared_ptr<cloud::Provider> MakeDryProvider(std::shared_ptr<cloud::Provider> real, DryLog& log);

}  // namespace claimant::admin
