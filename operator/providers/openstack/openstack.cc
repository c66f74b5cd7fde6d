#include "operator/providers/openstack/openstack.h"

#include <algorithm>
#include <atomic>

#include "operator/providers/openstack/annotations.h"
#include "operator/providers/openstack/balancer_poller.h"
#include "operator/providers/openstack/capabilities.h"
#include "operator/providers/openstack/compute.h"
#include "operator/providers/openstack/floating_ips.h"
#include "operator/providers/openstack/forwardings.h"
#include "operator/providers/openstack/load_balancers.h"
#include "operator/providers/openstack/options.h"
#include "operator/providers/openstack/placement.h"
#include "operator/providers/openstack/port_edit.h"
#include "operator/providers/openstack/quotas.h"
#include "operator/providers/openstack/recent_readings.h"
#include "operator/providers/openstack/routes.h"
#include "operator/providers/openstack/succession.h"
#include "operator/providers/openstack/topology.h"

namespace claimant::openstack {
namespace {

using cloud::Outcome;

const Collection kBalancerProviders{kOctavia, {"providers"}, "provider"};
constexpr std::string_view kVersionOfAdditionalVips = "v2.26";
// Claims that arrive together each ask for a discovery. For this long, networks and routers are not read again.
constexpr Duration kBurstOfDiscoveries = 15s;
constexpr Duration kRecheckOfExtensions = 1h;

// Octavia does not tell which provider is its default, and what we send depends on the provider.
Result<std::string> ChooseBalancerProvider(Client& client) {
  std::vector<std::string> names;
  TRY(client.List(kBalancerProviders, {}, [&](const Fields& item) { names.push_back(item["name"].String()); }));
  if (names.size() == 1) return names.front();
  if (std::ranges::count(names, "amphora") > 0) return "amphora";  // The default of cloud.conf, too.
  return Ambiguous(
      "Octavia has several providers. Set spec.openstack.loadBalancerProvider on the CloudAccount to one "
      "of " +
      Printable(Join(names)) + ".");
}

// Null if the reply has no such item.
Json ItemIn(const std::string& reply, std::string_view key) {
  const Result<Json> body = Json::Parse(reply);
  return body ? (*body)[key] : Json();
}

// The resource in the reply to a write. Anything doubtful is left to be read again.
std::optional<Resource> IfMarked(const Json& item, std::optional<Resource> (*parse)(const Fields&)) {
  FieldErrors errors;
  std::optional<Resource> resource = parse(Fields(item, errors));
  if (!errors.empty() || (resource && !resource->mark)) resource.reset();
  return resource;
}

class Topology final : public cloud::Topology {
 public:
  explicit Topology(Discovery discovery) : discovery_(std::move(discovery)) {}

  const Scope& scope() const override { return discovery_.scope; }
  const Capabilities& capabilities() const override { return discovery_.capabilities; }
  const cloud::FloatingIps* floating_ips() const override { return floating_ips_.get(); }
  const cloud::Routes* routes() const override { return routes_.get(); }
  const cloud::LoadBalancers* load_balancers() const override { return load_balancers_.get(); }
  const cloud::Instances* instances() const override { return &discovery_.instances; }
  const cloud::Succession* succession() const override { return succession_.get(); }

 private:
  const Discovery discovery_;
  const std::unique_ptr<cloud::FloatingIps> floating_ips_ = MakeFloatingIps(discovery_);
  const std::unique_ptr<cloud::Routes> routes_ = MakeRoutes(discovery_);
  const std::unique_ptr<cloud::LoadBalancers> load_balancers_ = MakeLoadBalancers(discovery_);
  const std::unique_ptr<cloud::Succession> succession_ = MakeSuccession(discovery_);
};

class Provider final : public cloud::Provider {
 public:
  Provider(const Config& config, std::shared_ptr<http::Transport> transport, const cloud::Context& context)
      : config_(config),
        client_(config.login, std::move(transport), context),
        clock_(*context.clock),
        firewall_(client_, *context.clock),
        balancers_(client_, firewall_, clock_),
        poller_(client_, balancers_, *context.clock),
        recent_(balancers_, firewall_, clock_) {
    known_.balancer_provider = defaults_.balancer_provider;
  }

