// The driver of public IPs.
#include "operator/providers/azure/address_document.h"
#include "operator/providers/azure/documents.h"
#include "operator/providers/azure/reachability.h"
#include "operator/providers/azure/writes.h"

namespace claimant::azure {
namespace {

using cloud::Next;
using cloud::Operation;
using cloud::Waiting;

// The network interface that an `attached_to` names; nothing for a balancer, or for none.
Result<std::optional<ArmId>> TargetInterface(const std::string& target) {
  const Result<ArmId> id = ArmId::Parse(target);
  if (target.empty() || (id && id->Is({kLoadBalancers}))) return std::optional<ArmId>();
  if (id && id->InScaleSet()) {
    return Invalid(fmt::format(
        "spec.target: the machine is in scale set {}, whose network interfaces cannot take a public IP of their own. "
        "Select virtual machines, or use a LoadBalancerClaim.",
        Quote(id->Top().name())));
  }
  if (!id || !id->Is({kInterfaces})) {
    return Invalid(fmt::format(
        "spec.target: {} is not the ID of a network interface, which ends in /networkinterfaces/NAME.", Quote(target)));
  }
  if (id->Key().text() != target)
    return Invalid(fmt::format("spec.target.portID: write it in lower case, as {}.", Quote(id->Key().text())));
  return std::optional(*id);
}

// An operation of the address puts it on an interface or takes it off. A balancer takes it by an operation of its own.
Result<Next> Move(const Usable& resource, const std::string& target) {
  const auto& ip = resource->as<FloatingIp>();
  const std::optional<ArmId> to = TRY(TargetInterface(target));
  const bool attaching = ip.attached_to.empty();
  if (attaching && !to) return Waiting{"its load balancer has not taken the address yet"};
  const Result<ArmId> interface = attaching ? *to : ArmId::Parse(ip.attached_to);
  if (!interface || !interface->Is({kInterfaces}))
    return Waiting{"the address is in use by " + Printable(ip.attached_to)};

  Request request(attaching ? Write::kAttach : Write::kDetach, *interface,
                  fmt::format("{} {} {} network interface {}", attaching ? "attach" : "detach", resource->Describe(),
                              attaching ? "to" : "from", Quote(interface->name())));
  request.attachment = {IdOf(*resource), ip.address.value_or(IpAddress()).family(), attaching ? std::nullopt : to};
  request.reread = !attaching;
  request.expected = cloud::Attaches(*resource, attaching ? target : "");
  return Operation(resource, request);
}

// Claimant does not provision a borrowed public IP, so only its owner can mend these.
Status CheckWillGetAddress(const Resource& ip) {
  const bool failed = HasFailed(ip);
  if (!failed && !EqualsIgnoreCase(DocumentOf(ip)["properties"]["publicIPAllocationMethod"].Text(), "Dynamic"))
    return {};
  return Invalid(fmt::format(
      "spec.existing: the public IP has no address, since {}. Name another, or run: az network public-ip update "
      "--allocation-method Static --ids {}",
      failed ? "Azure failed to provision it" : "its allocation is Dynamic", Printable(ip.id.text())));
}

// The label of a borrowed address is its owner's, whose clients may use that name.
Error LabelOfOwner(const Resource& ip, const std::string& present, const std::string& wanted) {
  return {ErrorKind::kConflict,
          fmt::format("spec.azure.options.dnsLabel: the borrowed {} has the label {}, which Claimant does not replace. "
                      "State that label, or run: az network public-ip update --ids {} {}",
                      ip.Describe(), Quote(present), Printable(ip.id.text()),
                      wanted.empty() ? "--remove dnsSettings" : "--dns-name " + wanted)};
}

class PublicIps final : public cloud::FloatingIps {
 public:
  explicit PublicIps(const Topology& topology) : topology_(topology) {}

  Result<Operation> Create(const Permit& permit, const Spec& desired) const override {
    TRY(TargetInterface(desired.attached_to.value_or("")));
    const auto& options = desired.options.as<AddressOptions>();
    const Placement& placement = topology_.placement;
    TRY(Validate(desired));
    const bool at_home = options.resource_group.empty();
    const ArmId group =
        TRY(at_home ? placement.group : ArmId::OfGroup(placement.group.subscription(), options.resource_group));
    const ArmId id = group.Child(kPublicIps, permit.UnusedName(kMaxNameLength));
    if (const Status listable = topology_.CheckListable(id); !listable)
      return listable.error().In("spec.azure.resourceGroup");
    Json document = NewDocument(placement, permit);
    PlaceAddress(document, options);
    ShapeOptions(document, id, options);
    document.At("properties")
        .Set("publicIPAllocationMethod", "Static")
        .Set("publicIPAddressVersion", NameOf(desired.family));
    return Operation(permit, Kind::kFloatingIp,
                     Request(Write::kCreate, id, "create floating IP " + id.name(), std::move(document)));
  }

