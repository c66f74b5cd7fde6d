#include "operator/providers/azure/site.h"

#include <algorithm>

#include "operator/base/fields.h"
#include "operator/providers/azure/balancer.h"
#include "operator/providers/azure/documents.h"

namespace claimant::azure {
namespace {

using cloud::Next;
using cloud::Step;
using cloud::Waiting;
using cloud::Write;

constexpr size_t kMaxNameLength = 80;
constexpr const char* kNoMachines = "Claimant does not look up machines on Azure. Give addresses instead.";

// The platform's own addresses, which no route may capture.
constexpr std::array kRestrictedRanges{"168.63.129.16/32", "169.254.0.0/16", "127.0.0.0/8", "224.0.0.0/4"};

// Azure runs one operation at a time on a resource and all its children.
Write WriteTo(const ArmId& id, std::string method, std::string summary, Json body = {}) {
  return {.summary = std::move(summary),
          .lock = id.Top().Key().text(),
          .service = "network",
          .method = std::move(method),
          .path = id.path(),
          .body = body.IsNull() ? Json() : ForWriting(std::move(body), /*is_child=*/id != id.Top())};
}

// A write to a resource of ours or to a part of it, on the condition that it is still as it was seen.
Next Change(const Owned& resource, Write write) {
  write.precondition = resource->revision;
  return Step(resource, std::move(write));
}

// A PUT replaces the whole document, so it starts from the whole of the last one.
Next Rewrite(const Owned& resource, std::string summary, Json document) {
  return Change(resource, WriteTo(IdOf(*resource), "PUT", std::move(summary), std::move(document)));
}

// A write now would be refused, or would cancel the operation that is running.
std::optional<Waiting> WhileBusy(const Owned& resource) {
  const Json& document = DocumentOf(*resource);
  if (ProvisioningOf(document) != Provisioning::kBusy) return std::nullopt;
  return Waiting{fmt::format("the {} is {}", NamesOf(resource->kind()).noun,
                             Printable(document["properties"]["provisioningState"].Text()))};
}

Result<Json> RouteDocument(Json document, const DesiredRoute& route) {
  for (const char* range : kRestrictedRanges) {
    if (Cidr::Parse(range)->Contains(route.destination)) {
      return Invalid(fmt::format("spec.destination: Azure reserves {}. Route another range.", range));
    }
  }
  document.At("properties")
      .Set("addressPrefix", route.destination.ToString())
      .Set("nextHopType", "VirtualAppliance")
      .Set("nextHopIpAddress", route.next_hop.ToString());
  return document;
}

std::string Describe(const DesiredRoute& route) {
  return fmt::format("{} via {}", route.destination.ToString(), route.next_hop.ToString());
}

Result<Next> ConvergePublicIp(const Usable& resource, const DesiredFloatingIp& desired) {
  const auto& ip = resource->as<FloatingIp>();
  if (!ip.address) return Next(Waiting{"Azure has not chosen the address yet"});
  // It is the balancer that takes an address and lets it go.
  if (!desired.attached_to || *desired.attached_to == ip.attached_to) return Next(cloud::Settled());
  return Next(Waiting{ip.attached_to.empty() ? "its load balancer has not taken the address yet"
                                             : "the address is in use by " + Printable(ip.attached_to)});
}

Result<Next> ConvergeRoute(const Owned& resource, const DesiredRoute& desired) {
  const auto& route = resource->as<Route>();
  if (route.destination == desired.destination && route.installed == std::vector{desired.next_hop}) {
    return Next(cloud::Settled());
  }
  Json document = TRY(RouteDocument(DocumentOf(*resource), desired));
  return Rewrite(resource, "change the route to " + Describe(desired), std::move(document));
}

class AzureSite final : public cloud::Site {
 public:
  AzureSite(Placement placement, Capabilities capabilities, Result<Network> network)
      : placement_(std::move(placement)), capabilities_(std::move(capabilities)), network_(std::move(network)) {
    scope_ = {.project = placement_.group.subscription(),
              .places = {{"resourceGroup", ToLower(placement_.group.name())}, {"region", placement_.location}}};
    if (placement_.route_table) scope_.places["routeTable"] = placement_.route_table->Key().text();
  }

  const Scope& scope() const override { return scope_; }
  const Capabilities& capabilities() const override { return capabilities_; }

