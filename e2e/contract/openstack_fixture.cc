#include "e2e/contract/openstack_fixture.h"

namespace claimant::contract {

namespace {

std::string Itself(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace

INSTANTIATE_TEST_SUITE_P(Simulated, OpenStack, testing::Values("Ovn", "Amphora"), Itself);
INSTANTIATE_TEST_SUITE_P(Real, OpenStack, testing::Values("RealOvn"), Itself);

OpenStackBed OpenStack::MakeBed() {
  if (GetParam() == "RealOvn") return OpenStackBed::Real();
  return OpenStackBed::Simulated(GetParam() == "Amphora" ? kSlowAmphora : StringMap());
}

void OpenStack::TearDown() {
  bed.backend.front->ClearFaults();
  us.DeleteAll();
  for (; !added_.empty(); added_.pop_back()) bed.member.Send("DELETE", added_.back());
}

Json OpenStack::Only(const std::string& collection) const {
  const std::vector<Json> items = bed.member.List(collection);
  if (items.size() != 1) throw std::runtime_error(fmt::format("{} has {} items", collection, items.size()));
  return items[0];
}

void OpenStack::Meddle(const std::string& method, const std::string& path, const std::string& body) const {
  AwaitRest();
  bed.member.Call(method, "/v2/lbaas/" + path, body.empty() ? Json() : Yaml(body));
  AwaitRest();
}

void OpenStack::AwaitRest() const {
  const auto busy = [&] {
    const std::vector<Json> balancers = bed.member.List("/v2/lbaas/loadbalancers");
    return !balancers.empty() && balancers[0]["provisioning_status"].Text() != "ACTIVE";
  };
  for (int i = 0; i < 600 && busy(); ++i) bed.backend.clock->SleepFor(200ms);
}

std::string OpenStack::AddPort(const std::string& address, const std::string& fields) {
  Json port = Yaml(fields).Set("fixed_ips", Json::Array({StringMap{{"ip_address", address}}}));
  if (!port.Has("network_id")) port.Set("network_id", bed.ids.network);
  std::string id = bed.member.Create("/v2.0/ports", port)["id"].Text();
  added_.push_back("/v2.0/ports/" + id);
  return id;
}

Json OpenStack::Port(const std::string& id) const { return bed.member.Call("GET", "/v2.0/ports/" + id)["port"]; }

void OpenStack::ChangePort(const std::string& id, const std::string& fields) const {
  bed.member.Call("PUT", "/v2.0/ports/" + id, Yaml("port: " + fields));
}

std::string OpenStack::AddSecurityGroup(const std::string& name, const std::string& description) {
  const Json body = Json::Object({{"security_group", StringMap{{"name", name}, {"description", description}}}});
  std::string id = bed.member.Call("POST", "/v2.0/security-groups", body)["security_group"]["id"].Text();
  added_.push_back("/v2.0/security-groups/" + id);
  return id;
}

Result<cloud::Step> OpenStack::Plan(const Desired& desired) const {
  return us.site().Create(us.PermitFor(desired.kind(), "planned"), desired);
}

Driver::Steps OpenStack::Acquire(Kind kind, const ResourceId& id, const std::string& name) {
  Driver::Steps steps;
  Driver watched = us;
  watched.take_instead = [&](const cloud::Step& step) {
    cloud::Outcome outcome = us.Take(step);
    if (!outcome.error) steps.push_back(step.write().summary);
    return outcome;
  };
  EXPECT_EQ(Must(watched.Acquire(kind, id, name)), id);
  return steps;
}

int OpenStack::ListingsUntilDriftShows(const ResourceId& id, const Desired& desired) const {
  int listings = 1;
  while (listings <= 10 && us.IsSettled(us.Listed(desired.kind(), id), desired)) ++listings;
  return listings;
}

}  // namespace claimant::contract
