// What a Service makes of its account's defaults, of annotations by port, and of names of existing resources.
#include "operator/api/named_resources.h"
#include "operator/controllers/service/service_claims.h"
#include "operator/controllers/service/service_terms.h"
#include "operator/controllers/sources/planning_fixture.h"

namespace claimant::sources {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class ServiceSettings : public Planning {
 protected:
  Source GivenAnnotated(std::string_view annotations) {
    return GivenService(
        fmt::format("{{metadata: {{annotations: {{{}}}}}, spec: {{ports: [{{port: 80, nodePort: 30080}}, "
                    "{{port: 443, nodePort: 30443}}]}}}}",
                    annotations));
  }
  const Json& Spec() const { return Stored(balancer)["spec"]; }
  // The claims of the Service if a provider's table had made this intent of it.
  ServiceClaims ClaimsWith(const Source& source, const std::function<void(cloud::ServiceIntent&)>& change) const {
    const Service& service = *view.FindService(source);
    cloud::ServiceIntent intent = IntentOf(view, service);
    change(intent);
    return ClaimsFor(view, service, intent, cluster.FindAccount("default")->spec, *view.CapabilitiesOf("default"));
  }
};

TEST_F(ServiceSettings, EachPortHasItsOwnHeaderProtocolAndCertificateOnEveryCloud) {
  for (const cloud::Cloud& cloud : Clouds()) {
    GivenAccount(fmt::format("{}: {{}}, allow: {{existing: {{}}}}", cloud.schema.name));
    Settle(
        GivenAnnotated("claimant.dev/proxy-protocol: v2, claimant.dev/port-443-proxy-protocol: 'false', "
                       "claimant.dev/port-443-certificates: 'a, b'"));
    Json listeners = Spec()["listeners"];
    for (Json& listener : listeners.Items()) listener.Erase("healthCheck");
    EXPECT_EQ(listeners,
              Yaml(R"([{port: 80, protocol: TCP, targetPort: 30080, proxyProtocol: true, proxyProtocolVersion: 2},
        {port: 443, protocol: TCP, targetPort: 30443, applicationProtocol: HTTPS, certificates: [a, b]}])"))
        << cloud.schema.name;
  }
}

TEST_F(ServiceSettings, ACloudThatCannotDoItRefusesTheAnnotationOfThatPort) {
  GivenAccount("openstack: {}", {Feature::kProxyProtocolV2, Feature::kHttpListeners});
  Settle(
      GivenAnnotated("claimant.dev/proxy-protocol: v1, claimant.dev/port-443-proxy-protocol: v2, "
                     "claimant.dev/port-80-protocol: http"));
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr(R"("claimant.dev/port-443-proxy-protocol": account)"),
                                          HasSubstr(R"("claimant.dev/port-80-protocol": account)"))));
  EXPECT_TRUE(Spec().IsNull());
}

TEST_F(ServiceSettings, AServicesOwnAnnotationOverridesADefaultOfAnotherName) {
  GivenAccount("hetzner: {}, services: {defaultAnnotations: {load-balancer.hetzner.cloud/uses-proxyprotocol: 'true'}}");
  Settle(GivenAnnotated("claimant.dev/port-80-proxy-protocol: 'false'"));
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_FALSE(Spec()["listeners"][0].Has("proxyProtocol"));
  EXPECT_TRUE(Spec()["listeners"][1].Has("proxyProtocol"));
}

TEST_F(ServiceSettings, ADefaultPlacesNewBalancersOnly) {
  GivenAccount("hetzner: {}, services: {defaultAnnotations: {load-balancer.hetzner.cloud/location: fsn1}}");
  const Source web = GivenWorkingService();
  GivenAccount("hetzner: {}, services: {defaultAnnotations: {load-balancer.hetzner.cloud/location: hel1}}");
  EXPECT_THAT(Settle(web), IsEmpty());
  EXPECT_EQ(Spec()["hetzner"]["location"], Json("fsn1"));
  Settle(GivenService("{}", "new"));
  EXPECT_EQ(Stored(api::BalancerOfService("shop", "new"))["spec"]["hetzner"]["location"], Json("hel1"));

  GivenAccount("hetzner: {}");
  EXPECT_THAT(Settle(web), IsEmpty());

  Patch(web, "metadata: {annotations: {load-balancer.hetzner.cloud/location: nbg1}}");
  Settle(web);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr(R"("load-balancer.hetzner.cloud/location") needs a new load balancer)")));
  EXPECT_EQ(Spec()["hetzner"]["location"], Json("fsn1"));
}

