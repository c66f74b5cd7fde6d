#include "testing/sandbox/openstack/openstack.h"

#include <algorithm>
#include <map>

#include "e2e/simulation/project.h"

namespace claimant::simulation {
namespace {

using Type = CloudResource::Type;

constexpr int kOpenStackMachines = 4;

StringMap OpenStackBehaviour(Random& random, Duration pending) {
  const char* page_size = random.OneIn(4) ? "3" : "1000";
  return {{"pending", FormatDuration(pending)},
          {"providers", random.Pick({"ovn", "amphora"})},
          {"neutron-page-size", page_size},
          {"octavia-page-size", page_size},
          {"token-lifetime", random.OneIn(8) ? "4m" : "12h"}};
}

// What follows `key` in the text, up to the next `end`.
std::string After(const std::string& text, std::string_view key, char end) {
  const size_t at = text.find(key);
  return at == std::string::npos ? "" : text.substr(at + key.size(), text.find(end, at + key.size()) - at - key.size());
}

CloudResource Described(Type type, const Json& row) {
  const std::string& description = row["description"].Text();
  return {
      .type = type,
      .id = row["id"].Text(),
      .identity = description.starts_with("cl1-") ? After(description, "", ' ') : "",
      .retained = After(description, " retained=", ' ') == "true",
      .content = Digest(
          row, {"port_id", "fixed_ip_address", "router_id", "port_details", "status", "revision_number", "updated_at"}),
      .attached_to = row["port_id"].Text(),
      .destination = After(row["name"].Text(), " to=", ' '),
      .addresses = type == Type::kAddress ? std::vector{row["floating_ip_address"].Text()} : std::vector<std::string>(),
      .of_stock = description.starts_with("Floating IP for Kubernetes")};
}

CloudResource Balancer(const Json& row) {
  const std::string& status = row["provisioning_status"].Text();
  CloudResource resource{.type = Type::kBalancer,
                         .id = row["id"].Text(),
                         .content = Digest(row),
                         .leaving = status == "PENDING_DELETE",
                         .broken = status == "ERROR",
                         .point = row["vip_port_id"].Text(),
                         .addresses = {row["vip_address"].Text()},
                         .of_stock = row["name"].Text().starts_with("kube_service_")};
  for (const Json& more : row["additional_vips"].Items()) resource.addresses.push_back(more["ip_address"].Text());
  for (const Json& tag : row["tags"].Items()) {
    if (tag.Text().starts_with("cl1-")) resource.identity = tag.Text();
    resource.retained |= tag.Text() == "claimant.dev/retained=true";
  }
  return resource;
}

// It is named "PREFIX-lb-BALANCER" or "PREFIX-cluster-HASH".
CloudResource SecurityGroup(const Json& row) {
  const std::string balancer = After(row["name"].Text(), "-lb-", ' ');
  CloudResource group = Described(balancer.empty() ? Type::kSharedGroup : Type::kFirewall, row);
  group.protects = balancer;
  return group;
}

// The stock controller makes the first kind, and a hand-back leaves either.
bool IsStockGroup(const Json& row) {
  return row["name"].Text().starts_with("lb-sg-") || row["name"].Text().ends_with("-handed-back");
}

// Empty unless it is a rule of a shared group.
std::string ProtectedBy(const Json& rule) {
  const std::string& description = rule["description"].Text();
  return After(description, " balancer=", ' ') + After(description, " route=", ' ');
}

CloudResource SharedRule(const Json& row) {
  CloudResource rule = Described(Type::kFirewall, row);
  rule.protects = ProtectedBy(row);
  rule.group = row["security_group_id"].Text();
  return rule;
}

class OpenStack final : public Project {
 public:
  explicit OpenStack(Environment& env) {
    traits_ = {.provider = "openstack",
               .one_address_a_machine = true,
               .security_groups = true,
               .conditional = {Type::kAddress},
               .operation_time = env.random.Pick({100ms, 400ms, 1400ms})};
    const StringMap behaviour = OpenStackBehaviour(env.random, traits_.operation_time);
    amphora_ = behaviour.at("providers") == "amphora";
    traits_.trusted_checks = amphora_;
    if (amphora_) traits_.options = Literal(R"({"connectionLimit": [-1, 500], "timeoutClientData": [20000, 90000]})");
    env.Trace("cloud", "{}", Json(behaviour).Dump());
    cloud_ = *sandbox::MakeOpenStack({.clock = &env.scheduler, .url = CloudUrl(), .settings = behaviour});
    const StringMap files = cloud_->files();
    conf_ = files.at("cloud.conf");
    ids_ = Literal(files.at("ids.json"));
    LogIn();
    for (int i = 1; i <= kOpenStackMachines; ++i) AddMachine(i);
  }

