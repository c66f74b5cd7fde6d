// The provider against states of Octavia that only the simulator can play.
#include "e2e/contract/openstack_fixture.h"

namespace claimant::contract {
namespace {

using sandbox::kForever;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

TEST(SimulatedOctavia, OnlyItsAnswerRulesOutBothFamilies) {
  const OpenStackBed bed = OpenStackBed::Simulated({{"providers", "amphora"}});
  bed.member.Create("/v2.0/subnets", Yaml("{ip_version: 6, cidr: 'fd00:7::/64'}").Set("network_id", bed.ids.network));
  bed.backend.injector->Inject({.path = "", .reply = {.status = 503}});
  Driver us(bed.backend);
  EXPECT_TRUE(us.Has(Feature::kDualStackBalancers));
  bed.backend.injector->Inject({.path = "", .reply = http::JsonResponse(200, Yaml("versions: [{id: v2.25}]"))});
  us.Discover();
  EXPECT_THAT(us.topology().capabilities().WhyNot(Feature::kDualStackBalancers), HasSubstr("v2.26"));
  bed.backend.injector->Inject({.path = "", .reply = {.status = 404}});
  EXPECT_FALSE(Driver(bed.backend).Has(Feature::kDualStackBalancers));
}

TEST(SimulatedOctavia, ACloudWithoutItStillServesAddressesAndRoutes) {
  const OpenStackBed bed = OpenStackBed::Simulated({{"octavia", "false"}});
  Driver us(bed.backend);
  EXPECT_THAT(us.topology().capabilities().WhyNot(Feature::kLoadBalancers), HasSubstr("Octavia"));
  EXPECT_THAT(us.List(Kind::kLoadBalancer), IsEmpty());
  EXPECT_FALSE(us.provider().Read(Kind::kLoadBalancer, Must(ResourceId::Parse("some-id"))));
  us.Make("web", WantAddress());
  us.Make("vpn", WantRoute(bed.backend, 0));
}

TEST(SimulatedOctavia, ARefusalFailsTheListingUntilASurveyConfirmsIt) {
  const OpenStackBed bed = OpenStackBed::Simulated();
  Driver us(bed.backend);
  const ResourceId id = us.Make("web", WantBalancer(bed.backend));
  bed.backend.injector->Inject({.path = "*/lbaas/*", .count = kForever, .reply = {.status = 403}});
  EXPECT_FALSE(us.provider().List(Kind::kLoadBalancer, us.owner()));

  us.Discover();
  EXPECT_THAT(us.topology().capabilities().WhyNot(Feature::kLoadBalancers), HasSubstr("load-balancer_member"));
  EXPECT_THAT(us.List(Kind::kLoadBalancer), IsEmpty());
  EXPECT_EQ(ErrorOf(us.provider().Read(Kind::kLoadBalancer, id)).kind, ErrorKind::kDenied);

  bed.backend.injector->ClearFaults();
  us.Discover();
  EXPECT_THAT(us.List(Kind::kLoadBalancer), SizeIs(1));
}

TEST(SimulatedOctavia, AnOutageFailsOnlyItsOwnListing) {
  const OpenStackBed bed = OpenStackBed::Simulated();
  bed.backend.injector->Inject({.path = "*/lbaas/*", .count = kForever});
  Driver us(bed.backend);

  EXPECT_TRUE(us.Has(Feature::kLoadBalancers));
  EXPECT_EQ(ErrorOf(us.provider().List(Kind::kLoadBalancer, us.owner())).kind, ErrorKind::kUnavailable);
  us.Make("web", WantAddress());
}

TEST(SimulatedOctavia, ABalancerInErrorIsReportedAndCanBeDeleted) {
  const OpenStackBed bed = OpenStackBed::Simulated({{"providers", "amphora"}});
  Driver us(bed.backend);
  bed.Control("POST", "fail-next-change");
  const ResourceId id = us.Create("web", WantBalancer(bed.backend));

  EXPECT_THAT(ErrorOf(us.TrySettle(id, WantBalancer(bed.backend))).message, HasSubstr("is in ERROR"));
  EXPECT_TRUE(us.Listed(Kind::kLoadBalancer, id).as<LoadBalancer>().failed);
  EXPECT_THAT(us.Delete(Kind::kLoadBalancer, id), SizeIs(1));
}

TEST(SimulatedOctavia, AWriteToABalancerThatHasBecomeBusyIsAConflictAndThenAWaitThatHoldsUpNoOther) {
  const OpenStackBed bed = OpenStackBed::Simulated();
  Driver us(bed.backend);
  Desired desired = WantBalancer(bed.backend);
  BalancerOf(desired).manage_security_group = false;
  const Resource before = us.Read(Kind::kLoadBalancer, us.Make("web", desired));
  EXPECT_FALSE(before.as<LoadBalancer>().failed);
  BalancerOf(desired).members.pop_back();
  const auto operation = std::get<cloud::Operation>(Must(us.topology().Converge(*us.owner().Prove(before), desired)));
  bed.Control("PUT", "status/" + before.id.text(), R"({"provisioning_status": "PENDING_UPDATE"})");

  EXPECT_EQ(us.Take(operation).error.value().kind, ErrorKind::kConflict);
  EXPECT_EQ(ErrorOf(us.TrySettle(before.id, desired)).message, "still waiting: the load balancer is PENDING_UPDATE");
  us.Make("other", desired);
  bed.Control("PUT", "status/" + before.id.text(), R"({"provisioning_status": "ACTIVE"})");
  EXPECT_THAT(us.Settle(before.id, desired), SizeIs(1));
}

TEST(SimulatedOctavia, AMonitorInErrorIsReportedAndMadeAgainLater) {
  const OpenStackBed bed = OpenStackBed::Simulated();
  Driver us(bed.backend);
  Desired desired = WantBalancer(bed.backend);
  BalancerOf(desired).members = Addresses({"192.0.2.77"});
  BalancerOf(desired).listeners[0].health_check = HealthCheck();
  const ResourceId id = us.Create("web", desired);
  EXPECT_THAT(ErrorOf(us.TrySettle(id, desired)).message,
              AllOf(HasSubstr("health monitor"), HasSubstr("Neutron port")));

  bed.member.Create("/v2.0/ports",
                    Json::Object({{"network_id", bed.ids.network},
                                  {"fixed_ips", Json::Array({StringMap{{"ip_address", "192.0.2.77"}}})}}));
  bed.TakeRequests();
  EXPECT_FALSE(us.TrySettle(id, desired));
  EXPECT_THAT(bed.TakeRequests(), Each(StartsWith("GET ")));

  bed.backend.clock->SleepFor(11min);
  EXPECT_THAT(us.Settle(id, desired), SizeIs(2));
}

TEST(SimulatedOctavia, AnAmphorasMonitorsComeWithItsCreateAndThoseOfDatagramsExpectOneCode) {
  const OpenStackBed bed = OpenStackBed::Simulated({{"providers", "amphora"}});
  Driver us(bed.backend);
  const HealthCheck local{.http_path = "/healthz", .port = 32000};
  for (const Protocol protocol : {Protocol::kTcp, Protocol::kUdp, Protocol::kSctp}) {
    Desired desired = WantBalancer(bed.backend);
    BalancerOf(desired).listeners = {{"web", protocol, 80, 30080, false, local}};
    const ResourceId id = us.Make("web", desired);
    EXPECT_THAT(bed.TakeRequests(), Not(Contains("POST /v2/lbaas/healthmonitors")));
    EXPECT_EQ(bed.member.List("/v2/lbaas/healthmonitors").at(0)["expected_codes"],
              protocol == Protocol::kTcp ? "200-299" : "200");
    us.Delete(Kind::kLoadBalancer, id);
  }
}

TEST(SimulatedSettings, WhatOvnCannotFollowIsNamedOnceItTurnsOutToBeTheProvider) {
  OpenStackBed bed = OpenStackBed::Simulated();
  bed.backend.credentials.content += "[LoadBalancer]\nflavor-id=small\n";
  EXPECT_THAT(Driver(bed.backend).topology().capabilities().unfollowed, testing::ElementsAre(HasSubstr("flavor-id")));
  UseFile(bed, Without(bed.backend.credentials.content, "lb-provider="));
  EXPECT_THAT(Driver(bed.backend).topology().capabilities().unfollowed, testing::ElementsAre(HasSubstr("flavor-id")));
}

}  // namespace
}  // namespace claimant::contract
