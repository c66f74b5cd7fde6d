#include "operator/runtime/store.h"

#include "operator/base/text.h"

namespace claimant::runtime {

StoreWrite CreateObject(ObjectRef ref, Json object) {
  return [ref = std::move(ref), object = std::move(object)](Store& store) { return store.Create(ref, object); };
}

StoreWrite PatchObject(ObjectRef ref, Json patch) {
  return [ref = std::move(ref), patch = std::move(patch)](Store& store) { return store.Patch(ref, patch); };
}

StoreWrite DeleteObject(ObjectRef ref) {
  return [ref = std::move(ref)](Store& store) -> Result<Json> {
    TRY(store.Delete(ref));
    return Json();
  };
}

StoreWrite WriteStatus(ObjectRef ref, Json status) {
  return [ref = std::move(ref), status = std::move(status)](Store& store) -> Result<Json> {
    Json stored = TRY(store.WriteStatus(ref, status));
    if (stored["status"] == status) return stored;
    return Invalid(
        fmt::format("the CRD {} is older than this operator and drops a part of the status, so nothing "
                    "is changed in the cloud. Apply the CRDs of this release.",
                    ref.CrdName()));
  };
}

StoreWrite SetFinalizer(ObjectRef ref, std::vector<std::string> finalizers, std::string_view name, bool present) {
  std::erase(finalizers, name);
  if (present) finalizers.emplace_back(name);
  return PatchObject(std::move(ref), Json::Object({{"metadata", Json::Object({{"finalizers", finalizers}})}}));
}

Precondition AtVersion(std::string resource_version) {
  return [version = std::move(resource_version)](const Json& live) {
    return live["metadata"]["resourceVersion"].Text() == version;
  };
}

Status Confirm(Store& store, const ObjectRef& ref, const Precondition& holds) {
  const Result<Json> live = store.Get(ref);
  if (!live && live.error().kind != ErrorKind::kNotFound) return live.error();
  if (holds(live ? *live : Json())) return {};
  return Error{ErrorKind::kConflict, "the cache is behind the API server."};
}

StoreWrite OnlyIf(ObjectRef ref, Precondition holds, StoreWrite write) {
  return [ref = std::move(ref), holds = std::move(holds), write = std::move(write)](Store& store) -> Result<Json> {
    TRY(Confirm(store, ref, holds));
    return write(store);
  };
}

}  // namespace claimant::runtime