  std::vector<CloudResource> Snapshot() override {
    std::vector<CloudResource> resources;
    CloudResource fixtures{.type = Type::kFixture, .id = "networks, routers and machines"};
    std::map<std::string, uint64_t> parts_of_groups;
    cloud_->Inspect([&](std::string_view type, const Json& row) {
      if (type == "floatingip") {
        resources.push_back(Described(Type::kAddress, row));
      } else if (type == "address_group") {
        resources.push_back(Described(Type::kRoute, row));
      } else if (type == "loadbalancer") {
        resources.push_back(Balancer(row));
      } else if (type == "listener" || type == "pool" || type == "member" || type == "healthmonitor") {
        std::ranges::find(resources, row["_loadbalancer_id"].Text(), &CloudResource::id)->content += Digest(row);
      } else if (type == "security_group" && IsStockGroup(row)) {
        resources.push_back({.type = Type::kFirewall, .id = row["id"].Text(), .of_stock = true});
      } else if (type == "security_group" && row["description"].Text().starts_with("cl1-")) {
        resources.push_back(SecurityGroup(row));
      } else if (type == "security_group_rule" && !ProtectedBy(row).empty()) {
        resources.push_back(SharedRule(row));
      } else if (type == "security_group_rule") {
        parts_of_groups[row["security_group_id"].Text()] += Digest(row["id"]);
      } else if (type != "port" || row["device_owner"].Text().starts_with("compute:")) {
        fixtures.content +=
            Digest(row, {"routes", "allowed_address_pairs", "security_groups", "revision_number", "updated_at"});
        for (const Json& group : row["security_groups"].Items()) parts_of_groups[group.Text()] += Digest(row["id"]);
        AddEntries(row, resources);
      }
    });
    for (const auto& [id, digest] : parts_of_groups) {
      const auto firewall = std::ranges::find(resources, id, &CloudResource::id);
      (firewall == resources.end() ? fixtures : *firewall).content += digest;
    }
    resources.push_back(fixtures);
    return resources;
  }

  Forwarding ForwardingOf(const CloudResource& balancer) override {
    Forwarding forwarding;
    for (const Json& listener : PartsOf(balancer, "listener")) {
      // A pool that has to be replaced takes its members with it.
      forwarding.ports.insert(listener["protocol_port"].Dump() + listener["default_pool_id"].Text());
      forwarding.options["connectionLimit"].insert(listener["connection_limit"].Dump());
      forwarding.options["timeoutClientData"].insert(listener["timeout_client_data"].Dump());
      for (const Json& member : PartsOf(balancer, "member")) {
        if (member["_pool_id"] != listener["default_pool_id"]) continue;
        forwarding.paths.insert(fmt::format("{}>{}:{}", listener["protocol_port"].Dump(), member["address"].Text(),
                                            member["protocol_port"].Dump()));
      }
    }
    return forwarding;
  }

  // An amphora sends from the members' subnet, and OVN keeps the client's address.
  bool Admits(const Host& machine, int64_t port, bool internal) override {
    // The default group lets the other machines in.
    if (internal && !amphora_) return true;
    std::set<std::string> open;
    Json groups;
    cloud_->Inspect([&](std::string_view type, const Json& row) {
      if (type == "port" && row["id"].Text() == machine.point) groups = row["security_groups"];
      if (type != "security_group_rule" || row["direction"].Text() != "ingress") return;
      const std::string& source = row["remote_ip_prefix"].Text();
      if ((source == "0.0.0.0/0" || (amphora_ && source == "192.0.2.0/24")) && row["protocol"].Text() == "tcp" &&
          row["port_range_min"].AsInt() <= port && port <= row["port_range_max"].AsInt())
        open.insert(row["security_group_id"].Text());
    });
    return std::ranges::any_of(groups.Items(), [&](const Json& group) { return open.contains(group.Text()); });
  }

  bool IsWrite(const http::Request& request) const override {
    return request.method != "GET" && !request.url.path.ends_with("/auth/tokens");
  }

  std::optional<Type> Lists(const http::Request& request) const override {
    return request.method == "GET" && request.url.Parameter("limit") != "1" ? CollectionAt(request.url.path)
                                                                            : std::nullopt;
  }

  bool IsLaterPage(const http::Request& request) const override { return !request.url.Parameter("marker").empty(); }

  bool IsCreate(const http::Request& request) const override {
    return request.method == "POST" && CollectionAt(request.url.path);
  }

  http::Response Refusal(int status) const override {
    return http::JsonResponse(
        status, Json::Object({{"NeutronError", StringMap{{"type", "Injected"}, {"message", "injected"}}}}));
  }

  // Only Octavia works in the background. Failures that were armed for other requests would outlast the faults.
  void FailOperation(const http::Request& request) override {
    if (request.url.path.find("/lbaas/") != std::string::npos) Send("POST", "/sandbox/openstack/fail-next-change", {});
  }

  http::Response Call(const char* method, const std::string& path, const Json& body) override {
    return Send(method, path, body);
  }

  void AddAddress(const std::string& name) override {
    Send(
        "POST", "/v2.0/floatingips",
        Json::Object({{"floatingip", Json::Object({{"floating_network_id", ids_["public"]}, {"description", name}})}}));
  }

