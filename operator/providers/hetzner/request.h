// One write to Hetzner Cloud, and the writes that all kinds have in common.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "operator/base/json.h"
#include "operator/cloud/operation.h"
#include "operator/cloud/route_record.h"

namespace claimant::hetzner {

// The writes that need more from the provider than to be sent.
struct Creation {
  std::string name;      // Names are unique, so the cloud refuses a create that is repeated.
  std::string identity;  // That of the new resource's mark.
};
struct Relabeling {
  StringMap ours;               // These replace our labels. Those of others are kept.
  std::vector<IpAddress> hops;  // The next hops that a route's record still covers afterwards.
};
struct Renaming {
  std::string name;
};
struct Deletion {
  bool keeps_route = false;  // Only a route's record goes, and the route is meant to become nobody's.
};
// The cloud takes minutes to issue the certificate, so its action is not waited for.
struct CertificateOrder {};
struct Assignment {};
struct TargetAddition {
  int64_t server = 0;
};
// It leaves one target, which an action that a read does not show yet could be taking away.
struct LastSpareRemoval {
  Json survivor;  // As Target::reference.
};
struct RouteEdit {
  cloud::RouteEntry entry;
  bool adding = false;
};

struct RouteRecord {
  ResourceId id;
  Cidr destination;
  std::vector<IpAddress> hops;
  Mark mark;

  bool operator==(const RouteRecord&) const = default;
};
// A write to a ledger, which takes several requests. The request's body only describes it.
struct RecordEdit {
  enum class Verb {
    kCreate,
    kChange,
    kDelete,
    kDisown,   // The record goes, and the route is meant to become nobody's.
    kMigrate,  // From a firewall of its own.
  };

  Verb verb;
  RouteRecord record;
};

// cloud::ProviderRequest explains the members that all clouds have.
struct Request {
  std::string summary;
  std::string lock;
  bool reread = false;
  std::string method = "POST";
  std::vector<std::string> path;
  Json body;
  std::string precondition;  // What IdentityOf must still give just before the write.
  cloud::Expected expected;
  std::variant<std::monostate, Creation, Relabeling, Renaming, Deletion, CertificateOrder, Assignment, TargetAddition,
               LastSpareRemoval, RouteEdit, RecordEdit>
      purpose;
  bool on_certificate = false;  // Rather than on the operation's resource.
  // The write is sent only if nothing in the account's network has this address.
  std::optional<IpAddress> vacant_address;
  // If set, this is taken for the resource once the write has succeeded, which saves reading it.
  std::optional<Resource> result;

  std::string Key() const { return method + Join(path, "/") + body.Dump(); }
};

inline std::string IdentityOf(const std::optional<Mark>& mark) { return mark ? mark->identity : "unmarked"; }

// POST .../actions/{verb} on a floating IP or a balancer.
Request ActionOn(const Resource& resource, const std::string& verb, Json body, std::string summary);
Request Relabel(const Resource& resource, Relabeling labels, std::string summary);
Request Erase(const Resource& resource, std::string summary);
// An action on a balancer. `what` completes "change load balancer X: ...".
Request Change(const Resource& balancer, const std::string& verb, Json body, std::string_view what);
// Likewise, for one that takes something away.
Request Removal(const Resource& balancer, const std::string& verb, Json body, std::string_view what);
Request RemoveService(const Resource& balancer, int port);

// Creates a floating IP or a balancer. It adds the mark to the labels in `body`, and a name if that has none.
Request NewResource(const Permit& permit, Kind kind, Json body);
RouteRecord RecordOf(const Resource& route);
Request EditLedger(RecordEdit edit, std::string summary);
// Changes, deletes or migrates the record that `route` is, wherever that is kept. A record that is in both places is
// migrated first, since a delete of its own firewall may be on its way.
Request EditRecord(const Resource& route, int64_t network, RecordEdit edit, std::string summary);

cloud::Operation ChangeMark(const Owned& resource, const Mark& mark, Relabeling labels);
cloud::Operation TakeByLabels(const Acquisition& resource, Relabeling labels);
Status CheckUnprotected(const Resource& resource);

}  // namespace claimant::hetzner
