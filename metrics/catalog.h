// Every metric that Claimant exports. The tables of docs/reference/metrics.md are generated from this one.
#pragma once

#include <array>
#include <string_view>

namespace claimant::metrics {

enum class Type { kGauge, kCounter, kHistogram };

struct Definition {
  std::string_view name;
  Type type;
  std::string_view labels;  // Separated by spaces.
  std::string_view help;
};

// Prometheus gives every target the labels `namespace` and `service`, so none of ours has those names.
inline constexpr auto kCatalog = std::to_array<Definition>({
    {"claimant_services", Type::kGauge, "account reason", "Services, by the reason of their condition."},
    {"claimant_service_ready", Type::kGauge, "account service_namespace service_name reason",
     "1 if the Service's load balancer is ready, else 0."},
    {"claimant_service_has_address", Type::kGauge, "account service_namespace service_name",
     "1 if the Service's status has an address, else 0."},
    {"claimant_service_address_change_timestamp_seconds", Type::kGauge, "account service_namespace service_name",
     "When the Service's lost address was replaced, or lost if it has not been. Absent while it has none."},

    {"claimant_claims", Type::kGauge, "account kind reason", "Claims, by the reason of their Ready condition."},
    {"claimant_claim_ready", Type::kGauge, "account kind claim_namespace claim reason",
     "1 if the claim is ready, else 0."},
    {"claimant_claim_stalled", Type::kGauge, "account kind claim_namespace claim",
     "Present, as 1, while the claim needs a person."},
    {"claimant_claim_paused", Type::kGauge, "account kind claim_namespace claim",
     "Present, as 1, while the claim is paused."},
    {"claimant_claim_address_info", Type::kGauge, "account kind claim_namespace claim address",
     "1 for each address that the claim holds."},
    {"claimant_claim_address_change_timestamp_seconds", Type::kGauge,
     "account kind claim_namespace claim former_address",
     "When the claim lost its former address. Present once another has replaced it."},
    {"claimant_claim_service_info", Type::kGauge, "account kind claim_namespace claim service_namespace service_name",
     "Present, as 1, if the claim was generated for a Service."},
    {"claimant_claim_healthy_members", Type::kGauge, "account kind claim_namespace claim",
     "Members that the cloud finds healthy. Absent if the cloud does not say."},
    {"claimant_claim_deletion_timestamp_seconds", Type::kGauge, "account kind claim_namespace claim",
     "When the claim's deletion was asked for. Present while it waits to go."},

    {"claimant_pool_ready", Type::kGauge, "account pool reason", "1 if the FloatingIPPool is ready, else 0."},
    {"claimant_pool_max_addresses", Type::kGauge, "account pool",
     "The most addresses that the pool may have: its maxSize, or else the number that it lists."},
    {"claimant_pool_used_addresses", Type::kGauge, "account pool", "Addresses of the pool that are not free."},
    {"claimant_pool_free_addresses", Type::kGauge, "account pool", "Addresses that the pool has ready to be drawn."},
    {"claimant_pool_waiting_claims", Type::kGauge, "account pool", "Claims that wait for an address of the pool."},

    {"claimant_account_ready", Type::kGauge, "account provider reason", "1 if the account is ready, else 0."},
    {"claimant_account_resources", Type::kGauge, "account kind",
     "Cloud resources that count against the limit, orphaned and retained ones included."},
    {"claimant_account_limit", Type::kGauge, "account kind", "The most resources that the account may create."},
    {"claimant_account_orphans", Type::kGauge, "account kind",
     "Resources that have our mark and no claim, and were not retained."},
    {"claimant_account_retained", Type::kGauge, "account kind",
     "Resources that a deleted claim left behind on purpose."},
    {"claimant_account_prefix_conflicts", Type::kGauge, "account",
     "Other clusters that own resources under the account's prefix."},
    {"claimant_nodes", Type::kGauge, "account state",
     "Nodes of spec.nodes that are uninitialized, or whose machine is off, gone or unreadable."},
    {"claimant_node_deletions_total", Type::kCounter, "account", "Nodes deleted because their machines had gone."},
    {"claimant_node_deletions_halted", Type::kGauge, "account",
     "1 while too many machines are missing for any Node to be deleted, else 0."},
    {"claimant_sweeps_total", Type::kCounter, "account", "Times that the cloud was read in full."},
    {"claimant_sweep_age_seconds", Type::kGauge, "account",
     "Time since the cloud was last read in full or, before that, since this replica took the account on."},
    {"claimant_sweep_interval_seconds", Type::kGauge, "account", "The account's syncInterval."},
    {"claimant_drift_repairs_total", Type::kCounter, "account kind",
     "Repairs of resources that were changed or deleted from outside."},
    {"claimant_cloud_requests_total", Type::kCounter, "account api method code effect", "Requests to the cloud."},
    {"claimant_cloud_request_duration_seconds", Type::kHistogram, "account api", "How long the cloud took to answer."},
    {"claimant_cloud_throttles_total", Type::kCounter, "account", "Times that the cloud made the account wait."},

    {"claimant_build_info", Type::kGauge, "version", "Always 1."},
    {"claimant_leader", Type::kGauge, "", "1 on the replica that leads, else 0."},
    {"claimant_watch_synced", Type::kGauge, "resource",
     "1 while the cache of a Kubernetes resource is up to date, else 0."},
    {"claimant_watch_failures_total", Type::kCounter, "resource", "Lists and watches that failed or expired."},
    {"claimant_admission_reviews_total", Type::kCounter, "kind result", "Requests to the webhook."},
    {"claimant_admission_duration_seconds", Type::kHistogram, "", "How long the webhook took to decide."},
    {"claimant_webhook_certificate_expiration_timestamp_seconds", Type::kGauge, "",
     "When the certificate that the webhook serves expires."},
    {"claimant_webhook_certificate_current", Type::kGauge, "",
     "1 if the webhook serves the certificate in its files; 0 if they are unusable and it serves an earlier one."},
    {"claimant_process_cpu_seconds_total", Type::kCounter, "", "Processor time used, user and system."},
    {"claimant_process_resident_memory_bytes", Type::kGauge, "", "Resident memory."},
    {"claimant_process_open_fds", Type::kGauge, "", "Open file descriptors."},
    {"claimant_process_threads", Type::kGauge, "", "Threads."},
    {"claimant_process_start_time_seconds", Type::kGauge, "", "When the operator started."},
});

// A row of the catalog. A name that is not in it does not compile.
class Metric {
 public:
  consteval Metric(const char* name) {
    while (kCatalog.at(row_).name != name) ++row_;
  }
  size_t row() const { return row_; }

 private:
  size_t row_ = 0;
};

}  // namespace claimant::metrics