  Result<std::shared_ptr<const cloud::Topology>> Discover() override {
    const std::shared_ptr<const Token> token = TRY(client_.Enter());
    Known known = Recall();
    // The role saves a probe. Should Octavia refuse all the same, the next discovery finds out.
    if (!known.networks) known.confirmed[Kind::kLoadBalancer] = token->balancer_role;
    TRY(DiscoverNetworks(known));
    const uint64_t started = firewall_.Tick();
    std::vector<Port> ports = TRY(ReadPorts(client_, {{"project_id", token->project}}));
    Result<FirewallCache::Snapshot> firewall = firewall_.Discover(ports, started);
    const auto serves_ovn = [](const Port& port) { return port.device_id.starts_with("ovnmeta-"); };
    const bool runs_on_ovn = std::ranges::any_of(ports, serves_ovn);
    Result<Router> router = TRY(DiscoverRouter(known, ports));
    Instances instances(std::move(ports), HomeNetworks::Of(defaults_, *known.networks, router));
    Discovery discovery{.scope = {token->project, {{"region", token->region}}},
                        .capabilities = CapabilitiesOf(config_, defaults_.balancer_provider),
                        .defaults = defaults_,
                        .networks = *known.networks,
                        .instances = std::move(instances),
                        .router = std::move(router),
                        .balancer_provider = Invalid("the account has no load balancers."),
                        .firewall = std::move(firewall),
                        .runs_on_ovn = runs_on_ovn};
    DiscoverOctavia(*token, known, discovery);
    DiscoverForwarding(known, discovery);
    if (!token->compute) discovery.capabilities.lacks[Feature::kNodes] = token->compute.error().message;
    if (!known.router_id.empty()) discovery.scope.places["router"] = known.router_id;
    if (!defaults_.router.empty() && Refused(Kind::kRoute, kAddressGroups, {403, 404}, known)) {
      discovery.capabilities.lacks[Feature::kRoutes] =
          "cannot use Neutron's address groups, which record who owns a route. Ask the cloud's operator for the "
          "address-group extension.";
    }

    for (const Kind kind : kKinds) known.lacking[kind] = !discovery.capabilities.Has(FeatureOf(kind));
    const std::lock_guard lock(mutex_);
    known_ = std::move(known);
    return std::make_shared<const Topology>(std::move(discovery));
  }

  Result<std::vector<Resource>> List(Kind kind, const Owner& owner) override {
    const Known known = Recall();
    if (known.lacking[kind] || (kind == Kind::kRoute && known.router_id.empty())) return std::vector<Resource>();
    Result<std::vector<Resource>> listed = ListOffered(kind, owner, known);
    recent_.Forget(kind);
    // A refusal is a failed listing, never an empty one, until a discovery has confirmed it.
    if (!listed && (listed.error().kind == ErrorKind::kDenied || listed.error().kind == ErrorKind::kNotFound)) {
      const std::lock_guard lock(mutex_);
      known_.confirmed[kind] = false;
    }
    return listed;
  }

  Result<std::optional<Resource>> Read(Kind kind, const ResourceId& id) override {
    recent_.Take(kind, id);
    std::optional<Resource> resource = TRY(Fetch(kind, id));
    if (resource) recent_.Note(*resource);
    return resource;
  }

  Result<std::optional<Resource>> Reread(const cloud::Operation& operation) override {
    const auto& write = operation.request<Request>();
    const ResourceId& id = *operation.target();
    if (write.recent_will_do) {
      std::optional<Resource> known = recent_.Recall(operation.kind(), id, write);
      if (!known && operation.kind() == Kind::kLoadBalancer) known = poller_.Look(id);
      if (known) recent_.Note(*known);
      if (known) return known;
    }
    // A route's removal takes several writes in a row, and all but its record is known from the last of them.
    if (std::optional<Resource> route =
            operation.kind() == Kind::kRoute ? recent_.Recall(Kind::kRoute, id, write) : std::nullopt) {
      if (TRY(HasSameRecord(client_, *route))) return route;
    }
    if (write.recent_will_do || write.opens_firewall()) balancers_.TrustPartsOnce(id);
    return Read(operation.kind(), id);
  }

  Result<std::vector<cloud::Quota>> Quotas() override {
    return ReadQuotas(client_, !Recall().lacking[Kind::kLoadBalancer]);
  }

  cloud::Compute* compute() override { return compute_.get(); }

