#include "e2e/simulation/slips.h"

#include <algorithm>

namespace claimant::simulation {
namespace {

std::vector<Key> ClaimsIn(const Cluster& cluster) {
  std::vector<Key> claims;
  for (const auto& [key, object] : cluster.api.objects()) {
    if (std::ranges::count(kClaimKinds, key.kind) > 0) claims.push_back(key);
  }
  return claims;
}

void UpdateCrds(Cluster& cluster, const std::function<void(Json& metadata)>& edit) {
  for (const Json* crd : cluster.api.All("CustomResourceDefinition"))
    std::ignore = cluster.api.Update(Key::Of(*crd), [&](Json& object) { edit(object.At("metadata")); });
}

}  // namespace

void Slips::DeleteByMistake(const Key& claim) {
  if (IsDeleted(cluster_.api.Find(claim))) return;
  cluster_.deleted_by_mistake.insert(cluster_.api.Find(claim)["metadata"]["uid"].Text());
  std::ignore = cluster_.api.Remove(claim);
}

void Slips::PutRightLater(std::function<void()> remedy) {
  pending_ = true;
  const Duration delay = env_.random.Between(2s, 90s);
  env_.last_write = std::max(env_.last_write, env_.Now() + delay);
  env_.scheduler.After(delay, [this, remedy = std::move(remedy)] {
    pending_ = false;
    remedy();
  });
}

void Slips::DeleteGeneratedClaim() {
  const std::vector<Key> claims = ClaimsIn(cluster_);
  if (claims.empty()) return;
  const Key& claim = env_.random.Pick(claims);
  // One that is at work without an owner has become the user's own.
  const Json& object = cluster_.api.Find(claim);
  if (!object["metadata"].Has("ownerReferences") && object.Has("status")) return;
  env_.Trace("user", "deletes {} by mistake", claim.ToString());
  DeleteByMistake(claim);
}

void Slips::MistypeRouteSelector() {
  if (pending_ || !cluster_.node_routes) return;
  const auto select = [this](const Json& selector) {
    env_.Trace("user", "sets nodeRoutes.nodeSelector to {}", selector.Dump());
    std::ignore = cluster_.api.Update(
        kDefaultAccount, [&](Json& account) { account.At("spec").At("nodeRoutes").Set("nodeSelector", selector); });
  };
  select(Json::Object({{"matchLabels", StringMap{{"pool", "egde"}}}}));
  PutRightLater([select] { select(Json::Object()); });
}

void Slips::ApplyAccountAgain(const Json& spec) {
  env_.Trace("user", "applies the account again");
  cluster_.api.ForceRemove(kDefaultAccount);
  std::ignore = cluster_.api.Add(kDefaultAccount, Json::Object({{"spec", spec}}));
}

void Slips::DeleteAccount() {
  if (pending_) return;
  env_.Trace("user", "deletes the account by mistake");
  cluster_.account_was_deleted = true;
  PutRightLater([this, spec = cluster_.api.Find(kDefaultAccount)["spec"]] { ApplyAccountAgain(spec); });
  std::ignore = cluster_.api.Remove(kDefaultAccount);
}

void Slips::DeleteCrds() {
  if (pending_) return;
  env_.Trace("user", "deletes the CRDs by mistake");
  PutRightLater([this, spec = cluster_.api.Find(kDefaultAccount)["spec"]] { Reinstall(spec); });
  cluster_.crds_deleted = cluster_.account_was_deleted = true;
  if (std::ranges::any_of(cluster_.api.All("Service"), [](const Json* each) { return IsDeleted(*each); }))
    cluster_.may_forget_claim = cluster_.release_was_interrupted = true;
  cluster_.erasures.push_back(env_.Now());
  UpdateCrds(cluster_, [&](Json& metadata) {
    metadata.Set("finalizers", Json::Array({"customresourcecleanup.apiextensions.k8s.io"}))
        .Set("deletionTimestamp", FormatTime(env_.scheduler.WallNow()));
  });
  for (const Key& claim : ClaimsIn(cluster_)) DeleteByMistake(claim);
  std::ignore = cluster_.api.Remove(kDefaultAccount);
}

// A CRD can be made again only once its objects have gone.
void Slips::Reinstall(const Json& spec) {
  if (!ClaimsIn(cluster_).empty()) return PutRightLater([this, spec] { Reinstall(spec); });
  cluster_.crds_deleted = false;
  UpdateCrds(cluster_, [](Json& metadata) { metadata.Erase("deletionTimestamp"); });
  ApplyAccountAgain(spec);
}

}  // namespace claimant::simulation
