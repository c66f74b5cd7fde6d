// A provider's table of what its stock cloud controller knows. Each annotation and setting is followed, refuses the
// Service by name, or is one of the few that change nothing that a user sees. docs/reference/annotations.md is made
// from it.
#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "operator/cloud/annotation.h"

namespace claimant::cloud {

enum class Support { kFollowed, kRefused, kHarmless };

// What the Service controller writes into an annotation, as the stock controller does.
enum class Output { kNone, kBalancerId, kAddress };

// What is done with an annotation. Any function of an Annotation follows it, and so does one of its members.
struct Action {
  template <std::invocable<const Annotation&> Take>
  Action(Take function) : take(std::move(function)) {}

  // A blank value is taken too, and overrides a default. Otherwise it counts as absent, since templates leave blanks.
  Action EvenIfBlank() const;
  // It is also taken for a Service that has a floating IP on a node and no balancer. Any other annotation refuses such
  // a Service, and any other default does not apply to it.
  Action EvenOnNode() const;
  Action Writes(Output value) const;

  std::function<void(const Annotation&)> take;
  Support support = Support::kFollowed;
  std::string_view accepted;  // For the manual: the one value that is not refused.
  std::string_view option;    // The option that it sets, so that a message about that can name the annotation.
  bool takes_blank = false;
  bool on_node = false;
  Output output = Output::kNone;
};

Action SetsOption(std::string_view name);
// For an annotation whose value is not the option's as it stands.
Action SetsOption(std::string_view name, Action action);
Action Refused(std::string_view way_out = "Remove it.");
// Any other value is refused.
Action Only(std::string_view value);
// It changes nothing that a user sees. An annotation that is only written is Harmless().Writes(...).
Action Harmless();

struct AnnotationRule {
  std::string_view name;  // After the prefix. A capital N stands for the number of one of the Service's ports.
  Action action;
  // For the manual, in whole sentences: what it does, and how and why Claimant differs from the stock controller.
  std::string_view meaning;
  std::string_view difference;
};

struct AnnotationGroup {
  std::string_view prefix;
  std::vector<AnnotationRule> rules;
};

// For the manual: a key of the stock controller's file or environment.
struct StockSetting {
  std::string name;  // "[LoadBalancer] create-monitor", or an environment variable.
  Support support = Support::kFollowed;
  std::string meaning;
  std::string difference;
};

// What a cluster shows of how its stock controller is installed.
struct StockInstall {
  // The commands and arguments of its pods. There are none if no pod is to be seen, as on a hosted control plane.
  std::vector<std::string> arguments;
  std::vector<StringMap> node_labels;  // For each Node.
};

struct StockController {
  std::string_view name;  // That of its project.
  std::vector<AnnotationGroup> annotations;
  std::vector<StockSetting> settings;
  // Runs before the rules, and may add, replace or remove `settings`.
  void (*prepare)(Translation&) = nullptr;
  // Runs after the rules, for the stock defaults and for whatever depends on several annotations.
  void (*finish)(Translation&) = nullptr;
  // It writes firewall rules for every public balancer, which passes nothing without them.
  bool opens_firewall = false;
  // The most members that its smallest balancer takes, or 0 if there is room for any cluster.
  size_t member_limit = 0;
  // What it does in this cluster that Claimant does not, each with the way out. Any one fails `claimant plan`.
  std::vector<std::string> (*not_replaced)(const StockInstall&) = nullptr;
};

}  // namespace claimant::cloud