  Outcome Apply(const cloud::Operation& operation) override {
    firewall_.NoteWriter();
    const bool balancer = operation.kind() == Kind::kLoadBalancer;
    if (!operation.target())
      return balancer ? poller_.Follow([&] { return Create(operation); }, {}) : Create(operation);

    const std::optional<Resource> before = recent_.Take(operation.kind(), *operation.target());
    const auto change = [&] { return Change(operation, before); };
    const auto& write = operation.request<Request>();
    if (write.as<SetsMembers>() == nullptr || !write.recent_will_do) return change();
    // Without a reading to compare with, no listing can show that it is newer than this write.
    const WallTime updated = before ? DetailOf(*before).updated : WallTime::max();
    return poller_.Follow(change, BalancerPoller::Write{*operation.target(), updated});
  }

  // Only a balancer's create and a batch of members are ever pending. Further progress shows in the balancer itself.
  Outcome Poll(const cloud::Operation& operation, const std::string& handle) override {
    const Result<ResourceId> id = ResourceId::Parse(handle);
    if (!id) return Outcome::Failed({ErrorKind::kUnknownOutcome, id.error().message});
    Outcome outcome = poller_.Poll(*id);
    if (!operation.target()) outcome.created = *id;
    if (outcome.resource) recent_.Note(*outcome.resource);
    return outcome;
  }

 private:
  // What one discovery leaves for listings and for the next discovery.
  struct Known {
    std::shared_ptr<const Networks> networks;
    Instant networks_read{};
    std::string router_id;
    std::string balancer_provider;
    std::optional<bool> additional_vips;
    std::optional<bool> forwards_ports;
    Instant extensions_read{};
    PerKind<bool> lacking;
    // Seen to be there for us, so that it need not be probed again.
    PerKind<bool> confirmed;
  };

  Known Recall() const {
    const std::lock_guard lock(mutex_);
    return known_;
  }

  Result<std::optional<Resource>> Fetch(Kind kind, const ResourceId& id) {
    switch (kind) {
      case Kind::kFloatingIp: return ReadFloatingIp(client_, firewall_, id);
      case Kind::kLoadBalancer: return balancers_.Read(id);
      case Kind::kRoute: break;
    }
    const std::string router_id = Recall().router_id;
    if (router_id.empty()) return Invalid("the account names no router that exists, so its routes cannot be read.");
    return ReadRoute(client_, firewall_, router_id, id);
  }

  Outcome Create(const cloud::Operation& operation) {
    const Request& write = operation.request<Request>();
    if (const auto* balancer = write.as<CreatesBalancer>(); balancer != nullptr && !balancer->port_id.empty()) {
      if (const Status free = CheckPortIsFree(client_, balancer->port_id); !free) return Outcome::Failed(free.error());
    }
    const Result<std::string> reply =
        write.as<AllocatesAddress>() != nullptr ? AllocateFloatingIp(client_, write) : client_.Send(write);
    if (!reply) return Outcome::Failed(reply.error());
    const Collection& collection = operation.kind() == Kind::kFloatingIp ? kFloatingIps
                                   : operation.kind() == Kind::kRoute    ? kAddressGroups
                                                                         : kBalancers;
    const Json item = ItemIn(*reply, collection.item);
    const Result<ResourceId> id = ResourceId::Parse(item["id"].Text());
    if (!id) {
      return Outcome::Failed({ErrorKind::kUnknownOutcome,
                              fmt::format("{} accepted the create but gave no ID.", NameOfService(write.service))});
    }
    Outcome outcome{.created = *id};
    if (operation.kind() == Kind::kFloatingIp) outcome.resource = IfMarked(item, ParseFloatingIp);
    if (operation.kind() == Kind::kRoute) {
      outcome.resource = IfMarked(item, ParseRecord);
      if (outcome.resource) recent_.Note(*outcome.resource);
    }
    if (operation.kind() == Kind::kLoadBalancer) {
      outcome.resource = IfMarked(item, ParseBalancer);
      balancers_.NoteCreated(write, item);
    }
    return outcome;
  }

  Outcome Change(const cloud::Operation& operation, const std::optional<Resource>& before) {
    const auto& write = operation.request<Request>();
    const Result<std::string> reply = Send(*operation.target(), write);
    // After a takeover, the former owner may have changed the firewall since it was last read.
    if (operation.kind() != Kind::kFloatingIp && std::holds_alternative<Mark>(write.expected)) firewall_.Invalidate();
    if (operation.kind() == Kind::kLoadBalancer)
      balancers_.NoteWrite(*operation.target(), write, static_cast<bool>(reply));
    if (!reply && reply.error().kind == ErrorKind::kQuota && write.as<SetsMembers>() != nullptr) {
      // The next plan asks for fewer members.
      balancers_.NoteMemberQuota();
      return Outcome::Failed({ErrorKind::kConflict, reply.error().message});
    }
    if (!reply) return Outcome::Failed(reply.error());
    if (before) return {.resource = recent_.After(*before, write, *reply)};
    if (operation.kind() != Kind::kFloatingIp) return {};
    std::optional<Resource> ip = IfMarked(ItemIn(*reply, kFloatingIps.item), ParseFloatingIp);
    if (ip && NeedsFirewall(*ip, firewall_)) return {};
    return {.resource = std::move(ip)};
  }

