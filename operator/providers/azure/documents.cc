#include "operator/providers/azure/documents.h"

#include <algorithm>
#include <memory>

#include "operator/base/fields.h"
#include "operator/providers/azure/conventions.h"

namespace claimant::azure {
namespace {

constexpr std::string_view kIdentityTag = "claimant";
constexpr std::string_view kAttributeTag = "claimant-";

struct Detail {
  ArmId id;
  Json document;
  SharedGroup group;
};

const Detail& DetailOf(const Resource& resource) {
  return *std::any_cast<const std::shared_ptr<const Detail>&>(resource.detail);
}

std::optional<IpAddress> AddressOrNone(const Fields& field) {
  return field.StringOr().empty() ? std::nullopt : field.Parsed(IpAddress::Parse);
}

FloatingIp DecodePublicIp(const Fields& properties) {
  FloatingIp ip{.address = AddressOrNone(properties["ipAddress"])};
  // A frontend of a balancer, a network interface's configuration, or a NAT gateway.
  for (const Fields& user : {properties["ipConfiguration"], properties["natGateway"]}) {
    if (!user.present()) continue;
    const std::string text = user["id"].String();
    const Result<ArmId> id = ArmId::Parse(text);
    ip.attached_to = id ? id->Top().Key().text() : ToLower(text);
  }
  return ip;
}

std::optional<Route> DecodeRoute(const Fields& properties, bool marked) {
  const Result<Cidr> destination = Cidr::ParseLoosely(properties["addressPrefix"].String());
  if (!destination && !marked) return std::nullopt;
  // A marked route that someone pointed at a service tag must stay in sight, under a range that no claim can have.
  Route route{.destination = destination ? *destination : *Cidr::Parse("255.255.255.255/32")};
  if (EqualsIgnoreCase(properties["nextHopType"].String(), "VirtualAppliance")) {
    if (const auto hop = properties["nextHopIpAddress"].Parsed(IpAddress::Parse)) route.installed = {*hop};
  }
  if (marked) route.recorded = route.installed;
  return route;
}

LoadBalancer DecodeBalancer(const Fields& properties, const ArmId& id, const Json& document) {
  const Json& own_frontend = OwnFrontend(document);
  LoadBalancer balancer{.attachment_point = id.Key().text()};
  for (const Fields& frontend : properties["frontendIPConfigurations"].ItemsOrNone()) {
    if (EqualsIgnoreCase(frontend["name"].String(), own_frontend["name"].Text())) {
      if (const auto address = AddressOrNone(frontend["properties"]["privateIPAddress"]))
        balancer.internal_addresses = {*address};
    }
  }
  const Result<ArmId> ip = ArmId::Parse(own_frontend["properties"]["publicIPAddress"]["id"].Text());
  if (ip && ip->Group() != id.Group()) balancer.uses.push_back({"resourceGroup", ToLower(ip->Group().name())});
  for (const char* field : {"resourceGroup", "publicIPPrefixID"}) {
    const NamedResource used{field, TagOf(document, fmt::format("{}{}", kUsesTag, field)).Text()};
    if (!used.name.empty() && std::ranges::count(balancer.uses, used) == 0) balancer.uses.push_back(used);
  }
  return balancer;
}

}  // namespace

std::optional<Mark> MarkOf(const Json& tags) {
  Mark mark;
  for (const auto& [name, value] : tags.Members()) {
    const std::string key = ToLower(name);
    if (key == kIdentityTag) mark.identity = value.Text();
    if (key.starts_with(kAttributeTag)) mark.attributes.Set(key.substr(kAttributeTag.size()), value.Text());
  }
  return IdentityParts::Parse(mark.identity) ? std::optional(mark) : std::nullopt;
}

Json WithoutMark(const Json& tags) {
  Json kept = Json::Object();
  for (const auto& [name, value] : tags.Members()) {
    if (!EqualsIgnoreCase(name, kIdentityTag) && !ToLower(name).starts_with(kAttributeTag)) kept.Set(name, value);
  }
  return kept;
}

Json WithMark(const Json& tags, const Mark& mark) {
  Json marked = WithoutMark(tags);
  if (!mark.identity.empty()) marked.Set(kIdentityTag, mark.identity);
  for (const auto& [key, value] : mark.attributes.All()) marked.Set(std::string(kAttributeTag) + key, value);
  return marked;
}

const Json& TagOf(const Json& document, std::string_view name) {
  for (const auto& [key, value] : document["tags"].Members()) {
    if (EqualsIgnoreCase(key, name)) return value;
  }
  return document["tags"][name];
}

bool SetTag(Json& document, std::string_view name, const Json& value) {
  if (TagOf(document, name) == value) return false;
  Json tags = Json::Object();
  for (const auto& [key, other] : document["tags"].Members()) {
    if (!EqualsIgnoreCase(key, name)) tags.Set(key, other);
  }
  if (!value.IsNull()) tags.Set(name, value);
  document.Set("tags", std::move(tags));
  return true;
}

std::string LocationOf(const Json& document) {
  std::string location = ToLower(document["location"].Text());
  std::erase(location, ' ');
  return location;
}

Result<std::optional<Resource>> Decode(Kind kind, Json document, SharedGroup group) {
  FieldErrors errors;
  const Fields fields(document, errors);
  const std::string what = fmt::format("{} {}", NamesOf(kind).noun, Quote(document["name"].Text()));
  const std::optional<ArmId> id = fields["id"].Parsed(ArmId::Parse);
  if (!id) return Unreadable(what, errors);

  const Fields properties = fields["properties"];
  properties["provisioningState"].String();
  Resource resource{.id = id->Key(), .name = ToLower(id->name()), .project = id->subscription()};
  if (kind == Kind::kRoute) {
    // It gets no revision: its ETag is the table's, and changes with every neighbour.
    if (IdentityParts::Parse(resource.name)) resource.mark = Mark{.identity = resource.name};
    const std::optional<Route> route = DecodeRoute(properties, resource.mark.has_value());
    if (!route && errors.empty()) return std::optional<Resource>();
    resource.body = route.value_or(Route());
  } else {
    resource.mark = MarkOf(fields["tags"].Map());
    if (!resource.mark) resource.convention = ConventionOf(document);
    resource.revision = fields["etag"].String();
    if (kind == Kind::kFloatingIp) {
      resource.body = DecodePublicIp(properties);
    } else {
      resource.body = DecodeBalancer(properties, *id, document);
    }
  }
  if (!errors.empty()) return Unreadable(what, errors);
  resource.detail = std::make_shared<const Detail>(Detail{*id, std::move(document), std::move(group)});
  return std::optional(std::move(resource));
}

Resource Remains(const ArmId& balancer, const std::string& identity, SharedGroup group) {
  return {.id = balancer.Key(),
          .name = "the security rules left of " + ToLower(balancer.name()),
          .project = balancer.subscription(),
          .mark = Mark{.identity = identity},
          .body = LoadBalancer(),
          .detail = std::make_shared<const Detail>(Detail{balancer, Json(), std::move(group)}),
          .leftover = true};
}

const Json& DocumentOf(const Resource& resource) { return DetailOf(resource).document; }

ArmId IdOf(const Resource& resource) { return DetailOf(resource).id; }

const Result<SecurityGroup>& SecurityGroupOf(const Resource& resource) {
  static const Result<SecurityGroup> none = NotFound("has no network security group.");
  const SharedGroup& group = DetailOf(resource).group;
  return group ? *group : none;
}

Result<RouteTable> RouteTable::Read(ResourceManager& arm, const ArmId& id) {
  std::optional<Json> document = TRY(arm.Get(id));
  if (!document) return NotFound(fmt::format("route table {} does not exist", Quote(id.ToString())));
  if (!(*document)["properties"]["routes"].IsArray() || (*document)["etag"].Text().empty()) {
    return Unavailable("Azure sent a route table without its ETag or its list of routes");
  }
  RouteTable table{(*document)["etag"].Text(), ProvisioningOf(*document) == Provisioning::kBusy};
  for (Json& item : document->At("properties").At("routes").Items()) {
    std::optional<Resource> route = TRY(Decode(Kind::kRoute, std::move(item)));
    if (route) table.routes.push_back(*std::move(route));
  }
  return table;
}

Json ForWriting(Json document, bool is_child) {
  for (const char* key : {"etag", "type"}) document.Erase(key);
  Json& properties = document.At("properties");
  properties.Erase("provisioningState");
  if (is_child) {
    for (const char* key : {"hasBgpOverride", "loadBalancingRules", "inboundNatRules", "inboundNatPools",
                            "outboundRule", "outboundRules", "backendIPConfiguration", "backendIPConfigurations"}) {
      properties.Erase(key);
    }
    return document;
  }
  for (const char* key : {"resourceGuid", "ipConfiguration"}) properties.Erase(key);
  for (const char* key : {"frontendIPConfigurations", "backendAddressPools", "loadBalancingRules", "probes",
                          "inboundNatRules", "inboundNatPools", "outboundRules", "ipConfigurations"}) {
    if (!properties.Has(key)) continue;
    for (Json& child : properties.At(key).Items()) child = ForWriting(std::move(child), /*is_child=*/true);
  }
  document.Erase("name");
  return document;
}

Provisioning ProvisioningOf(const Json& document) {
  const std::string state = ToLower(document["properties"]["provisioningState"].Text());
  if (state == "succeeded") return Provisioning::kSucceeded;
  return state == "failed" || state == "canceled" ? Provisioning::kFailed : Provisioning::kBusy;
}

const Json& ChildNamed(const Json& children, std::string_view name) {
  for (const Json& child : children.Items()) {
    if (EqualsIgnoreCase(child["name"].Text(), name)) return child;
  }
  return children[children.Items().size()];
}

bool IsOwnChild(const std::string& name) {
  const auto is_for = [&](const char* protocol) {
    return name.starts_with(fmt::format("{}-{}-", kOwnChild, protocol));
  };
  return name == kOwnChild || is_for("tcp") || is_for("udp") || is_for("all");
}

const Json& OwnFrontend(const Json& balancer) {
  const Json& frontends = balancer["properties"]["frontendIPConfigurations"];
  if (frontends.Items().size() == 1) return frontends.Items().front();
  const Json& named = ChildNamed(frontends, kOwnChild);
  if (!named.IsNull()) return named;
  for (const Json& rule : balancer["properties"]["loadBalancingRules"].Items()) {
    const std::string& id = rule["properties"]["frontendIPConfiguration"]["id"].Text();
    if (IsOwnChild(ToLower(rule["name"].Text()))) return ChildNamed(frontends, NameIn(id));
  }
  return named;
}

Json ReferenceTo(const ArmId& id) { return Json::Object({{"id", id.ToString()}}); }

Error Unreadable(std::string_view what, const FieldErrors& errors) {
  return Unavailable(fmt::format("Azure sent an unreadable {}: {}", what, errors.AsStatus().error().message));
}

}  // namespace claimant::azure
