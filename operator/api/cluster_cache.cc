#include "operator/api/cluster_cache.h"

#include <algorithm>

#include "operator/base/digest.h"

namespace claimant::api {
namespace {

// What only one claim can have, as keys of the index.
std::vector<std::string> WantsOf(const Claim& claim) {
  std::vector<std::string> wants;
  for (const ClaimName& address : claim.AddressClaims()) wants.push_back(address.ToString());
  if (!claim.errors.empty()) return wants;

  if (claim.existing && claim.name.kind != Kind::kRoute) {
    const Existing& existing = *claim.existing;
    wants.push_back(
        fmt::format("existing {} {} {}", NamesOf(claim.name.kind).field, claim.account,
                    existing.address ? existing.address->ToString() : ToLower(existing.id + existing.name)));
  } else if (const auto* route = std::get_if<DesiredRoute>(&claim.desired->body)) {
    wants.push_back(fmt::format("route {} {}", claim.account, route->destination.ToString()));
  } else if (const auto* ip = std::get_if<DesiredFloatingIp>(&claim.desired->body); ip && ip->address) {
    // Two external networks can hand out the same address.
    wants.push_back(fmt::format("address {} {} {}", claim.account, ip->address->ToString(),
                                claim.desired->options().block().Dump()));
  }
  return wants;
}

std::optional<std::string> NodeOf(const Claim& claim) {
  const auto* balancer = std::get_if<DesiredLoadBalancer>(&claim.desired->body);
  if (!claim.targets->nodes() && (balancer == nullptr || balancer->members.empty())) return std::nullopt;
  return claim.targets->node_selector ? "" : claim.targets->node_name;
}

template <typename Map, typename Key>
const typename Map::mapped_type* Find(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

void Set(std::map<std::string, StringMap>& map, const std::string& key, std::optional<StringMap> value) {
  map.erase(key);
  if (value) map.emplace(key, *std::move(value));
}

}  // namespace

bool ClusterCache::Allows(const std::optional<Selector>& permission, const std::string& ns) const {
  if (!permission) return ns == operator_namespace_;
  const StringMap* labels = FindNamespace(ns);
  return permission->empty() || (labels != nullptr && permission->Matches(*labels));
}

void ClusterCache::PutClaim(Claim claim) {
  EraseClaim(claim.name);
  const Claim& put = *claims_.insert(std::move(claim)).first;
  by_account_[put.account].insert(&put);
  for (const std::string& want : WantsOf(put)) by_want_[want].insert(&put);
  if (const auto node = NodeOf(put)) by_node_[*node].insert(&put);
  if (!put.status.pool_name.empty()) by_pool_[put.status.pool_name].insert(&put);
  if (put.pool) pools_.insert(&put);
}

void ClusterCache::EraseClaim(const ClaimName& name) {
  const auto claim = claims_.find(name);
  if (claim == claims_.end()) return;
  const auto unlist = [&](Index& index, const std::string& key) {
    index[key].erase(&*claim);
    if (index[key].empty()) index.erase(key);
  };
  unlist(by_account_, claim->account);
  for (const std::string& want : WantsOf(*claim)) unlist(by_want_, want);
  if (const auto key = NodeOf(*claim)) unlist(by_node_, *key);
  if (!claim->status.pool_name.empty()) unlist(by_pool_, claim->status.pool_name);
  pools_.erase(&*claim);
  claims_.erase(claim);
}

void ClusterCache::PutAccount(Account account) {
  const std::string name = account.name;
  const ConfiguredAccount* before = FindAccount(name);
  const auto source = [](const Account& a) {
    return std::tie(a.secret_name, a.secret_key, a.provider.cloud, a.provider.fields, a.errors);
  };
  Settings settings = before && source(before->spec) == source(account) ? before->settings : Configure(account);
  accounts_.insert_or_assign(name, ConfiguredAccount{std::move(account), std::move(settings)});
}

void ClusterCache::PutNode(Node node) {
  const std::string name = node.name;
  EraseNode(name);
  node_addresses_.insert(node.hints.addresses.begin(), node.hints.addresses.end());
  const Node& put = nodes_.emplace(name, std::move(node)).first->second;
  for (const auto& [key, value] : put.labels) nodes_by_label_.emplace(fmt::format("{}={}", key, value), &put);
}

void ClusterCache::EraseNode(const std::string& name) {
  const auto node = nodes_.extract(name);
  if (!node) return;
  for (const IpAddress& address : node.mapped().hints.addresses) node_addresses_.erase(node_addresses_.find(address));
  for (const auto& [key, value] : node.mapped().labels)
    nodes_by_label_.erase({fmt::format("{}={}", key, value), &node.mapped()});
}

void ClusterCache::SetSecret(const std::string& name, std::optional<StringMap> files) {
  if (const StringMap* before = Find(secrets_, name); before && *before == files) return;
  Set(secrets_, name, std::move(files));
  for (auto& [account_name, account] : accounts_) {
    if (account.spec.secret_name == name) account.settings = Configure(account.spec);
  }
}

void ClusterCache::SetNamespace(const std::string& name, std::optional<StringMap> labels, bool terminating) {
  Set(namespaces_, name, std::move(labels));
  terminating ? void(terminating_namespaces_.insert(name)) : void(terminating_namespaces_.erase(name));
}

void ClusterCache::SetClasslessService(const std::string& ns, const std::string& name,
                                       std::optional<ClasslessService> service) {
  classless_services_.erase({ns, name});
  if (service) classless_services_.emplace(std::pair(ns, name), *std::move(service));
}

const ClusterCache::ClasslessService* ClusterCache::FindClasslessService(const std::string& ns,
                                                                         const std::string& name) const {
  return Find(classless_services_, std::pair(ns, name));
}

const Account* ClusterCache::AccountWithoutClass() const {
  const Account* oldest = nullptr;
  for (const auto& [name, account] : accounts_) {
    const Account& each = account.spec;
    if (each.services.without_class && (oldest == nullptr || each.meta.created < oldest->meta.created)) oldest = &each;
  }
  return oldest;
}

ClusterCache::Settings ClusterCache::Configure(const Account& account) const {
  TRY(account.errors.AsStatus());
  const std::string secret = fmt::format("Secret {}/{}", operator_namespace_, account.secret_name);
  const StringMap* files = Find(secrets_, account.secret_name);
  if (files == nullptr) {
    return NotFound(fmt::format("{} does not exist. Create it: kubectl -n {} create secret generic {} --from-file={}",
                                secret, operator_namespace_, account.secret_name,
                                account.provider.cloud->credential_keys.front()));
  }
  Settings settings = account.Configure(*files);
  if (settings) return settings;
  Error error = settings.error().In(secret);
  if (error.kind != ErrorKind::kAmbiguous) error.kind = ErrorKind::kInvalid;
  return error;
}

const Claim* ClusterCache::FindClaim(const ClaimName& name) const {
  const auto found = claims_.find(name);
  return found == claims_.end() ? nullptr : &*found;
}

const ClusterCache::ConfiguredAccount* ClusterCache::FindAccount(const std::string& name) const {
  return Find(accounts_, name);
}
const Node* ClusterCache::FindNode(const std::string& name) const { return Find(nodes_, name); }
const StringMap* ClusterCache::FindNamespace(const std::string& name) const { return Find(namespaces_, name); }

const ClusterCache::Claims& ClusterCache::ClaimsOf(const std::string& account) const {
  static const Claims none;
  const Claims* claims = Find(by_account_, account);
  return claims ? *claims : none;
}

std::vector<std::string> ClusterCache::AccountsInUse() const {
  std::vector<std::string> names;
  names.reserve(by_account_.size());
  for (const auto& [name, claims] : by_account_) names.push_back(name);
  return names;
}

const Claim* ClusterCache::PoolWith(const IpAddress& address) const {
  const Claim* listing = nullptr;
  for (const Claim* pool : pools_) {
    if (pool->status.pool && std::ranges::binary_search(pool->status.pool->addresses, address)) return pool;
    if (listing == nullptr && pool->pool->Lists(address)) listing = pool;
  }
  return listing;
}

bool ClusterCache::Admits(const Claim& pool, const std::string& ns) const {
  const StringMap* labels = FindNamespace(ns);
  return pool.pool->namespaces.empty() || (labels != nullptr && pool.pool->namespaces.Matches(*labels));
}

const ClusterCache::Claims& ClusterCache::DrawersOf(const std::string& pool) const {
  static const Claims none;
  const Claims* claims = Find(by_pool_, pool);
  return claims ? *claims : none;
}

std::vector<const Claim*> ClusterCache::Wanting(const std::string& want) const {
  const Claims* claims = Find(by_want_, want);
  return claims ? std::vector(claims->begin(), claims->end()) : std::vector<const Claim*>();
}

std::vector<const Node*> ClusterCache::NodesMatching(const Selector& selector) const {
  std::vector<const Node*> nodes;
  const std::vector<std::string> labels = selector.Candidates();
  if (labels.empty()) {
    for (const auto& [name, node] : nodes_) nodes.push_back(&node);
  }
  for (const std::string& label : std::set(labels.begin(), labels.end())) {
    for (auto it = nodes_by_label_.lower_bound({label, nullptr}); it != nodes_by_label_.end() && it->first == label;
         ++it) {
      nodes.push_back(it->second);
    }
  }
  std::erase_if(nodes, [&](const Node* node) { return !selector.Matches(node->labels); });
  if (!labels.empty()) std::ranges::sort(nodes, {}, &Node::name);
  return nodes;
}

std::vector<const Node*> ClusterCache::NodesOf(const Targets& targets) const {
  if (targets.node_selector) return NodesMatching(*targets.node_selector);
  const Node* node = FindNode(targets.node_name);
  return node != nullptr ? std::vector{node} : std::vector<const Node*>();
}

std::vector<const Claim*> ClusterCache::ClaimsNear(const std::string& node) const {
  std::vector<const Claim*> claims;
  for (const Claims* near : {Find(by_node_, node), Find(by_node_, "")}) {
    if (near != nullptr) claims.insert(claims.end(), near->begin(), near->end());
  }
  return claims;
}

std::vector<const Claim*> ClusterCache::BalancersUsing(const ClaimName& address) const {
  return Wanting(address.ToString());
}

const Claim* ClusterCache::UserOnNode(const ClaimName& address) const {
  const std::vector<const Claim*> users = BalancersUsing(address);
  const auto found = std::ranges::find_if(users, &Claim::on_node);
  return found == users.end() ? nullptr : *found;
}

std::vector<const Claim*> ClusterCache::ConflictsWith(const Claim& claim) const {
  std::vector<const Claim*> others;
  const ConfiguredAccount* account = FindAccount(claim.account);
  const bool nesting =
      !account || !account->settings || (*account->settings)->capabilities().Has(Feature::kNestedRoutes);
  if (claim.name.kind == Kind::kRoute && claim.errors.empty() && !nesting) {
    // A scan, but clouds that refuse nested routes allow few.
    const Claims& all = ClaimsOf(claim.account);
    for (auto it = all.lower_bound(ClaimName{Kind::kRoute}); it != all.end() && (*it)->name.kind == Kind::kRoute;
         ++it) {
      const Claim* other = *it;
      if (other->errors.empty() && DestinationsClash(claim.desired->as<DesiredRoute>().destination,
                                                     other->desired->as<DesiredRoute>().destination)) {
        others.push_back(other);
      }
    }
  } else {
    for (const std::string& want : WantsOf(claim)) std::ranges::copy(Wanting(want), std::back_inserter(others));
  }
  std::erase_if(others,
                [&](const Claim* other) { return other->name == claim.name || other->account != claim.account; });
  return others;
}

const Claim* ClusterCache::ParentOf(const Claim& claim) const {
  const auto name = ParentNameOf(claim);
  const Claim* parent = name ? FindClaim(*name) : nullptr;
  return parent != nullptr && parent->meta.uid == claim.meta.controller->uid ? parent : nullptr;
}

bool ClusterCache::WillBeGeneratedAgain(const Claim& claim) const {
  const auto name = ParentNameOf(claim);
  const Claim* parent = name ? FindClaim(*name) : nullptr;
  if (parent == nullptr || parent->meta.deleted || IsTerminating(claim.name.ns)) return false;
  const auto* address = std::get_if<DesiredFloatingIp>(&claim.desired->body);
  const std::vector<IpFamily>& families = parent->desired->as<DesiredLoadBalancer>().families;
  const bool misfit = address != nullptr && std::ranges::count(families, address->family) == 0;
  if (misfit && !parent->status.id.empty() && claim.status.attached_to.empty()) return false;
  // A later claim of the parent's name inherits the address only together with the balancer.
  if (parent != ParentOf(claim) && parent->status.id.empty()) return false;
  // An internal balancer keeps its former public address for the way back.
  const bool kept = parent->desired->as<DesiredLoadBalancer>().internal && !claim.status.id.empty() && !misfit;
  return kept || parent->AddressClaims() == std::vector{claim.name};
}

std::optional<ClaimName> ParentNameOf(const Claim& claim) {
  if (!claim.meta.controller) return std::nullopt;
  const ClaimName parent{Kind::kLoadBalancer, claim.name.ns, claim.meta.controller->name};
  return GeneratedAddressOf(parent) == claim.name ? std::optional(parent) : std::nullopt;
}

bool DependsOn(const Claim& claim, const Node& node) {
  const Targets& targets = *claim.targets;
  if (targets.node_names && !std::ranges::binary_search(*targets.node_names, node.name)) return false;
  if (targets.nodes())
    return targets.node_selector ? targets.node_selector->Matches(node.labels) : targets.node_name == node.name;
  // Whether a member is a node decides whether it is allowed.
  const auto* balancer = std::get_if<DesiredLoadBalancer>(&claim.desired->body);
  return balancer && std::ranges::find_first_of(balancer->members, node.hints.addresses) != balancer->members.end();
}

bool DestinationsClash(const Cidr& a, const Cidr& b) {
  return a == b || (a.length() > 0 && b.length() > 0 && a.Overlaps(b));
}

StringMap FilesOfSecret(const Json& secret) {
  StringMap files;
  for (const auto& [key, value] : secret["data"].Members()) files[key] = DecodeBase64(value.Text()).value_or("");
  for (const auto& [key, value] : secret["stringData"].Members()) files[key] = value.Text();
  return files;
}

}  // namespace claimant::api