  Result<Step> Create(const Permit& permit, const Desired& desired) const override {
    const Kind kind = desired.kind();
    if (!capabilities_.Has(FeatureOf(kind))) return Invalid("the account " + capabilities_.lacks.at(FeatureOf(kind)));
    if (kind == Kind::kRoute) {
      const auto& route = desired.as<DesiredRoute>();
      Json document = TRY(RouteDocument({}, route));
      return Step(permit, kind,
                  WriteTo(placement_.route_table->Child("routes", permit.mark().identity), "PUT",
                          "add the route " + Describe(route), std::move(document)));
    }

    const ArmId id =
        placement_.group.Child(kind == Kind::kFloatingIp ? kPublicIps : kLoadBalancers, permit.Name(kMaxNameLength));
    Json document = Json::Object({{"location", placement_.location},
                                  {"sku", Json::Object({{"name", "Standard"}, {"tier", "Regional"}})},
                                  {"tags", WithMark(placement_.tags, permit.mark())}});
    if (kind == Kind::kFloatingIp) {
      const bool v6 = desired.as<DesiredFloatingIp>().family == IpFamily::kIPv6;
      document.At("properties")
          .Set("publicIPAllocationMethod", "Static")
          .Set("publicIPAddressVersion", v6 ? "IPv6" : "IPv4");
    } else {
      TRY(CheckBalancer(desired));
      const std::optional<ArmId> frontend = TRY(FrontendFor(desired, Json()));
      ShapeBalancer(document, id, frontend, desired.as<DesiredLoadBalancer>().listeners);
    }
    return Step(permit, kind,
                WriteTo(id, "PUT", fmt::format("create {} {}", NamesOf(kind).noun, id.name()), std::move(document)));
  }

  Result<Next> Converge(const Owned& resource, const Desired& desired) const override {
    if (const auto waiting = WhileBusy(resource)) return Next(*waiting);
    const Kind kind = desired.kind();
    Next next = TRY(kind == Kind::kFloatingIp ? ConvergePublicIp(resource, desired.as<DesiredFloatingIp>())
                    : kind == Kind::kRoute    ? ConvergeRoute(resource, desired.as<DesiredRoute>())
                                              : ConvergeBalancer(resource, desired));
    // Nothing but another write takes a resource out of Failed.
    if (ProvisioningOf(DocumentOf(*resource)) == Provisioning::kFailed && !std::holds_alternative<Step>(next)) {
      return Rewrite(resource, fmt::format("provision the failed {} again", resource->Describe()),
                     DocumentOf(*resource));
    }
    return next;
  }

  Result<Next> Remark(const Owned& resource, const Mark& mark) const override {
    if (resource->kind() == Kind::kRoute) {
      return Invalid("spec.reclaimPolicy: the account " + capabilities_.lacks.at(Feature::kRetainedRoutes));
    }
    if (resource.mark() == mark) return Next(cloud::Settled());
    if (const auto waiting = WhileBusy(resource)) return Next(*waiting);
    if (resource->kind() == Kind::kLoadBalancer) TRY(CheckReadable(DocumentOf(*resource)));
    // Not a PATCH of the tags, whose If-Match Azure is not known to honour.
    Json document = DocumentOf(*resource);
    document.Set("tags", WithMark(document["tags"], mark));
    return Rewrite(resource, "change the tags of " + resource->Describe(), std::move(document));
  }

  Result<Next> Delete(const Owned& resource) const override {
    if (const auto waiting = WhileBusy(resource)) return Next(*waiting);
    if (const auto* ip = std::get_if<FloatingIp>(&resource->body); ip != nullptr && !ip->attached_to.empty()) {
      return Next(Waiting{"the address is in use by " + Printable(ip->attached_to)});
    }
    return Change(resource, WriteTo(IdOf(*resource), "DELETE", "delete " + resource->Describe()));
  }

  Result<Next> Attach(const Usable& ip, const std::string& attached_to) const override {
    return ConvergePublicIp(ip, {.attached_to = attached_to});
  }

  Result<Next> Acquire(const Acquisition& resource) const override {
    return Invalid(
        fmt::format("Claimant does not adopt or take over on Azure, so the {} stays as it is.", resource->Describe()));
  }

  Result<Machine> Locate(const NodeHints& /*node*/) const override { return Invalid(kNoMachines); }
  Result<std::vector<Machine>> Select(const StringMap& /*tags*/) const override { return Invalid(kNoMachines); }
  std::vector<StringMap> RouteParents() const override { return {}; }

 private:
  Status CheckBalancer(const Desired& desired) const {
    const auto& balancer = desired.as<DesiredLoadBalancer>();
    TRY(CheckListeners(balancer.listeners));
    if (!balancer.internal && desired.placement.contains("subnet")) {
      return Invalid("spec.azure.subnet: an External balancer has no address in a subnet. Remove this field.");
    }
    if (!network_) return network_.error();
    for (const IpAddress& member : balancer.members) {
      if (std::ranges::any_of(network_->ranges, [&](const Cidr& range) { return range.Contains(member); })) continue;
      std::vector<std::string> ranges;
      std::ranges::transform(network_->ranges, std::back_inserter(ranges), &Cidr::ToString);
      return Invalid(fmt::format("spec.members: {} is outside virtual network {} ({}), where Azure cannot balance to.",
                                 member.ToString(), Quote(ToLower(network_->id.name())), Join(ranges)));
    }
    return {};
  }

