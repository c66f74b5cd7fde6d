// Shows that each check of Services and Nodes can fail. The linker's --wrap lets a test make the operator misread an
// object or depart from its plan.
#include "e2e/simulation/written_cluster.h"
#include "operator/admin/hand_back.h"
#include "operator/controllers/node/machine_plan.h"
#include "operator/controllers/service/service_plan.h"

namespace claimant::simulation {

using controllers::node::Circumstances;
using controllers::node::Evidence;
using controllers::node::MachinePlan;

struct Tampering {
  std::function<void(Json&)> service = [](Json&) {};
  std::function<void(api::Node&)> node = [](api::Node&) {};
  std::function<void(sources::Plan&)> service_plan = [](sources::Plan&) {};
  std::function<void(const api::Node&, MachinePlan&)> machine_plan = [](const api::Node&, MachinePlan&) {};
  bool overlooks_losses = false;
  bool skips_hand_back = false;
} tampering;

// CMakeLists.txt gives each symbol.
std::optional<sources::Service> RealParseService(const Json&) asm("__real_" PARSE_SERVICE);
std::optional<sources::Service> ParseService(const Json& /*object*/) asm("__wrap_" PARSE_SERVICE);
api::Node RealParseNode(const Json&) asm("__real_" PARSE_NODE);
api::Node ParseNode(const Json& /*object*/) asm("__wrap_" PARSE_NODE);
sources::Plan RealPlanService(const sources::View&, const sources::Source&, WallTime) asm("__real_" PLAN_SERVICE);
sources::Plan PlanOfService(const sources::View& /*view*/, const sources::Source& /*source*/,
                            WallTime /*now*/) asm("__wrap_" PLAN_SERVICE);
MachinePlan RealPlanMachine(const Circumstances&, const api::Node&, const Evidence&) asm("__real_" PLAN_MACHINE);
MachinePlan PlanOfMachine(const Circumstances& /*given*/, const api::Node& /*node*/,
                          const Evidence& /*evidence*/) asm("__wrap_" PLAN_MACHINE);
Result<admin::HandBackPlan> RealHandBack(const admin::HandBackPlan&,
                                         const admin::HandBackJob&) asm("__real_" HAND_BACK);
Result<admin::HandBackPlan> RunHandBack(const admin::HandBackPlan& /*seen*/,
                                        const admin::HandBackJob& /*job*/) asm("__wrap_" HAND_BACK);

std::optional<sources::Service> ParseService(const Json& object) {
  Json misread = object;
  if (!misread.IsNull()) tampering.service(misread);
  return RealParseService(misread);
}

api::Node ParseNode(const Json& object) {
  api::Node node = RealParseNode(object);
  tampering.node(node);
  return node;
}

sources::Plan PlanOfService(const sources::View& view, const sources::Source& source, WallTime now) {
  sources::Plan plan = RealPlanService(view, source, now);
  tampering.service_plan(plan);
  return plan;
}

MachinePlan PlanOfMachine(const Circumstances& given, const api::Node& node, const Evidence& evidence) {
  Circumstances seen = given;
  if (tampering.overlooks_losses) seen.losses.missing = 0;
  MachinePlan plan = RealPlanMachine(seen, node, evidence);
  tampering.machine_plan(node, plan);
  return plan;
}

Result<admin::HandBackPlan> RunHandBack(const admin::HandBackPlan& seen, const admin::HandBackJob& job) {
  if (tampering.skips_hand_back) return seen;
  return RealHandBack(seen, job);
}

namespace {

using Edit = std::function<void(Json&)>;

class SourceSabotage : public WrittenCluster, public testing::WithParamInterface<std::string_view> {
 protected:
  // The history keeps every promise as it is, and breaks one in these words once `sabotage` has been called.
  void ExpectCaught(const std::function<void()>& play, const std::function<void()>& sabotage,
                    const std::string& words) {
    for (const bool sabotaged : {false, true}) {
      if (sabotaged) sabotage();
      play();
      const std::string verdict = Settle();
      sabotaged ? Expect(verdict, testing::ContainsRegex(words)) : Expect(verdict, testing::IsEmpty());
      tampering = {};
      run.reset();
      history.reset();
    }
  }

  // The user asks for one thing, and the operator reads another.
  void ExpectMisreadingCaught(const Edit& asked, const Edit& misread, const std::string& words) {
    const auto play = [&] {
      Start(GetParam());
      Make(web, asked);
    };
    ExpectCaught(play, [&] { tampering.service = misread; }, words);
  }

  void StartWithNodes() {
    Start(GetParam(),
          [](Cluster& each) { each.initializes_nodes = each.deletes_gone_nodes = each.node_routes = true; });
    history->nodes().Join(project().machines()[2]);
    run->Settle();
  }

  void SetState(size_t machine, Host::State state) { history->nodes().SetState(project().machines()[machine], state); }