TEST_F(ServiceSettings, ADefaultPlacesTheFirstPublicAddressOfAServiceThatWasInternal) {
  GivenAccount("openstack: {}, services: {defaultAnnotations: {loadbalancer.openstack.org/floating-network-id: blue}}");
  const Source web = GivenWorkingService("metadata: {annotations: {claimant.dev/scope: Internal}}");
  EXPECT_FALSE(Spec().Has("openstack"));
  const auto go_public = [](cloud::ServiceIntent& intent) { intent.internal = false; };
  EXPECT_EQ(ClaimsWith(web, go_public).balancer.spec["openstack"], Yaml("floatingNetwork: blue"));
  // An address that it has kept stays on its own network.
  GivenOwnAddress();
  EXPECT_FALSE(ClaimsWith(web, go_public).balancer.spec.Has("openstack"));
}

TEST_F(ServiceSettings, ALaterErrorOfTheDriverNamesTheLineOfTheFile) {
  const Capabilities capabilities{.offers = ~0ULL,
                                  .service_defaults = {{"claimant.dev/certificates", "a", "cloud.conf line 7"}}};
  view.SetCapabilities("default", &capabilities);
  const cloud::ServiceIntent intent =
      IntentOf(view, *view.FindService(GivenAnnotated("claimant.dev/port-443-certificates: b")));
  EXPECT_EQ(
      InServiceTerms("spec.listeners[0].certificates[0]: is gone. spec.listeners[1].certificates: is too.", intent),
      R"(cloud.conf line 7: is gone. annotation "claimant.dev/port-443-certificates": is too.)");
}

TEST(ServiceTerms, AFieldOfTheProviderBecomesItsAnnotationUnlessItIsTheAccounts) {
  const cloud::Cloud& provider =
      *std::ranges::find(Clouds(), "openstack", [](const auto& each) { return each.schema.name; });
  EXPECT_EQ(InServiceTerms("spec.openstack.subnet: there are several. Name one.", {}, &provider),
            R"(annotation "loadbalancer.openstack.org/subnet-id": there are several. Name one.)");
  const std::string of_account = "CloudAccount.spec.openstack.subnet: is wrong. Set CloudAccount.spec.mode.";
  EXPECT_EQ(InServiceTerms(of_account, {}, &provider), of_account);
  EXPECT_EQ(InServiceTerms("Adopt it with spec.existing.id.", {}),
            R"(Adopt it with annotation "claimant.dev/existing-id".)");
}

TEST_F(ServiceSettings, AnInternalAddressThatWasAskedForStaysInTheClaim) {
  const Source web =
      GivenService("{metadata: {annotations: {claimant.dev/scope: Internal}}, spec: {loadBalancerIP: 192.0.2.9}}");
  Settle(web);
  Becomes(balancer, api::Reason::kReady, {"192.0.2.9"});
  Settle(web);
  EXPECT_EQ(Spec()["internalAddress"], Json("192.0.2.9"));
}

TEST_F(ServiceSettings, AnAddressByNameIsBorrowedButMovesNoWorkingServiceUnasked) {
  const auto name_it = [](cloud::ServiceIntent& intent) { intent.address_name = "front"; };
  const ServiceClaims fresh = ClaimsWith(GivenService(), name_it);
  EXPECT_TRUE(fresh.errors.empty());
  EXPECT_EQ(fresh.address->spec["existing"], Yaml("{name: front, policy: Borrow}"));
  EXPECT_EQ(fresh.balancer.spec["floatingIPClaimNames"], Json::Array({fresh.address->name.name}));
  const Json object = fresh.address->ToObject(Json::Array({OwnerReference(ServiceNamed("shop", "web"), "uid")}));
  EXPECT_TRUE(api::IsGenerated(api::Claim::Parse(Kind::kFloatingIp, object, Clouds())));

  const Source web = GivenWorkingService();
  GivenOwnAddress();
  EXPECT_THAT(ErrorOf(ClaimsWith(web, name_it).errors.AsStatus()).message,
              AllOf(HasSubstr("from its address 203.0.113.7"), HasSubstr("claimant.dev/confirm-address=front")));
  Patch(web, "metadata: {annotations: {claimant.dev/confirm-address: front}}");
  EXPECT_TRUE(ClaimsWith(web, name_it).errors.empty());
}

