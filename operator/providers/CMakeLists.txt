add_subdirectory(azure)
add_subdirectory(hetzner)
add_subdirectory(openstack)
claimant_library(providers SOURCES clouds.cc USES claimant_cloud HIDES claimant_azure claimant_hetzner claimant_openstack)