  Result<std::string> Send(const ResourceId& target, const Request& write) {
    if (write.as<ChangesForwarding>() != nullptr) return ChangeForwarding(client_, write);
    const auto* edit = write.as<PortEdit>();
    if (edit == nullptr && !write.changes_firewall()) return client_.Send(write);
    TRY(write.changes_firewall() ? firewall_.Apply(target, write) : ApplyPortEdit(client_, *edit));
    return std::string();
  }

  // Whether `collection` is refused with one of `statuses`. An outage leaves the answer as it was.
  bool Refused(Kind kind, const Collection& collection, std::initializer_list<int> statuses, Known& known) {
    if (known.confirmed[kind]) return false;
    const Result<int> status = client_.Probe(collection);
    known.confirmed[kind] = status && *status == 200;
    if (status && std::ranges::count(statuses, *status) > 0) return true;
    return !known.confirmed[kind] && known.lacking[kind];
  }

  Status DiscoverNetworks(Known& known) {
    const Instant now = clock_.Now();
    const bool recent = known.networks && now - known.networks_read < kBurstOfDiscoveries &&
                        (defaults_.router.empty() || known.networks->FindRouter(defaults_.router, known.router_id));
    Networks networks = TRY(Networks::Read(client_, recent ? known.networks.get() : nullptr));
    known.networks = std::make_shared<const Networks>(std::move(networks));
    if (!recent) known.networks_read = now;
    return {};
  }

  // The outer error is the cloud's; the inner says why the account has no router.
  Result<Result<Router>> DiscoverRouter(Known& known, const std::vector<Port>& ports) {
    if (defaults_.router.empty()) return Result<Router>(Invalid("the account has no router."));
    Result<Router> router = known.networks->FindRouter(defaults_.router, known.router_id);
    if (!router) {
      // A router that has gone stays the scope, so that the records of its routes can still be released.
      if (IsUuid(defaults_.router.text)) known.router_id = ToLower(defaults_.router.text);
      return router;
    }
    known.router_id = router->id;
    // Those of another project's router are not among ours.
    std::vector<Port> others;
    if (std::ranges::count(ports, router->id, &Port::device_id) == 0)
      others = TRY(ReadPorts(client_, {{"device_id", router->id}}));
    for (const Port& port : others.empty() ? ports : others) {
      if (port.device_id == router->id)
        router->legs.insert(router->legs.end(), port.fixed_ips.begin(), port.fixed_ips.end());
    }
    return router;
  }

  void DiscoverOctavia(const Token& token, Known& known, Discovery& discovery) {
    if (!token.balancer) {
      discovery.capabilities.lacks[Feature::kLoadBalancers] = fmt::format(
          "has no load-balancer service (Octavia) in region {}. Use an account whose cloud has one, or give a Service "
          "the annotation claimant.dev/mode: FloatingIP.",
          Quote(token.region));
      return;
    }
    if (Refused(Kind::kLoadBalancer, kBalancers, {403}, known)) {
      discovery.capabilities.lacks[Feature::kLoadBalancers] =
          "is refused by Octavia. Give its user, and its application credential, the role load-balancer_member.";
      return;
    }
    if (!known.balancer_provider.empty()) {
      discovery.balancer_provider = known.balancer_provider;
    } else if (known.confirmed[Kind::kLoadBalancer]) {
      discovery.balancer_provider = ChooseBalancerProvider(client_);
    } else {
      discovery.balancer_provider = Unavailable("Octavia does not answer, so its provider is not known yet.");
    }
    if (discovery.balancer_provider) known.balancer_provider = *discovery.balancer_provider;
    discovery.capabilities = CapabilitiesOf(config_, known.balancer_provider);
    if (discovery.capabilities.Has(Feature::kDualStackBalancers)) DiscoverDualStack(known, discovery);
  }

