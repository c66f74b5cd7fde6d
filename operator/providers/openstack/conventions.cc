#include "operator/providers/openstack/conventions.h"

namespace claimant::openstack {
namespace {

constexpr const char* kCloudController = "openstack-cloud-controller-manager";
constexpr const char* kClusterApi = "cluster-api-provider-openstack";

constexpr std::string_view kServicePrefix = "kube_service_";
constexpr std::string_view kClusterPrefix = "k8s-clusterapi-cluster-";

bool Skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

Convention OfService(std::string_view cluster, std::string_view service) {
  return {kCloudController, std::string(cluster), service.empty() ? "" : fmt::format("Service {}", service)};
}

Convention OfPool(std::string_view pool) { return {kClusterApi, "", fmt::format("OpenStackFloatingIPPool {}", pool)}; }

}  // namespace

std::optional<Convention> ConventionInDescription(std::string_view description) {
  if (Skip(description, "Created by cluster-api-provider-openstack ")) {
    if (Skip(description, "OpenStackFloatingIPPool ")) return OfPool(description);
    return Convention{kClusterApi, Skip(description, "cluster ") ? std::string(description) : "", ""};
  }
  Skip(description, "Floating IP for ");
  if (!Skip(description, "Kubernetes external service")) return std::nullopt;
  constexpr std::string_view kFrom = " from cluster ";
  const size_t from = description.find(kFrom);
  return OfService(from == std::string_view::npos ? "" : description.substr(from + kFrom.size()),
                   Trim(description.substr(0, from)));
}

std::optional<Convention> ConventionInName(std::string_view name) {
  if (Skip(name, "cluster-api-provider-openstack-fip-pool-")) return OfPool(name);
  if (Skip(name, kClusterPrefix))
    return Convention{kClusterApi, std::string(name.substr(0, name.rfind("-kubeapi"))), ""};
  if (!Skip(name, kServicePrefix)) return std::nullopt;

  // Only the cluster's name can hold an underscore. A name that was cut short tells neither.
  std::vector<std::string> words = Split(name, '_');
  if (words.size() < 3) return OfService("", "");
  const std::string service = words[words.size() - 2] + "/" + words.back();
  words.resize(words.size() - 2);
  return OfService(Join(words, "_"), service);
}

bool IsStockPartName(std::string_view name) {
  return name.find(kServicePrefix) != std::string_view::npos || name.starts_with(kClusterPrefix);
}

}  // namespace claimant::openstack
