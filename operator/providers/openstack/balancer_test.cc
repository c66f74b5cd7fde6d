#include "operator/providers/openstack/balancer.h"

#include <gtest/gtest.h>

#include "operator/base/testing.h"

namespace claimant::openstack {
namespace {

std::string StatusOf(std::string_view provisioning, std::string_view tags) {
  const Json item = Yaml(fmt::format(
      "{{id: 65ef0125-60a0-4f20-b14f-a8d9cdbb6445, project_id: p, name: web, description: '', admin_state_up: true, "
      "provisioning_status: {}, tags: [{}]}}",
      provisioning, tags));
  FieldErrors errors;
  return DetailOf(ParseBalancer(Fields(item, errors)).value()).status;
}

TEST(Balancer, ThatHasLostItsTagsAsItIsDeletedHasGone) {
  EXPECT_EQ(StatusOf("PENDING_DELETE", ""), kGone);
  EXPECT_EQ(StatusOf("PENDING_DELETE", "team=shop"), "PENDING_DELETE");
  EXPECT_EQ(StatusOf("PENDING_UPDATE", ""), "PENDING_UPDATE");
}

}  // namespace
}  // namespace claimant::openstack
