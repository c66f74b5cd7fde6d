#include "testing/sandbox/azure/references.h"

namespace claimant::sandbox::azure {
namespace {

// Azure leaves out a link that leads nowhere. Says whether anything changed.
bool SetLink(Json& resource, std::string_view key, const Json& link) {
  Json& properties = resource.At("properties");
  if (properties[key] == link) return false;
  properties.Set(key, link);
  if (link.IsNull()) properties.Erase(key);
  return true;
}

std::set<std::string> TakenAddresses(const State& state, const Json& resource, const Json& configuration) {
  std::vector<const Json*> others = AllConfigurations(state);
  for (const Json& sibling : ConfigurationsOf(resource).Items()) others.push_back(&sibling);
  std::set<std::string> taken;
  for (const Json* other : others) {
    const Json& properties = (*other)["properties"];
    if (!Refers(*other, IdOf(configuration)) &&
        Refers(properties["subnet"], IdOf(configuration["properties"]["subnet"]))) {
      taken.insert(properties["privateIPAddress"].Text());
    }
  }
  return taken;
}

// An interface leaves the pools of a balancer that is deleted.
void LeaveDeletedPools(const State& state, Json& interface) {
  for (Json& configuration : interface.At("properties").At("ipConfigurations").Items()) {
    Json pools;
    for (const Json& pool : configuration["properties"]["loadBalancerBackendAddressPools"].Items()) {
      if (state.Find(IdOf(pool)) != nullptr) pools.Append(pool);
    }
    SetLink(configuration, "loadBalancerBackendAddressPools", pools);
  }
}

}  // namespace

const Json& Referenced(const State& state, const Json& reference, std::string_view type, const Json& by) {
  const Json* found = state.Find(IdOf(reference));
  Require(found != nullptr && (*found)["type"].Text() == type, "InvalidResourceReference",
          fmt::format("Resource {} referenced by resource {} was not found.", IdOf(reference), IdOf(by)));
  return *found;
}

const Json& AvailablePublicIp(const State& state, const Json& reference, const Json& user) {
  const Json& ip = Referenced(state, reference, kPublicIpType, user);
  Require(ip["location"] == user["location"], "InvalidResourceReference",
          fmt::format("Resource {} is in another region.", IdOf(ip)));
  const Json& current = ip["properties"]["ipConfiguration"];
  Require(current.IsNull() || ToLower(IdOf(current)).starts_with(ToLower(IdOf(user)) + "/"),
          user["type"].Text() == kBalancerType ? "PublicIPReferencedByMultipleIPConfigs" : "PublicIPAddressInUse",
          fmt::format("{} is in use by {}.", IdOf(ip), IdOf(current)));
  if (ip["properties"]["provisioningState"].Text() != "Succeeded") {
    throw Refusal{429, "RetryableError", fmt::format("Resource {} is not in Succeeded state.", IdOf(ip)),
                  "ReferencedResourceNotProvisioned"};
  }
  return ip;
}

std::vector<Cidr> RangesOf(const Json& properties) {
  std::vector<Cidr> ranges;
  const Json prefixes =
      properties.Has("addressPrefix") ? Json::Array({properties["addressPrefix"]}) : properties["addressPrefixes"];
  for (const Json& prefix : prefixes.Items()) {
    const Result<Cidr> range = Cidr::Parse(prefix.Text());
    Require(static_cast<bool>(range), "InvalidAddressPrefixFormat", "An address prefix is not valid.");
    ranges.push_back(*range);
  }
  Require(!ranges.empty(), "NoAddressPrefixOrPoolProvided", "An address prefix is needed.");
  return ranges;
}

const Json& ConfigurationsOf(const Json& resource) {
  return resource["properties"]
                 [resource["type"].Text() == kBalancerType ? "frontendIPConfigurations" : "ipConfigurations"];
}

std::vector<const Json*> AllConfigurations(const State& state) {
  std::vector<const Json*> all;
  for (const auto& [id, resource] : state.documents) {
    for (const Json& configuration : ConfigurationsOf(resource).Items()) all.push_back(&configuration);
  }
  return all;
}

void AdmitPrivateAddress(const State& state, const Json& resource, Json& configuration) {
  Json& properties = configuration.At("properties");
  Default(properties, "privateIPAllocationMethod", "Dynamic");
  Default(properties, "privateIPAddressVersion", "IPv4");
  const Json& subnet = Referenced(state, properties["subnet"], kSubnetType, configuration);
  const IpFamily family = properties["privateIPAddressVersion"].Text() == "IPv6" ? IpFamily::kIPv6 : IpFamily::kIPv4;
  std::vector<Cidr> ranges = RangesOf(subnet["properties"]);
  std::erase_if(ranges, [&](const Cidr& range) { return range.family() != family; });
  Require(!ranges.empty(), "SubnetHasNoAddressPrefixOfVersion",
          fmt::format("Subnet {} has no range of the IP version of {}.", IdOf(subnet), IdOf(configuration)));
  const std::set<std::string> taken = TakenAddresses(state, resource, configuration);

  if (properties["privateIPAllocationMethod"].Text() == "Static") {
    const Result<IpAddress> address = IpAddress::Parse(properties["privateIPAddress"].Text());
    Require(address && Holds(ranges, *address), "PrivateIPAddressNotInSubnet",
            fmt::format("The address of {} is not in its subnet.", IdOf(configuration)));
    const Cidr& range = *std::ranges::find_if(ranges, [&](const Cidr& each) { return each.Contains(*address); });
    Require(*address >= range.first().Plus(4) && range.Contains(address->Plus(1)), "PrivateIPAddressInReservedRange",
            fmt::format("The address of {} is reserved in its subnet.", IdOf(configuration)));
    Require(!taken.contains(address->ToString()), "PrivateIPAddressInUse",
            fmt::format("The address of {} is in use.", IdOf(configuration)));
    return;
  }
  const Json* before = state.Find(IdOf(configuration));
  if (before != nullptr && Refers((*before)["properties"]["subnet"], IdOf(subnet)) &&
      (*before)["properties"]["privateIPAddressVersion"] == properties["privateIPAddressVersion"]) {
    properties.Set("privateIPAddress", (*before)["properties"]["privateIPAddress"]);
    return;
  }
  // Azure keeps the first four addresses of a subnet, and the last.
  for (const Cidr& range : ranges) {
    for (IpAddress address = range.first().Plus(4); range.Contains(address.Plus(1)); address = address.Plus(1)) {
      if (taken.contains(address.ToString())) continue;
      properties.Set("privateIPAddress", address.ToString());
      return;
    }
  }
  throw Refusal{400, "SubnetIsFull", fmt::format("Subnet {} has no free address.", IdOf(subnet))};
}

void Link(State& state) {
  // By the lower-case ID of what is referred to.
  std::map<std::string, Json> users;
  std::map<std::string, Json> primary;
  for (const Json* configuration : AllConfigurations(state)) {
    const Json& properties = (*configuration)["properties"];
    users[ToLower(IdOf(properties["publicIPAddress"]))] = ReferenceTo(*configuration);
    if (properties.Has("subnet")) users[ToLower(IdOf(properties["subnet"]))].Append(ReferenceTo(*configuration));
    for (const Json& pool : properties["loadBalancerBackendAddressPools"].Items())
      users[ToLower(IdOf(pool))].Append(ReferenceTo(*configuration));
  }
  for (const Json* network : state.All(kNetworkType)) {
    for (const Json& subnet : (*network)["properties"]["subnets"].Items()) {
      if (subnet["properties"].Has("routeTable"))
        users[ToLower(IdOf(subnet["properties"]["routeTable"]))].Append(ReferenceTo(subnet));
    }
  }
  for (const Json* machine : state.All(kMachineType)) {
    const Json& interfaces = (*machine)["properties"]["networkProfile"]["networkInterfaces"];
    for (const Json& interface : interfaces.Items()) {
      users[ToLower(IdOf(interface))] = ReferenceTo(*machine);
      primary[ToLower(IdOf(interface))] =
          interface["properties"]["primary"].AsBool().value_or(interfaces.Items().size() == 1);
    }
  }

  for (auto& [id, resource] : state.documents) {
    const std::string type = resource["type"].Text();
    if (type == kPublicIpType && SetLink(resource, "ipConfiguration", users[id])) resource.Set("etag", state.NewEtag());
    if (type == "Microsoft.Network/routeTables") SetLink(resource, "subnets", users[id]);
    if (type == kInterfaceType) {
      SetLink(resource, "virtualMachine", users[id]);
      SetLink(resource, "primary", primary[id]);
      LeaveDeletedPools(state, resource);
    }
    if (type == kBalancerType) {
      for (Json& pool : resource.At("properties").At("backendAddressPools").Items())
        SetLink(pool, "backendIPConfigurations", users[ToLower(IdOf(pool))]);
    }
    if (type != kNetworkType) continue;
    for (Json& subnet : resource.At("properties").At("subnets").Items()) {
      SetLink(subnet, "ipConfigurations", users[ToLower(IdOf(subnet))]);
    }
  }
}

}  // namespace claimant::sandbox::azure