// ---- Naming is not owning

TEST_F(ServiceSettings, ACertificateNeedsThePermissionUnlessTheAccountNamesThatVeryOne) {
  GivenAccount(
      "openstack: {}, services: {defaultAnnotations: {claimant.dev/certificates: ours, claimant.dev/node-selector: "
      "theirs}}");
  Settle(GivenAnnotated("claimant.dev/port-443-certificates: theirs"));
  EXPECT_THAT(warnings, ElementsAre(StartsWith(R"(NotAllowed: annotation "claimant.dev/port-443-certificates")")));
  EXPECT_TRUE(Spec().IsNull());
  Settle(GivenAnnotated("claimant.dev/port-443-certificates: ours"));
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(Spec()["listeners"][0]["certificates"], Json::Array({"ours"}));
}

class NamedResources : public ServiceSettings {
 protected:
  // The field that needs allow.existing in a claim that sets the option to 7, or empty.
  std::string RefusedField(const cloud::Cloud& cloud, Kind kind, const cloud::Option& option) const {
    const bool list = option.schema.Has("items");
    const Json value =
        (list ? option.schema["items"] : option.schema)["type"].Text() == "integer" ? Json(7) : Json("7");
    Json object = Yaml("{metadata: {namespace: shop, name: web}, spec: {}}");
    option.Put(object.At("spec").At(cloud.schema.name), list ? Json::Array({value}) : value);
    const api::Claim claim = api::Claim::Parse(kind, object, Clouds());
    return api::FieldThatNamesExisting(claim, cluster.FindAccount("default")->spec, cluster).value_or("");
  }
  void GivenBalancerUsing(std::string_view field, std::string_view name) {
    api::Claim claim{
        .name = {Kind::kLoadBalancer, "shop", "web"}, .account = "default", .desired = Desired{DesiredLoadBalancer()}};
    claim.status = {.uses = std::vector<NamedResource>{{std::string(field), std::string(name)}}};
    cluster.PutClaim(std::move(claim));
  }
};

TEST_F(NamedResources, EveryOptionThatNamesOneNeedsThePermissionUnlessTheAdoptedBalancerUsesIt) {
  for (const cloud::Cloud& cloud : Clouds()) {
    GivenAccount(fmt::format("{}: {{}}", cloud.schema.name));
    for (const Kind kind : kKinds) {
      for (const cloud::Option* option : cloud.schema.OptionsOf(kind)) {
        const std::string field =
            option->names_existing ? fmt::format("spec.{}.{}", cloud.schema.name, option->Path()) : "";
        SCOPED_TRACE(option->name);
        GivenBalancerUsing(option->name, "8");
        EXPECT_EQ(RefusedField(cloud, kind, *option), field);
        GivenBalancerUsing(option->name, "7");
        EXPECT_EQ(RefusedField(cloud, kind, *option), kind == Kind::kLoadBalancer ? "" : field);
      }
    }
  }
}

TEST_F(NamedResources, ACertificateInAnotherLetterCaseIsNotTheOneThatTheBalancerUses) {
  GivenAccount("hetzner: {}");
  const api::Claim claim = api::Claim::Parse(Kind::kLoadBalancer, Yaml(R"(
    metadata: {namespace: shop, name: web}
    spec: {listeners: [{port: 443, targetPort: 30443, applicationProtocol: HTTPS, certificates: [Shop]}]})"),
                                             Clouds());
  const api::Account& spec = cluster.FindAccount("default")->spec;
  GivenBalancerUsing(kCertificatesField, "Shop");
  EXPECT_EQ(api::FieldThatNamesExisting(claim, spec, cluster), std::nullopt);
  GivenBalancerUsing(kCertificatesField, "shop");
  EXPECT_EQ(api::FieldThatNamesExisting(claim, spec, cluster), "spec.listeners[0].certificates");
}

}  // namespace
}  // namespace claimant::sources
