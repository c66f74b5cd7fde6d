// The API server as the controllers use it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "operator/base/json.h"

namespace claimant::runtime {

// One version of an object.
struct ObjectRef {
  std::string kind;
  std::string plural;
  std::string ns;
  std::string name;
  std::string uid;
  std::string resource_version;
  std::string api_version;

  std::string CrdName() const { return plural + "." + api_version.substr(0, api_version.find('/')); }
};

struct Event {
  ObjectRef about;
  bool warning = false;
  std::string reason;
  std::string message;
};

// Safe on any thread. A write returns the object as stored, or kConflict if it is no longer at that version.
class Store {
 public:
  virtual ~Store() = default;

  virtual Result<Json> Get(const ObjectRef& ref) = 0;
  virtual Result<Json> Create(const ObjectRef& ref, const Json& object) = 0;
  virtual Result<Json> WriteStatus(const ObjectRef& ref, const Json& status) = 0;
  // These two take JSON merge patches.
  virtual Result<Json> Patch(const ObjectRef& ref, const Json& patch) = 0;
  virtual Result<Json> PatchStatus(const ObjectRef& ref, const Json& patch) = 0;
  virtual Status Delete(const ObjectRef& ref) = 0;
  // Never blocks.
  virtual void Record(Event event) = 0;
};

// A write that has been decided, and that a worker can send. It returns the object as stored, or null.
using StoreWrite = std::function<Result<Json>(Store&)>;

StoreWrite CreateObject(ObjectRef ref, Json object);
StoreWrite PatchObject(ObjectRef ref, Json patch);
StoreWrite DeleteObject(ObjectRef ref);
// Fails unless the status was stored whole, which an older CRD would not do.
StoreWrite WriteStatus(ObjectRef ref, Json status);
// `finalizers` are those that the object has at that version.
StoreWrite SetFinalizer(ObjectRef ref, std::vector<std::string> finalizers, std::string_view name, bool present);

// Any watch may lag, so a write that cannot be undone first checks its grounds with the API server. `holds` gets the
// live object, or null if it is gone. The result is kConflict if the cache was stale.
using Precondition = std::function<bool(const Json&)>;
Precondition AtVersion(std::string resource_version);
Status Confirm(Store& store, const ObjectRef& ref, const Precondition& holds);
StoreWrite OnlyIf(ObjectRef ref, Precondition holds, StoreWrite write);

}  // namespace claimant::runtime
