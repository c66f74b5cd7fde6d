// What the checker knows of the clusters' claims, and of who holds what.
#include <algorithm>

#include "e2e/simulation/checker.h"
#include "operator/base/digest.h"

namespace claimant::simulation {
namespace {

using Type = CloudResource::Type;

constexpr size_t kClaimKeyLength = 16;

bool NeedsNoGeneratedAddress(const Json& balancer) {
  return balancer["spec"].Has("floatingIPClaimNames") || balancer["spec"]["scope"].Text() == "Internal";
}

}  // namespace

std::string IdentityOf(const Cluster& cluster, const Key& claim) {
  std::string digits = cluster.id;
  std::erase(digits, '-');
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  const std::string hash = Base32(Sha256(fmt::format("{}/{}/{}", claim.kind, claim.ns, claim.name)));
  return fmt::format("cl1-{}-{}-{}", cluster.prefix, Base32(bytes), hash.substr(0, kClaimKeyLength));
}

bool SameClaim(std::string_view one, std::string_view other) {
  return one.size() > kClaimKeyLength && other.ends_with(one.substr(one.size() - kClaimKeyLength));
}

Key GeneratedAddressOf(const Key& balancer) {
  return {"FloatingIPClaim", balancer.ns, balancer.name + std::string(kGeneratedSuffix)};
}

void Checker::Follow(Cluster& cluster) {
  clusters_[cluster.name];
  cluster.api.Watch([this, &cluster](const apiserver::Snapshot& object, bool gone) {
    if (std::ranges::count(kClaimKinds, (*object)["kind"].Text()) > 0) NoteClaim(cluster, object, gone);
    if ((*object)["kind"] == "CloudAccount") NoteAccount(cluster, *object, gone);
  });
}

void Checker::NoteClaim(const Cluster& cluster, const apiserver::Snapshot& object, bool gone) {
  ClusterRecord& known = clusters_.at(cluster.name);
  const Key key = Key::Of(*object);
  const auto found = std::ranges::find_if(known.claims, [&](const auto& each) { return each.second.key == key; });
  Claim& claim = found != known.claims.end() ? found->second : known.claims[IdentityOf(cluster, key)];
  const Json& metadata = (*object)["metadata"];
  if (!claim.object || claim.gone || (*claim.object)["metadata"]["generation"] != metadata["generation"])
    claim.changed = env_.Now();
  if (NeedsNoGeneratedAddress(*object) || (claim.object && NeedsNoGeneratedAddress(*claim.object)))
    claim.needed_no_address = env_.Now();
  claim.key = key;
  claim.object = object;
  claim.gone = gone;
  if (gone) claim.went = env_.Now();
  if (!metadata["finalizers"].Items().empty()) claim.bound = object;

  if (const auto held = resources_.find((*object)["status"]["id"].Text()); held != resources_.end()) {
    held->second.worked |= IsReady(*object);
    held->second.published |= !gone && held->second.owner == &cluster;
  }

  const Json& spec = (*object)["spec"];
  if (!spec.Has("existing")) return;
  if (const History* named = HolderOf(spec["existing"]["address"].Text())) known.borrows.insert(named->resource.id);
  (spec["existing"]["policy"].Text() == "Adopt" ? known.adopts : known.borrows)
      .insert(spec.Has("destination") ? spec["destination"].Text() : spec["existing"]["id"].Text());
}

int Checker::TargetsOf(const std::string& id) const {
  int count = 0;
  for (const auto& [name, cluster] : clusters_) {
    for (const auto& [identity, claim] : cluster.claims) {
      const Json& spec = (*claim.object)["spec"];
      const bool borrows = spec["existing"]["policy"] == "Borrow" && spec["existing"]["id"] == id;
      count += !claim.gone && borrows && spec.Has("target") ? 1 : 0;
    }
  }
  return count;
}

std::vector<const Checker::History*> Checker::HeldBy(const Cluster& cluster, const Key& claim) const {
  const std::string identity = IdentityOf(cluster, claim);
  std::vector<const History*> held;
  for (const auto& [id, history] : resources_) {
    if (history.owner == &cluster && history.resource.markable() && history.resource.identity == identity)
      held.push_back(&history);
  }
  return held;
}

const Checker::History* Checker::HolderOf(const std::string& address) const {
  const auto found = std::ranges::find_if(
      resources_, [&](const auto& each) { return std::ranges::count(each.second.resource.addresses, address) > 0; });
  return found == resources_.end() ? nullptr : &found->second;
}

const Checker::Claim* Checker::ClaimOf(const History& history) const {
  const auto& claims = clusters_.at(history.owner->name).claims;
  const auto found = claims.find(history.resource.identity);
  return found == claims.end() ? nullptr : &found->second;
}

bool Checker::Retains(const Claim& claim, const History& history) const {
  if (!claim.bound) return false;
  const std::string& policy = (*claim.bound)["spec"]["reclaimPolicy"].Text();
  if ((*claim.bound)["spec"]["existing"]["policy"].Text() == "Borrow") return true;
  return policy.empty() ? history.adopted : policy == "Retain";
}

const Checker::History* Checker::RecordOf(const Cluster* owner, const CloudResource& entry) const {
  for (const auto& [id, history] : resources_) {
    if (history.owner == owner && history.resource.type == Type::kRoute &&
        history.resource.destination == entry.destination)
      return &history;
  }
  return nullptr;
}

}  // namespace claimant::simulation