  Result<ArmId> SubnetFor(const Desired& desired) const {
    const bool own = desired.placement.contains("subnet");
    const std::string wanted = own ? Lookup(desired.placement, "subnet") : placement_.subnet;
    const Result<ArmId> wanted_id = ArmId::Parse(wanted);
    std::vector<std::string> names;
    for (const ArmId& subnet : network_->subnets) {
      if (EqualsIgnoreCase(subnet.name(), wanted) || (wanted_id && *wanted_id == subnet)) return subnet;
      names.push_back(ToLower(subnet.name()));
    }
    if (wanted.empty() && names.size() == 1) return network_->subnets.front();
    const std::string network = Quote(ToLower(network_->id.name()));
    if (wanted.empty() && !names.empty()) {
      return Ambiguous(
          fmt::format("spec.azure.subnet: virtual network {} has the subnets {}. Name one here or on the "
                      "CloudAccount.",
                      network, Printable(Join(names))));
    }
    return NotFound(fmt::format("spec.azure.subnet{}: virtual network {} has no subnet {}. It has: {}.",
                                own ? "" : " of the CloudAccount, or subnetName in azure.json", network, Quote(wanted),
                                names.empty() ? "none" : Printable(Join(names))));
  }

  // The public IP or subnet to give the frontend; nothing to leave `current`, the frontend's properties, as they are.
  Result<std::optional<ArmId>> FrontendFor(const Desired& desired, const Json& current) const {
    const auto& balancer = desired.as<DesiredLoadBalancer>();
    if (!current[balancer.internal ? "publicIPAddress" : "subnet"].IsNull()) {
      return Error{ErrorKind::kConflict,
                   "spec.scope: the claim's existing balancer has the other scope, which Azure cannot change. Use its "
                   "scope, or give the claim another name."};
    }
    if (balancer.internal) {
      // Following the account to another subnet would change the address.
      if (!current["subnet"].IsNull() && !desired.placement.contains("subnet")) return std::optional<ArmId>();
      const ArmId subnet = TRY(SubnetFor(desired));
      return std::optional(subnet);
    }
    if (balancer.floating_ips.empty()) return std::optional<ArmId>();
    const Result<ArmId> ip = ArmId::Parse(balancer.floating_ips.front().text());
    if (!ip || !ip->Is({kPublicIps}) || balancer.floating_ips.size() > 1) {
      return Invalid("spec.floatingIPClaimNames: a balancer on Azure takes exactly one public IP.");
    }
    return std::optional(*ip);
  }

  Result<Next> ConvergeBalancer(const Owned& resource, const Desired& desired) const {
    TRY(CheckBalancer(desired));
    TRY(CheckReadable(DocumentOf(*resource)));
    const auto& balancer = desired.as<DesiredLoadBalancer>();
    const ArmId id = IdOf(*resource);
    Json document = DocumentOf(*resource);
    const Json current = ChildNamed(document["properties"]["frontendIPConfigurations"], kOwnChild)["properties"];
    const std::optional<ArmId> frontend = TRY(FrontendFor(desired, current));
    if (!frontend && current.IsNull()) return Next(Waiting{"its public IP does not exist yet"});
    if (ShapeBalancer(document, id, frontend, balancer.listeners)) {
      return Rewrite(resource, "change the frontend and listeners of " + resource->Describe(), std::move(document));
    }

    Json pool = ChildNamed(document["properties"]["backendAddressPools"], kOwnChild);
    if (!ShapePool(pool, network_->id, balancer.members)) return Next(cloud::Settled());
    Write write =
        WriteTo(id.Child("backendAddressPools", kOwnChild), "PUT",
                fmt::format("give {} its {} members", resource->Describe(), balancer.members.size()), std::move(pool));
    // Azure is not known to honour If-Match on a child.
    write.reread = true;
    return Change(resource, std::move(write));
  }

  Placement placement_;
  Capabilities capabilities_;
  Result<Network> network_;
  Scope scope_;
};

}  // namespace

Result<Network> Network::Decode(const Json& document) {
  Faults faults;
  const Fields fields(document, faults);
  const std::optional<ArmId> id = fields["id"].Parsed(ArmId::Parse);
  std::vector<Cidr> ranges;
  for (const Fields& prefix : fields["properties"]["addressSpace"]["addressPrefixes"].ItemsOrNone()) {
    if (const auto range = prefix.Parsed(Cidr::ParseLoosely)) ranges.push_back(*range);
  }
  std::vector<ArmId> subnets;
  for (const Fields& subnet : fields["properties"]["subnets"].ItemsOrNone()) {
    if (const auto subnet_id = subnet["id"].Parsed(ArmId::Parse)) subnets.push_back(*subnet_id);
  }
  if (!faults.empty()) {
    return Unavailable("Azure sent an unreadable virtual network: " + faults.AsStatus().error().message);
  }
  return Network{*id, std::move(ranges), std::move(subnets)};
}

std::shared_ptr<const cloud::Site> MakeSite(Placement placement, Capabilities capabilities, Result<Network> network) {
  return std::make_shared<AzureSite>(std::move(placement), std::move(capabilities), std::move(network));
}

}  // namespace claimant::azure