  Result<Next> Converge(const Owned& ip, const Spec& desired) const override {
    if (std::optional<Next> wait = WhileBusy(*ip)) return *std::move(wait);
    if (HasFailed(*ip)) return OrProvisionAgain(ip, cloud::Settled());
    // The attachment comes first, so that an option which Azure refuses cannot hold up a failover.
    Next placed = TRY(Place(ip, desired.attached_to));
    if (std::holds_alternative<Operation>(placed)) return placed;
    const auto& options = desired.options.as<AddressOptions>();
    TRY(Validate(desired));
    TRY(CheckPlacement(*ip, options));
    Json document = DocumentOf(*ip);
    if (!ShapeOptions(document, IdOf(*ip), options)) return placed;
    return Operation(ip, Rewrite(*ip, "change the DNS label and tags of " + ip->Describe(), std::move(document)));
  }

  Result<Next> ConvergeBorrowed(const Usable& ip, const Spec& desired) const override {
    Next placed = TRY(FloatingIps::ConvergeBorrowed(ip, desired));
    if (std::holds_alternative<Operation>(placed) || WhileBusy(*ip)) return placed;
    const auto& options = desired.options.as<AddressOptions>();
    TRY(CheckPlacement(*ip, options));
    Json document = DocumentOf(*ip);
    const std::string label = document["properties"]["dnsSettings"]["domainNameLabel"].Text();
    if (ShapeDnsLabel(document, options)) {
      if (!label.empty()) return LabelOfOwner(*ip, label, *options.dns_label);
      return Operation(ip, Rewrite(*ip, "add a DNS label to " + ip->Describe(), std::move(document)));
    }
    auto* settled = std::get_if<cloud::Settled>(&placed);
    if (settled != nullptr && !settled->impairment && ShapeTags(document, options.tags)) {
      settled->impairment = {
          .message = fmt::format(
              "spec.azure.options.tags: the {} is borrowed, so Claimant does not tag it. Add the tags in Azure.",
              ip->Describe())};
    }
    return placed;
  }

  Result<Next> Attach(const Usable& ip, const std::string& attached_to) const override {
    if (std::optional<Next> wait = WhileBusy(*ip)) return *std::move(wait);
    if (!ip->as<FloatingIp>().address) TRY(CheckWillGetAddress(*ip));
    return Place(ip, attached_to);
  }

  Result<Next> UpdateMark(const Owned& ip, const Mark& mark) const override {
    return WhileBusy(*ip).value_or(Retag(ip, mark));
  }

  Result<Next> Acquire(const Acquisition& ip) const override {
    if (std::optional<Next> wait = WhileBusy(*ip)) return *std::move(wait);
    TRY(topology_.CheckListable(IdOf(*ip)));
    return Retag(ip, topology_.placement, DocumentOf(*ip));
  }

  // The write that marks it as retained may fail, and Azure takes no write to a balancer that has a failed address.
  Next Leave(const Owned& ip) const override {
    if (!ip->as<FloatingIp>().address) return cloud::Settled();
    return WhileBusy(*ip).value_or(OrProvisionAgain(ip, cloud::Settled()));
  }

  Result<Next> Delete(const Owned& ip) const override {
    if (std::optional<Next> wait = WhileBusy(*ip)) return *std::move(wait);
    return ip->as<FloatingIp>().attached_to.empty() ? Destroy(ip) : Move(ip, "");
  }

 private:
  static Status Validate(const Spec& desired) {
    FieldErrors errors;
    ValidateAddress(desired, errors);
    return errors.AsStatus();
  }

  bool ShapeOptions(Json& document, const ArmId& id, const AddressOptions& options) const {
    bool changed = ShapeDnsLabel(document, options);
    changed |= ShapeTags(document, options.tags);
    changed |= ShapeHomeTag(document, id, topology_.placement);
    return changed;
  }

  Result<Next> Place(const Usable& resource, const std::optional<std::string>& target) const {
    const auto& ip = resource->as<FloatingIp>();
    if (!ip.address) return Waiting{"Azure has not chosen the address yet"};
    if (!target) return cloud::Settled();
    return *target == ip.attached_to ? cloud::Settled{ImpairmentOf(ip, topology_)} : Move(resource, *target);
  }

  const Topology& topology_;
};

}  // namespace

std::unique_ptr<cloud::FloatingIps> MakeFloatingIps(const Topology& topology) {
  return std::make_unique<PublicIps>(topology);
}

}  // namespace claimant::azure
