claimant_library(providers SOURCES clouds.cc USES claimant_cloud)