  static void Expect(const std::string& verdict, const testing::Matcher<std::string>& matcher) {
    EXPECT_THAT(verdict, matcher);
  }
  static Json& FirstPort(Json& service) { return service.At("spec").At("ports").Items()[0]; }
  static void AsItIs(Json& /*service*/) {}
  static void DropAnnotations(Json& service) {
    Json& annotations = service.At("metadata").At("annotations");
    for (const Json all = annotations; const auto& [key, value] : all.Members()) {
      if (value == "true" || value == "Internal") annotations.Erase(key);
    }
  }
};

// ---- Ready means reachable

TEST_P(SourceSabotage, AListenerThatLeadsToAnotherPortIsNoticed) {
  ExpectMisreadingCaught(
      AsItIs, [](Json& service) { FirstPort(service).Set("nodePort", 31000); },
      "Ready means reachable.*(the wrong port|nothing that is sent)");
}

TEST_P(SourceSabotage, AMemberWithoutAPodIsNoticed) {
  ExpectMisreadingCaught([&](Json& service) { Annotate(service, SelectorKey(project()), "pool=edge"); },
                         [&](Json& service) { Annotate(service, SelectorKey(project()), "pool"); },
                         "Ready means reachable.*leads to no pod");
}

TEST_P(SourceSabotage, AnInternalServiceWithAPublicAddressIsNoticed) {
  const auto misread = [](Json& service) {
    DropAnnotations(service);
    // With direct server return, the internal clients would be shut out as well, which is noticed first.
    if (GetParam() == "azure")
      Annotate(service, "service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip", "true");
  };
  ExpectMisreadingCaught([&](Json& service) { services().SetInternal(service, true); }, misread,
                         "Ready means reachable.*is public");
}

TEST_P(SourceSabotage, APortThatNobodyAskedForIsNoticed) {
  const auto add_port = [](Json& service) {
    service.At("spec").At("ports").Append(Literal(R"({"port": 22, "protocol": "TCP", "nodePort": 31000})"));
  };
  ExpectMisreadingCaught(AsItIs, add_port, "Ready means reachable.*no Service asks for");
}

TEST_P(SourceSabotage, SourceRangesThatKeepNobodyOutAreNoticed) {
  ExpectMisreadingCaught([&](Json& service) { services().SetRanges(service); },
                         [](Json& service) { service.At("spec").Erase("loadBalancerSourceRanges"); },
                         "Ready means reachable.*from outside its source ranges");
}

// Hetzner Cloud refuses the ranges, which the Service does not have.
TEST_P(SourceSabotage, AFirewallThatKeepsClientsOutIsNoticed) {
  ExpectMisreadingCaught(
      AsItIs, [](Json& service) { service.At("spec").Set("loadBalancerSourceRanges", Json::Array({"198.18.9.0/24"})); },
      GetParam() == "hetzner" ? "Followed or refused.*with no cause" : "Ready means reachable.*a firewall keeps");
}

// ---- Followed or refused

TEST_P(SourceSabotage, AnAnnotationThatIsPassedOverIsNoticed) {
  for (const char* key : {"claimant.dev/proxy-protocol", "claimant.dev/scoep"}) {
    const char* value = std::string_view(key).ends_with("scoep") ? "Internal" : "true";
    ExpectMisreadingCaught([&](Json& service) { Annotate(service, key, value); }, DropAnnotations,
                           "Followed or refused.*passes over");
  }
}

TEST_P(SourceSabotage, AnUnknownKeyWithoutAWarningIsNoticed) {
  const auto play = [&] {
    Start(GetParam());
    const std::vector<Setting> settings = SettingsFor(project());
    const Setting typo = *std::ranges::find(settings, Setting::Outcome::kWarnedOf, &Setting::outcome);
    Make(web, [&](Json& service) { Annotate(service, typo.key, typo.value); });
  };
  ExpectCaught(
      play, [] { tampering.service_plan = [](sources::Plan& plan) { plan.warnings.clear(); }; },
      "Followed or refused.*without a warning");
}

TEST_P(SourceSabotage, ARefusedServiceWhoseMembersNoLongerFollowTheNodesIsNoticed) {
  const auto play = [&] {
    Start(GetParam());
    Make(web);
    services().Edit(web, [](Json& service) { Annotate(service, "claimant.dev/scoep", "Internal"); });
    history->nodes().Join(project().machines()[2]);
  };
  ExpectCaught(
      play, [] { tampering.node = [](api::Node& node) { node.scaling_down = node.name == "node-3"; }; },
      "node-3 is no member");
}

// ---- Addresses stay

TEST_P(SourceSabotage, AnAddressThatGoesWithAClaimThatWasDeletedByMistakeIsNoticed) {
  const auto play = [&] {
    Start(GetParam());
    Make(web);
    DeleteClaimByMistake("web");
  };
  const auto release = [](sources::Plan& plan) {
    auto* note = plan.change ? std::get_if<sources::NoteDeletion>(&*plan.change) : nullptr;
    if (note != nullptr) note->deletion = api::Deletion::kRelease;
  };
  ExpectCaught(play, [&] { tampering.service_plan = release; }, "Addresses stay|still wants it");
}

TEST_P(SourceSabotage, AForcedChangeOfAddressWithoutAnAlertIsNoticed) {
  const auto play = [&] {
    Start(GetParam());
    // An address on Azure cannot be deleted while a balancer has it.
    Make(web, [&](Json& service) { services().SetInternal(service, true); });
    const CloudResource balancer = run->checker().HolderOf(View(web).Published().at(0))->resource;
    run->workload().AsAdministrator([&] { project().Remove(balancer); });
    // Another takes the address that has become free.
    run->Wait(project().traits().operation_time);
    Make(mail, [&](Json& service) { services().SetInternal(service, true); });
  };
  const auto silence = [](sources::Plan& plan) {
    if (plan.state) plan.state->address_changed.reset();
  };
  ExpectCaught(play, [&] { tampering.service_plan = silence; }, "Addresses stay.*without an alert");
}

TEST_P(SourceSabotage, AFalseReportOfALostAddressIsNoticed) {
  const auto play = [&] {
    Start(GetParam());
    Make(web);
  };
  const auto cry_wolf = [](sources::Plan& plan) {
    if (auto* notes = plan.change ? std::get_if<sources::AnnotateService>(&*plan.change) : nullptr)
      notes->annotations.Set(sources::kFormerAddressAnnotation, "203.0.113.250 1970-01-01T00:00:00Z");
  };
  ExpectCaught(play, [&] { tampering.service_plan = cry_wolf; }, "Addresses stay.*falsely reports");
}

TEST_P(SourceSabotage, AnAdoptionThatInterruptsTrafficIsNoticed) {
  const auto play = [&] {
    Start(GetParam());
    Json service = services().Plain(web.name);
    services().SetInternal(service, true);
    history->migration().Adopt(services(), service);
  };
  const auto other_port = [] { tampering.service = [](Json& service) { FirstPort(service).Set("nodePort", 31000); }; };
  ExpectCaught(play, other_port, "Addresses stay: a write has cut");
}

TEST_P(SourceSabotage, AHandBackAfterWhichTheStockControllerFindsNothingIsNoticed) {
  const auto play = [&] {
    Start(GetParam(), [](Cluster& each) { each.replaces_stock = true; });
    Make(web);
    history->migration().HandBack();
    // On OpenStack this would lead the stock controller to the balancer, whatever its name.
    services().Edit(web, [](Json& service) {
      service.At("metadata").At("annotations").Erase("loadbalancer.openstack.org/load-balancer-id");
    });
    history->migration().StartStock();
  };
  ExpectCaught(play, [] { tampering.skips_hand_back = true; }, "Addresses stay.*does not find");
}

// ---- Nodes

TEST_P(SourceSabotage, ANodeThatIsDeletedWhileItsMachineIsOffIsNoticed) {
  const auto play = [&] {
    StartWithNodes();
    SetState(1, Host::State::kOff);
  };
  const auto delete_unready = [](const api::Node& node, MachinePlan& plan) {
    if (!node.ready) plan.action = controllers::node::DeleteNode();
  };
  ExpectCaught(play, [&] { tampering.machine_plan = delete_unready; }, "Hands off.*its machine exists");
}

TEST_P(SourceSabotage, NodesThatAreDeletedWhileManyMachinesAreMissingAreNoticed) {
  const auto play = [&] {
    StartWithNodes();
    for (const size_t machine : {1, 2}) SetState(machine, Host::State::kGone);
  };
  ExpectCaught(play, [] { tampering.overlooks_losses = true; }, "Hands off.*many machines are missing");
}

TEST_P(SourceSabotage, ANodeThatOutlastsItsMachineIsNoticed) {
  const auto play = [&] {
    StartWithNodes();
    SetState(1, Host::State::kGone);
  };
  const auto spare = [](const api::Node& /*node*/, MachinePlan& plan) {
    if (std::holds_alternative<controllers::node::DeleteNode>(plan.action)) plan.action = {};
  };
  ExpectCaught(play, [&] { tampering.machine_plan = spare; }, "although its machine has gone");
}

TEST_P(SourceSabotage, ANodeThatIsNeverInitialisedIsNoticed) {
  const auto idle = [](const api::Node& /*node*/, MachinePlan& plan) { plan.action = {}; };
  ExpectCaught([&] { StartWithNodes(); }, [&] { tampering.machine_plan = idle; }, "is not initialised");
}

TEST_P(SourceSabotage, ARouteThatIsGivenUpWhileItsNodeStaysIsNoticed) {
  const auto play = [&] {
    StartWithNodes();
    std::ignore = cluster().api.Update({"Node", "", "node-1"},
                                       [](Json& node) { node.At("metadata").At("labels").Set("edited", "true"); });
  };
  const auto forget_pods = [](api::Node& node) {
    if (node.labels.contains("edited")) node.pod_cidrs.clear();
  };
  ExpectCaught(play, [&] { tampering.node = forget_pods; }, "gave up the route");
}

INSTANTIATE_TEST_SUITE_P(, SourceSabotage, testing::ValuesIn(kProviders),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace claimant::simulation