  // While Neutron does not answer, the last answer stands. Without any, the extension is taken to be there.
  void DiscoverForwarding(Known& known, Discovery& discovery) {
    const bool due = known.forwards_ports == false && clock_.Now() >= known.extensions_read + kRecheckOfExtensions;
    if (!known.forwards_ports || due) {
      bool listed = false;
      const Status read = client_.Get(kNeutron, {"extensions"}, {}, [&](const Fields& body) {
        for (const Fields& each : body["extensions"].Items()) listed |= each["alias"].String() == kForwardingExtension;
      });
      if (read) known.forwards_ports = listed;
      known.extensions_read = clock_.Now();
    }
    if (known.forwards_ports != false) return;
    discovery.capabilities.lacks[Feature::kServicesOnNodes] =
        "has a Neutron without the extension floating-ip-port-forwarding, which the mode FloatingIP needs. Ask the "
        "cloud's operator to enable the service plugin port_forwarding, or use a load balancer.";
  }

  // A Service that only prefers both families must get IPv4 where it cannot have them. That is for good, so it takes an
  // answer from Octavia, and not just an outage.
  void DiscoverDualStack(Known& known, Discovery& discovery) {
    std::map<Feature, std::string>& lacks = discovery.capabilities.lacks;
    if (!HasDualStackNetwork(discovery)) {
      lacks[Feature::kDualStackBalancers] =
          "has a network without exactly one subnet of each IP family. Give it those, or use one balancer for each "
          "family.";
      return;
    }
    if (!known.additional_vips) {
      const Result<bool> offered = client_.OctaviaHasVersion(kVersionOfAdditionalVips);
      if (offered) known.additional_vips = *offered;
    }
    if (known.additional_vips == false) {
      lacks[Feature::kDualStackBalancers] = fmt::format(
          "has an Octavia that does not list API version {}, which gives a balancer both IP families. Use one balancer "
          "for each.",
          kVersionOfAdditionalVips);
    }
  }

  Result<std::vector<Resource>> ListOffered(Kind kind, const Owner& owner, const Known& known) {
    switch (kind) {
      case Kind::kFloatingIp: {
        auto ips = ListFloatingIps(client_, firewall_, owner, 2 * floating_ips_listed_);
        if (ips) floating_ips_listed_ = ips->size();
        return ips;
      }
      case Kind::kRoute: return ListRoutes(client_, firewall_, known.router_id, owner);
      case Kind::kLoadBalancer: break;
    }
    return balancers_.List(owner);
  }

  const Config config_;
  const Defaults& defaults_ = config_.stock.defaults;
  Client client_;
  const Clock& clock_;
  FirewallCache firewall_;
  BalancerReader balancers_;
  BalancerPoller poller_;
  RecentReadings recent_;
  std::atomic<size_t> floating_ips_listed_ = 0;
  const std::unique_ptr<cloud::Compute> compute_ = MakeCompute(client_, config_, clock_);

  mutable std::mutex mutex_;
  Known known_;
};

class Settings final : public cloud::Settings {
 public:
  explicit Settings(Config config)
      : config_(std::move(config)), capabilities_(CapabilitiesOf(config_, config_.stock.defaults.balancer_provider)) {}

  const Capabilities& capabilities() const override { return capabilities_; }

  Result<std::shared_ptr<cloud::Provider>> Connect(const cloud::Context& context) const override {
    const Result<std::shared_ptr<http::Transport>> transport = context.transports(config_.tls);
    if (transport) return std::make_shared<Provider>(config_, *transport, context);
    Error error = transport.error();
    if (!config_.tls.ca.empty()) error.message += " The cloud's CA goes into the Secret as ca.crt, in PEM.";
    return error;
  }

 private:
  const Config config_;
  const Capabilities capabilities_;
};

Result<std::shared_ptr<const cloud::Settings>> Configure(const cloud::Credentials& credentials,
                                                         const StringMap& block) {
  Config config = TRY(ReadConfig(credentials, block));
  return std::make_shared<const Settings>(std::move(config));
}

}  // namespace

cloud::Cloud Definition() {
  cloud::ProviderSchema schema{.name = "openstack",
                               .account_fields = {"cloud", "region", "floatingNetwork", "network", "subnet", "router",
                                                  "loadBalancerProvider", "providerIDFormat"}};
  schema.tables[Kind::kFloatingIp] = AddressTable();
  schema.tables[Kind::kLoadBalancer] = BalancerTable();
  return {.schema = std::move(schema),
          .credential_keys = {"cloud.conf", "clouds.yaml"},
          .companion_keys = {"secure.yaml", "clouds-public.yaml"},
          .configure = Configure,
          .stock = Stock()};
}

}  // namespace claimant::openstack
