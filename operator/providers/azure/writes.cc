#include "operator/providers/azure/writes.h"

#include <algorithm>

#include "operator/providers/azure/address_document.h"
#include "operator/providers/azure/attachment.h"
#include "operator/providers/azure/conventions.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/reply.h"

namespace claimant::azure {
namespace {

using cloud::Operation;
using cloud::Outcome;

// The handle of a replacement starts with this while the old route is being deleted.
constexpr std::string_view kRemoving = "removing ";

Outcome Conflict(std::string message, Duration retry_after = {}) {
  return Outcome::Failed({ErrorKind::kConflict, std::move(message), retry_after});
}

Outcome Busy(std::string_view noun) {
  return Conflict(fmt::format("another operation is changing the {}", noun), kBusyPause);
}

http::Headers IfMatch(const std::string& etag) { return {{"If-Match", etag}}; }

// A balancer takes its public IP by referring to it, which no precondition guards. So look whose that is now.
Status CheckPublicIps(ResourceManager& arm, const ArmId& balancer, const Json& document) {
  const std::optional<Mark> ours = MarkOf(document["tags"]);
  for (const Json& frontend : document["properties"]["frontendIPConfigurations"].Items()) {
    const Result<ArmId> id = ArmId::Parse(frontend["properties"]["publicIPAddress"]["id"].Text());
    if (!id || !ours) continue;
    const Json ip = TRY(arm.Get(*id)).value_or(Json());
    const std::optional<Mark> theirs = MarkOf(ip["tags"]);
    const Result<ArmId> user = ArmId::Parse(ip["properties"]["ipConfiguration"]["id"].Text());
    if (!theirs || ClusterOf(*theirs) == ClusterOf(*ours)) continue;
    const std::string whose =
        fmt::format("public IP {} belongs to {}", Quote(ToLower(id->name())), DescribeOwnerOf(*theirs));
    if (!user || user->Top() != balancer) return Error{ErrorKind::kConflict, whose};
    // Only a write to the address would mend this, and its owner may have been switched off.
    if (ProvisioningOf(ip) != Provisioning::kFailed) continue;
    return Error{ErrorKind::kConflict,
                 fmt::format("its {} and has failed to provision, so Azure takes no write to the load balancer. Run: "
                             "az network public-ip update --ids {}",
                             whose, Printable(id->Key().text()))};
  }
  return {};
}

// A public IP must be in the same zones as the prefix that it comes from.
Result<Json> WithZonesOfPrefix(ResourceManager& arm, Json body) {
  const Result<ArmId> id = ArmId::Parse(body["properties"]["publicIPPrefix"]["id"].Text());
  if (!id) return body;
  const std::optional<Json> prefix = TRY(arm.Get(*id));
  if (!prefix)
    return Invalid(fmt::format("spec.azure.publicIPPrefixID: {} does not exist. Create it, or name another.",
                               Quote(id->ToString())));
  if (prefix->Has("zones")) body.Set("zones", (*prefix)["zones"]);
  return body;
}

// PUT overwrites whatever has the name, and Azure is not known to honour If-None-Match, so look first.
Outcome Create(ResourceManager& arm, const ArmId& id, const Json& body) {
  const Result<std::optional<Json>> existing = arm.Get(id);
  if (!existing) return Outcome::Failed(existing.error());
  if (!*existing) {
    const Result<Json> zoned = WithZonesOfPrefix(arm, body);
    return zoned ? arm.Start("PUT", id, *zoned, {{"If-None-Match", "*"}}) : Outcome::Failed(zoned.error());
  }

  // It may be our own, from an attempt whose reply was lost.
  const std::optional<Mark> mark = MarkOf((**existing)["tags"]);
  if (mark && mark->identity == MarkOf(body["tags"]).value_or(Mark()).identity) return {};
  return Conflict(
      fmt::format("{} {} exists without this claim's tags. Restore them, delete it, or give the claim "
                  "another name.",
                  NamesOf(id.Is({kPublicIps}) ? Kind::kFloatingIp : Kind::kLoadBalancer).noun, Quote(id.name())));
}

// Adds a child to a parent that others write to as well, unless that has changed since it had this ETag.
Outcome AddChild(ResourceManager& arm, const ArmId& id, const Json& body, const std::string& etag) {
  Outcome outcome = arm.Start("PUT", id, body, IfMatch(etag));
  if (!outcome.error || outcome.error->code != "PreconditionFailed") return outcome;
  // If the parent is unchanged, Azure held If-Match against the child, and no absent child can ever pass that.
  const Result<std::optional<Json>> again = arm.Get(id.Top());
  return again && *again && (**again)["etag"].Text() == etag ? arm.Start("PUT", id, body, {}) : outcome;
}

// Writes the one route, which cannot drop its neighbours. All routes share the table's ETag and its one operation
// at a time, so both are read here, at the last moment.
Outcome WriteRoute(ResourceManager& arm, Write write, const ArmId& id, const Json& body) {
  const bool is_new = write == Write::kAddRoute;
  const bool deleting = write == Write::kDeleteRoute;
  const Result<RouteTable> table = RouteTable::Read(arm, id.Top());
  if (!table) return Outcome::Failed(table.error());
  const bool exists = std::ranges::count(table->routes, id.Key(), &Resource::id) > 0;
  if (is_new && exists) return {};
  if (!is_new && !exists) return deleting ? Outcome() : Outcome::Failed(NotFound("the route is gone"));
  if (table->busy) return Busy("route table");
  // Azure is not known to refuse a second route to one destination.
  const Result<Cidr> destination = Cidr::Parse(body["properties"]["addressPrefix"].Text());
  for (const Resource& route : table->routes) {
    if (!destination || route.as<Route>().destination != *destination || route.id == id.Key()) continue;
    return Conflict(fmt::format("route {} already leads to {}", Quote(route.name), destination->ToString()));
  }
  return is_new ? AddChild(arm, id, body, table->etag)
                : arm.Start(deleting ? "DELETE" : "PUT", id, body, IfMatch(table->etag));
}

// Adds the new route once the old one has gone. The table stays locked against our other operations throughout, so the
// gap is one operation long however many routes are waiting.
Outcome AfterRemoval(ResourceManager& arm, const Request& request, Outcome removal) {
  if (removal.state == Outcome::State::kPending) removal.handle.insert(0, kRemoving);
  if (removal.state != Outcome::State::kDone) return removal;
  Outcome outcome = WriteRoute(arm, Write::kAddRoute, *request.created, request.body);
  if (outcome.error) {
    return Outcome::Failed({ErrorKind::kUnknownOutcome,
                            "the old route is deleted, and the new one is still to add: " + outcome.error->message});
  }
  outcome.created = request.created->Key();
  return outcome;
}

// A rule is written like a route, and its priority is chosen under the same ETag.
Outcome WriteSecurityRule(ResourceManager& arm, Write write, const ArmId& id, Json body) {
  const Result<SecurityGroup> group = SecurityGroup::Read(arm, id.Top());
  if (!group) {
    const Error& error = group.error();
    return Outcome::Failed(Lasts(error) ? Error{error.kind, "the account " + error.message} : error);
  }
  const SecurityRule* rule = group->Find(id.name());
  if (write == Write::kDeleteSecurityRule && rule == nullptr) return {};
  if (group->busy) return Busy("network security group");
  if (write == Write::kDeleteSecurityRule) return arm.Start("DELETE", id, {}, IfMatch(group->etag));

  const bool allows = body["properties"]["access"].Text() == "Allow";
  const Result<int64_t> priority =
      rule != nullptr && rule->traffic.inbound ? rule->priority : group->FreePriority(allows);
  if (!priority) return Outcome::Failed(priority.error());
  body.At("properties").Set("priority", *priority);
  return rule != nullptr ? arm.Start("PUT", id, body, IfMatch(group->etag)) : AddChild(arm, id, body, group->etag);
}

// Other claims take their own addresses from the same rule, so it is read here, at the last moment.
Outcome NarrowSecurityRule(ResourceManager& arm, const ArmId& id, const Json& leaving) {
  const Result<SecurityGroup> group = SecurityGroup::Read(arm, id.Top());
  if (!group) return Outcome::Failed(group.error());
  const SecurityRule* present = group->Find(id.name());
  if (present == nullptr) return {};
  if (group->busy) return Busy("network security group");
  SecurityRule rule = *present;
  for (const Json& address : leaving.Items()) rule.traffic.destinations.erase(address.Text());
  if (rule.traffic.destinations.empty()) return arm.Start("DELETE", id, {}, IfMatch(group->etag));
  Json body = rule.ToDocument();
  body.At("properties").Set("priority", rule.priority);
  return arm.Start("PUT", id, body, IfMatch(group->etag));
}

struct InterfaceChange {
  std::optional<Json> document;  // Nothing if it is as it should be.
  std::string etag;
  bool busy = false;
};

Result<InterfaceChange> ChangeOf(ResourceManager& arm, const ArmId& interface, const Attachment& address,
                                 bool attaching) {
  const std::optional<Json> document = TRY(arm.Get(interface));
  if (!document && !attaching) return InterfaceChange();
  if (!document)
    return Invalid(fmt::format("spec.target: network interface {} does not exist.", Quote(interface.ToString())));
  std::optional<Json> changed =
      TRY(attaching ? WithPublicIp(*document, address.ip, address.family) : WithoutPublicIp(*document, address.ip));
  return InterfaceChange{std::move(changed), (*document)["etag"].Text(),
                         ProvisioningOf(*document) == Provisioning::kBusy};
}

Outcome WriteInterface(ResourceManager& arm, Write write, const ArmId& id, const Attachment& address) {
  if (address.next) {
    const Result<InterfaceChange> possible = ChangeOf(arm, *address.next, address, /*attaching=*/true);
    if (!possible) return Outcome::Failed(possible.error());
  }
  const Result<InterfaceChange> change = ChangeOf(arm, id, address, write == Write::kAttach);
  if (!change) return Outcome::Failed(change.error());
  if (change->busy) return Busy("network interface");
  const std::optional<Json>& document = change->document;
  return document ? arm.Start("PUT", id, *document, IfMatch(change->etag)) : Outcome();
}

Outcome Dispatch(ResourceManager& arm, const Request& request) {
  const ArmId& id = request.id;
  if (const Status usable = CheckPublicIps(arm, id, request.body); !usable) return Outcome::Failed(usable.error());
  switch (request.write) {
    case Write::kCreate: return Create(arm, id, request.body);
    case Write::kUpdate: return arm.Start("PUT", id, request.body, IfMatch(request.precondition));
    case Write::kDelete: return arm.Start("DELETE", id, {}, IfMatch(request.precondition));
    case Write::kAddRoute:
    case Write::kUpdateRoute:
    case Write::kDeleteRoute: return WriteRoute(arm, request.write, id, request.body);
    case Write::kReplaceRoute: return AfterRemoval(arm, request, WriteRoute(arm, Write::kDeleteRoute, id, {}));
    case Write::kPutSecurityRule:
    case Write::kDeleteSecurityRule: return WriteSecurityRule(arm, request.write, id, request.body);
    case Write::kNarrowSecurityRule: return NarrowSecurityRule(arm, id, request.body);
    case Write::kAttach:
    case Write::kDetach: break;
  }
  return WriteInterface(arm, request.write, id, *request.attachment);
}

// Whether a public IP or a balancer is of the sort that Claimant makes, and where its listings would find it.
Status CheckFit(const Placement& placement, const Resource& resource) {
  const Json& document = DocumentOf(resource);
  const std::string location = LocationOf(document);
  std::string fault;
  if (resource.kind() == Kind::kLoadBalancer && IdOf(resource).Group() != placement.group) {
    fault = "is not in the account's resource group. Move it there, or use an account for its group";
  } else if (location != placement.location) {
    fault = fmt::format("is in region {}, and the account in {}. Use an account for its region", Quote(location),
                        placement.location);
  } else if (!EqualsIgnoreCase(document["sku"]["name"].Text(), "Standard") ||
             EqualsIgnoreCase(document["sku"]["tier"].Text(), "Global")) {
    fault = "is not of the regional Standard SKU, which is the only one that Claimant keeps. Upgrade it first";
  } else {
    return {};
  }
  return Invalid(fmt::format("the {} {}.", resource.Describe(), fault));
}

Request Marking(const Resource& resource, Json document, const Mark& mark, std::string_view verb) {
  document.Set("tags", WithMark(document["tags"], mark));
  return cloud::Expecting(mark,
                          Rewrite(resource, fmt::format("{} {}", verb, resource.Describe()), std::move(document)));
}

}  // namespace

Json NewDocument(const Placement& placement, const Permit& permit) {
  return Json::Object({{"location", placement.location},
                       {"sku", Json::Object({{"name", "Standard"}, {"tier", "Regional"}})},
                       {"tags", WithMark(placement.tags, permit.mark())}});
}

cloud::Next Retag(const Owned& resource, const Mark& mark) {
  return cloud::Operation(resource, Marking(*resource, DocumentOf(*resource), mark, "change the tags of"));
}

Result<cloud::Next> Retag(const Acquisition& resource, const Placement& placement, Json document) {
  TRY(CheckFit(placement, *resource));
  document.Set("tags", WithoutStockTags(document["tags"]));
  ShapeHomeTag(document, IdOf(*resource), placement);
  return cloud::Operation(resource,
                          Marking(*resource, std::move(document), resource.permit().mark(), VerbOf(resource)));
}

Request::Request(Write what, ArmId target, std::string description, Json document)
    : write(what),
      id(std::move(target)),
      summary(std::move(description)),
      body(document.IsNull() ? Json() : ForWriting(std::move(document), /*is_child=*/id != id.Top())),
      lock(id.Top().Key().text()) {
  if (write == Write::kCreate || write == Write::kAddRoute) created = id;
}

std::string Request::Key() const {
  return fmt::format("{} {} {}", static_cast<int>(write), id.ToString(), body.Dump());
}

Request Rewrite(const Resource& resource, std::string summary, Json document) {
  Request request(resource.kind() == Kind::kRoute ? Write::kUpdateRoute : Write::kUpdate, IdOf(resource),
                  std::move(summary), std::move(document));
  request.precondition = resource.revision;
  return request;
}

Operation Destroy(const Owned& resource, cloud::Expected expected) {
  Request request(resource->kind() == Kind::kRoute ? Write::kDeleteRoute : Write::kDelete, IdOf(*resource),
                  "delete " + resource->Describe());
  request.precondition = resource->revision;
  return {resource, cloud::Expecting(std::move(expected), std::move(request))};
}

cloud::Next OrProvisionAgain(const Usable& resource, cloud::Next next) {
  if (!HasFailed(*resource) || std::holds_alternative<Operation>(next)) return next;
  return Operation(resource, Rewrite(*resource, fmt::format("provision the failed {} again", resource->Describe()),
                                     DocumentOf(*resource)));
}

std::optional<cloud::Next> WhileBusy(const Resource& resource) {
  const Json& document = DocumentOf(resource);
  if (ProvisioningOf(document) != Provisioning::kBusy) return std::nullopt;
  return cloud::Waiting{fmt::format("the {} is {}", NamesOf(resource.kind()).noun,
                                    Printable(document["properties"]["provisioningState"].Text()))};
}

Outcome Send(ResourceManager& arm, const Request& request) {
  Outcome outcome = Dispatch(arm, request);
  if (request.created == request.id && !outcome.error) outcome.created = request.id.Key();
  return outcome;
}

Outcome Follow(ResourceManager& arm, const Request& request, const std::string& handle) {
  if (handle.starts_with(kRemoving)) return AfterRemoval(arm, request, arm.Poll(handle.substr(kRemoving.size())));
  Outcome outcome = arm.Poll(handle);
  // Even when the operation fails, the resource that it was making stays behind, marked and Failed.
  if (request.created) outcome.created = request.created->Key();
  return outcome;
}

}  // namespace claimant::azure
