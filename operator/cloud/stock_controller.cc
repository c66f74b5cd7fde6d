#include "operator/cloud/stock_controller.h"

namespace claimant::cloud {

Action Action::EvenIfBlank() const {
  Action action = *this;
  action.takes_blank = true;
  return action;
}

Action Action::EvenOnNode() const {
  Action action = *this;
  action.on_node = true;
  return action;
}

Action Action::Writes(Output value) const {
  Action action = *this;
  action.output = value;
  return action;
}

Action SetsOption(std::string_view name) {
  return SetsOption(name, [name](const Annotation& annotation) { annotation.SetOption(name); });
}

Action SetsOption(std::string_view name, Action action) {
  action.option = name;
  return action;
}

Action Refused(std::string_view way_out) {
  Action action = [way_out](const Annotation& annotation) { annotation.Refuse(way_out); };
  action.support = Support::kRefused;
  return action;
}

Action Only(std::string_view value) {
  Action action = [value](const Annotation& annotation) { annotation.Only(value); };
  action.support = Support::kRefused;
  action.accepted = value;
  return action;
}

Action Harmless() {
  Action action = [](const Annotation& /*annotation*/) {};
  action.support = Support::kHarmless;
  return action;
}

}  // namespace claimant::cloud
