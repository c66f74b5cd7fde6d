// One write to Neutron or Octavia.
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "operator/base/json.h"
#include "operator/cloud/operation.h"
#include "operator/model/desired.h"

namespace claimant::openstack {

using Path = std::vector<std::string>;
using Query = std::vector<std::pair<std::string, std::string>>;

// Adds or removes one entry in a list of somebody else's port. See port_edit.h.
struct PortEdit {
  enum class Verb { kAdd, kRemove };
  enum class List { kGroups, kPairs };

  Verb verb;
  List list;
  std::string port_id;
  std::string entry;  // A group's ID, or a range.
};
struct AllocatesAddress {
  std::vector<std::string> subnet_ids;  // The first that has room is used.
};
struct CreatesBalancer {
  bool with_monitors = false;
  std::string port_id;  // The port that it is given, if any.
};
struct SetsMembers {
  std::string pool_id;
};
// Moves or removes the forwarding of one port of a floating IP. See forwardings.h.
struct ChangesForwarding {
  Protocol protocol = Protocol::kTcp;
  int port = 0;
};
struct WritesGroup {};
struct AddsRules {
  std::string group_id;
};
struct RemovesGroupOrRule {
  std::string id;
  Json replacement;         // The fields of a rule to add at once, or null.
  bool dismantles = false;  // The resource that sends it is being deleted or handed back.
};

// cloud::ProviderRequest explains the members that all clouds have.
struct Request {
  std::string summary;
  std::string lock;
  bool reread = false;
  std::string service;
  std::string method;
  Path path;
  Query query;
  Json body;
  std::string precondition;
  cloud::Expected expected;
  // What the write is, where the provider has more to do than to send it.
  std::variant<std::monostate, PortEdit, AllocatesAddress, CreatesBalancer, SetsMembers, WritesGroup, AddsRules,
               RemovesGroupOrRule, ChangesForwarding>
      action;
  // A reading of the last few seconds will do for `reread`. See recent_readings.h.
  bool recent_will_do = false;

  template <typename Action>
  const Action* as() const {
    return std::get_if<Action>(&action);
  }
  bool changes_firewall() const {
    if (const auto* edit = as<PortEdit>()) return edit->list == PortEdit::List::kGroups;
    return as<WritesGroup>() != nullptr || as<AddsRules>() != nullptr || as<RemovesGroupOrRule>() != nullptr;
  }
  bool opens_firewall() const {
    const auto* edit = as<PortEdit>();
    return changes_firewall() && as<RemovesGroupOrRule>() == nullptr &&
           (edit == nullptr || edit->verb == PortEdit::Verb::kAdd);
  }
  std::string Key() const {
    const auto* edit = as<PortEdit>();
    if (edit != nullptr) return fmt::format("{} {} {}", static_cast<int>(edit->verb), edit->port_id, edit->entry);
    return method + Join(path, "/") + body.Dump();
  }
};

}  // namespace claimant::openstack