  void AddRoute(const std::string& destination, const std::string& next_hop) override {
    ChangeRoutes("add_extraroutes", destination, next_hop);
  }

  void Remove(const CloudResource& resource) override {
    if (resource.type == Type::kEntry)
      return ChangeRoutes("remove_extraroutes", resource.destination, resource.next_hop);
    if (resource.type == Type::kAddress) {
      Send("DELETE", "/v2.0/floatingips/" + resource.id, {});
    } else if (resource.type == Type::kRoute) {
      Send("DELETE", "/v2.0/address-groups/" + resource.id, {});
    } else {
      Send("DELETE", "/v2/lbaas/loadbalancers/" + resource.id, {}, "cascade=true");
    }
  }

  void Damage(const CloudResource& resource) override {
    if (resource.type == Type::kAddress) {
      Send("PUT", "/v2.0/floatingips/" + resource.id, Literal(R"({"floatingip": {"port_id": null}})"));
    } else if (const std::vector<Json> listeners = PartsOf(resource, "listener"); !listeners.empty()) {
      Send("DELETE", "/v2/lbaas/listeners/" + listeners.front()["id"].Text(), {});
    }
  }

 private:
  static std::optional<Type> CollectionAt(std::string_view path) {
    if (path.ends_with("/floatingips")) return Type::kAddress;
    if (path.ends_with("/address-groups")) return Type::kRoute;
    return path.ends_with("/loadbalancers") ? std::optional(Type::kBalancer) : std::nullopt;
  }

  static void AddEntries(const Json& parent, std::vector<CloudResource>& resources) {
    for (const Json& route : parent["routes"].Items()) {
      const std::string &destination = route["destination"].Text(), &hop = route["nexthop"].Text();
      resources.push_back({.type = Type::kEntry,
                           .id = fmt::format("{} via {}", destination, hop),
                           .destination = destination,
                           .next_hop = hop});
    }
    for (const Json& pair : parent["allowed_address_pairs"].Items()) {
      const std::string &range = pair["ip_address"].Text(), &machine = parent["fixed_ips"][0]["ip_address"].Text();
      resources.push_back({.type = Type::kOpening,
                           .id = fmt::format("{} at {}", range, machine),
                           .destination = range,
                           .next_hop = machine});
    }
  }

  void LogIn() {
    Json identity = Json::Object({{"methods", Json::Array({"application_credential"})}});
    identity.At("application_credential")
        .Set("id", After(conf_, "application-credential-id=", '\n'))
        .Set("secret", After(conf_, "application-credential-secret=", '\n'));
    const Json body = Json::Object({{"auth", Json::Object({{"identity", identity}})}});
    token_ = cloud_->Handle({.method = "POST", .url = CloudUrl("/v3/auth/tokens"), .body = body.Dump()})
                 .headers.Get("X-Subject-Token");
  }

  void AddMachine(int number) {
    const std::string address = fmt::format("192.0.2.{}", 10 + number);
    const std::string name = fmt::format("node-{}", number);
    Json server = StringMap{{"name", name}, {"flavorRef", "1"}};
    server.At("networks").Append(Json::Object({{"uuid", ids_["private"]}, {"fixed_ip", address}}));
    const Json id = Literal(Send("POST", "/v2.1/servers", Json::Object({{"server", server}})).body)["server"]["id"];
    cloud_->Inspect([&](std::string_view type, const Json& row) {
      if (type == "port" && row["device_id"] == id)
        traits_.machines.push_back({address, "openstack:///" + id.Text(), row["id"].Text(), name});
    });
  }

  std::vector<Json> PartsOf(const CloudResource& balancer, std::string_view wanted) {
    std::vector<Json> parts;
    cloud_->Inspect([&](std::string_view type, const Json& row) {
      if (type == wanted && row["_loadbalancer_id"].Text() == balancer.id) parts.push_back(row);
    });
    return parts;
  }

  void ChangeRoutes(std::string_view verb, const std::string& destination, const std::string& next_hop) {
    Json body;
    body.At("router").At("routes").Append(StringMap{{"destination", destination}, {"nexthop", next_hop}});
    Send("PUT", fmt::format("/v2.0/routers/{}/{}", ids_["router"].Text(), verb), body);
  }

  http::Response Send(const char* method, const std::string& path, const Json& body, const char* query = "") {
    http::Request request{
        .method = method, .url = CloudUrl(path), .headers = {{"X-Auth-Token", token_}}, .body = body.Dump()};
    request.url.query = query;
    http::Response response = cloud_->Handle(request);
    if (response.status != 401) return response;
    LogIn();
    request.headers.Set("X-Auth-Token", token_);
    return cloud_->Handle(request);
  }

  bool amphora_ = false;
  std::string conf_;
  Json ids_;
  std::string token_;
};

}  // namespace

std::unique_ptr<Project> MakeOpenStackProject(Environment& env) { return std::make_unique<OpenStack>(env); }

}  // namespace claimant::simulation
