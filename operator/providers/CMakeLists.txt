add_subdirectory(hetzner)
claimant_library(providers SOURCES clouds.cc USES claimant_cloud HIDES claimant_hetzner)
