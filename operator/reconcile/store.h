// What the controller writes to Kubernetes.
#pragma once

#include <string>

#include "operator/api/metadata.h"
#include "operator/base/json.h"

namespace claimant::reconcile {

// One version of an object.
struct ObjectRef {
  std::string kind;
  std::string plural;
  std::string ns;
  std::string name;
  std::string uid;
  std::string resource_version;
  std::string api_version{api::kApiVersion};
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
  // JSON merge patches.
  virtual Result<Json> Patch(const ObjectRef& ref, const Json& patch) = 0;
  virtual Result<Json> PatchStatus(const ObjectRef& ref, const Json& patch) = 0;
  virtual Status Delete(const ObjectRef& ref) = 0;
  // Never blocks.
  virtual void Record(Event event) = 0;
};

}  // namespace claimant::reconcile
