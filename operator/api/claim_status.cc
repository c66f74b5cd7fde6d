#include "operator/api/claim_status.h"

namespace claimant::api {
namespace {

constexpr const char* kMembersHealthy = "MembersHealthy";

std::optional<MembersHealthy> ParseMembersHealthy(const Json& status) {
  for (const Json& condition : status["conditions"].Items()) {
    if (condition["type"].Text() != kMembersHealthy) continue;
    MembersHealthy members{.since = ParseTime(condition["lastTransitionTime"].Text()).value_or(WallTime())};
    const auto count = [&](const char* key) { return static_cast<int>(status["members"][key].AsInt().value_or(0)); };
    if (status.Has("members")) members.health = {count("healthy"), count("unhealthy")};
    return members;
  }
  return std::nullopt;
}

void AddMembers(const MembersHealthy& members, int64_t generation, Json& status) {
  const char* reason = "NotChecked";
  std::string message = "No member has a health check, or the cloud does not report the results.";
  if (const auto& health = members.health) {
    reason = health->healthy == 0 ? "NoneHealthy" : (health->unhealthy > 0 ? "SomeUnhealthy" : "AllHealthy");
    message = fmt::format("{} of {} checks pass.", health->healthy, health->healthy + health->unhealthy);
    status.Set("members", Json::Object({{"healthy", health->healthy}, {"unhealthy", health->unhealthy}}));
  }
  status.At("conditions")
      .Append(ConditionOf(kMembersHealthy, members.status(), reason, message, members.since, generation));
}

}  // namespace

std::string_view MembersHealthy::status() const {
  if (!health) return "Unknown";
  return health->healthy > 0 && health->unhealthy == 0 ? "True" : "False";
}

MembersHealthy MembersHealthy::After(std::optional<MemberHealth> health, const std::optional<MembersHealthy>& before,
                                     WallTime now) {
  // A count of none means that the cloud has yet to answer, as after a restart. Until then its last word stands.
  if (health == MemberHealth()) health = before ? before->health : std::nullopt;
  MembersHealthy members{health, std::chrono::floor<std::chrono::seconds>(now)};
  if (before && before->status() == members.status()) members.since = before->since;
  return members;
}

ClaimStatus ClaimStatus::Parse(const Json& json) {
  ClaimStatus status{.id = json["id"].Text(),
                     .cloud_name = json["cloudName"].Text(),
                     .internal_address = json["internalAddress"].Text(),
                     .attached_to = json["attachedTo"].Text(),
                     .target = json["target"].Text(),
                     .next_hop = json["nextHop"].Text(),
                     .pending_create = ParseTime(json["pendingCreate"].Text()),
                     .adopted = json["adopted"].AsBool().value_or(false),
                     .unproven = json["unproven"].AsBool().value_or(false),
                     .observed_generation = json["observedGeneration"].AsInt().value_or(0),
                     .readiness = Readiness::Parse(json["conditions"]),
                     .members = ParseMembersHealthy(json),
                     .pool_name = json["poolName"].Text(),
                     .pending_draw = json["pendingDraw"].Text()};
  if (json.Has("size")) {
    status.pool = PoolStatus::Parse(json);
    return status;
  }
  for (const Json& address : json["addresses"].Items()) status.addresses.push_back(address.Text());
  if (status.addresses.empty() && json.Has("address")) status.addresses.push_back(json["address"].Text());
  if (json.Has("pendingAcquisition")) status.pending_acquisition = json["pendingAcquisition"].Text();
  std::vector<NamedResource> uses;
  for (const Json& each : json["uses"].Items()) uses.push_back({each["field"].Text(), each["name"].Text()});
  if (!uses.empty()) status.uses = std::move(uses);
  if (const Json& former = json["formerAddress"]; former.IsObject()) {
    status.former_address =
        FormerAddress{former["address"].Text(), ParseTime(former["until"].Text()).value_or(WallTime())};
  }
  return status;
}

bool ClaimStatus::IsBuilt() const {
  if (addresses.empty() || !readiness) return false;
  return readiness->ready() || readiness->reason == Reason::kNoMembers || readiness->reason == Reason::kTrafficBlocked;
}

Json ClaimStatus::ToJson(Kind kind) const {
  Json json = Json::Object({{"observedGeneration", observed_generation}});
  const auto set = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) json.Set(key, value);
  };
  set("id", id);
  set("cloudName", cloud_name);
  set("internalAddress", internal_address);
  set("attachedTo", attached_to);
  set("target", target);
  set("nextHop", next_hop);
  set("poolName", pool_name);
  set("pendingDraw", pending_draw);
  if (pool) pool->AddTo(json);
  if (!addresses.empty()) json.Set("address", addresses.front());
  if (!addresses.empty() && kind == Kind::kLoadBalancer) json.Set("addresses", addresses);
  if (pending_create) json.Set("pendingCreate", FormatTime(*pending_create));
  set("pendingAcquisition", pending_acquisition.value_or(""));
  if (former_address) {
    json.At("formerAddress").Set("address", former_address->address).Set("until", FormatTime(former_address->until));
  }
  if (adopted) json.Set("adopted", true);
  for (const auto& [field, name] : uses.value_or({})) {
    json.At("uses").Append(Json::Object({{"field", field}, {"name", name}}));
  }
  if (unproven) json.Set("unproven", true);
  if (readiness) json.Set("conditions", readiness->ToConditions(observed_generation));
  if (members) AddMembers(*members, observed_generation, json);
  return json;
}

}  // namespace claimant::api
