#include "operator/reconcile/source_writes.h"

#include <algorithm>

#include "operator/api/generated.h"
#include "operator/controllers/node/node_plan.h"
#include "operator/reconcile/claim_writes.h"

namespace claimant::reconcile {
namespace {

// Has one overload for each kind of change.
struct ChangeWriter {
  const sources::View& view;
  const sources::Source& source;
  const ObjectRef ref;
  WallTime now;

  const api::Claim& Claim(const ClaimName& name) const { return *view.cluster().FindClaim(name); }

  StoreWrite operator()(const sources::CreateClaim& change) const {
    return UnlessServedMeanwhile(CreateObject(RefOf(change.name), change.object));
  }

  StoreWrite operator()(const sources::PatchClaim& change) const {
    return UnlessServedMeanwhile(PatchObject(RefOf(Claim(change.name)), change.patch));
  }

  StoreWrite operator()(const sources::DeleteClaim& change) const {
    const api::Claim& claim = Claim(change.name);
    return IfSourceUnchanged(claim, DeleteObject(RefOf(claim)));
  }

  StoreWrite operator()(const sources::NoteDeletion& change) const {
    const api::Claim& claim = Claim(change.name);
    return IfSourceUnchanged(claim, PatchObject(RefOf(claim), api::NoteDeletion(change.deletion)));
  }

  // The cache may not show yet that a stock controller has given the Service an address, which a new one would replace.
  StoreWrite UnlessServedMeanwhile(StoreWrite write) const {
    const sources::Service* service = view.FindService(source);
    if (service == nullptr || !service->HasNoClass() || service->HasAddress()) return write;
    return IfServiceUnchanged(std::move(write));
  }

  StoreWrite IfServiceUnchanged(StoreWrite write) const {
    const auto same_version = [version = ref.resource_version](const Json& live) {
      const auto service = sources::Service::Parse(live);
      return version == (service ? service->meta.resource_version : "");
    };
    return OnlyIf(ref, same_version, std::move(write));
  }

  // Writes only if the claim's source, and for a Node its account too, are still as the cache has them.
  StoreWrite IfSourceUnchanged(const api::Claim& claim, StoreWrite write) const {
    if (source.kind == api::kServiceKind) return IfServiceUnchanged(std::move(write));
    const api::Node* node = view.cluster().FindNode(source.name);
    if (node == nullptr) return OnlyIf(ref, &Json::IsNull, std::move(write));
    if (const auto* account = view.cluster().FindAccount(claim.account)) {
      const auto same_spec = [known = account->spec.meta.generation](const Json& live) {
        return live["metadata"]["generation"].AsInt() == known;
      };
      write = OnlyIf(RefOf(account->spec), same_spec, std::move(write));
    }
    const auto same_node = [known = *node](const Json& live) { return api::Node::Parse(live) == known; };
    return OnlyIf(ref, same_node, std::move(write));
  }

  StoreWrite operator()(const sources::SetServiceFinalizer& change) const {
    std::vector<std::string> finalizers = view.FindService(source)->meta.finalizers;
    if (change.drops_stock) std::erase(finalizers, sources::kStockFinalizer);
    StoreWrite write = SetFinalizer(ref, std::move(finalizers), sources::kServiceFinalizer, change.present);
    if (change.present || change.balancer.name.empty()) return write;
    const auto disowned = [name = source.name](const Json& live) {
      return std::ranges::none_of(live["metadata"]["ownerReferences"].Items(), [&](const Json& owner) {
        return owner["kind"].Text() == api::kServiceKind && owner["name"].Text() == name;
      });
    };
    return OnlyIf(RefOf(change.balancer), disowned, std::move(write));
  }

  StoreWrite operator()(const sources::AnnotateService& change) const {
    return PatchObject(ref, Json::Object({{"metadata", Json::Object({{"annotations", change.annotations}})}}));
  }

  StoreWrite operator()(const sources::PatchServiceStatus& change) const {
    StoreWrite write = [service = ref, change](Store& store) {
      return store.PatchStatus(service, Json::Object({{"status", change.status}}));
    };
    if (!change.balancer) return write;
    // A listing can set the cache back to an address that the balancer no longer has.
    const api::Claim& claim = Claim(*change.balancer);
    return OnlyIf(RefOf(claim), runtime::AtVersion(claim.meta.resource_version), std::move(write));
  }

  // A patch replaces all conditions, which the cache does not keep. So they are read, and written at that version.
  StoreWrite operator()(const sources::SetNetworkUnavailable& change) const {
    return [known = ref, at = now, change](Store& store) -> Result<Json> {
      const Json live = TRY(store.Get(known));
      const api::Node node = api::Node::Parse(live);
      if (node.uid != known.uid || node.network_unavailable == change.unavailable)
        return Error{ErrorKind::kConflict, "the Node has changed."};
      ObjectRef current = known;
      current.resource_version = live["metadata"]["resourceVersion"].Text();
      Json patch;
      patch.At("status").Set("conditions",
                             sources::WithNetworkUnavailable(live["status"]["conditions"], change.unavailable, at));
      TRY(store.PatchStatus(current, patch));
      return Json();
    };
  }
};

}  // namespace

ObjectRef RefOf(const sources::View& view, const sources::Source& source) {
  const bool is_node = source.kind == api::kNodeKind;
  ObjectRef ref{source.kind, is_node ? "nodes" : "services", source.ns, source.name, "", "", "v1"};
  if (const sources::Service* service = view.FindService(source)) {
    ref.uid = service->meta.uid;
    ref.resource_version = service->meta.resource_version;
  } else if (const api::Node* node = is_node ? view.cluster().FindNode(source.name) : nullptr) {
    ref.uid = node->uid;
  }
  return ref;
}

StoreWrite WriteOf(const sources::Change& change, const sources::View& view, const sources::Source& source,
                   WallTime now) {
  return std::visit(ChangeWriter{view, source, RefOf(view, source), now}, change);
}

}  // namespace claimant::reconcile
