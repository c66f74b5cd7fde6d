add_subdirectory(azure)
add_subdirectory(hetzner)
claimant_library(providers SOURCES clouds.cc USES claimant_cloud HIDES claimant_azure claimant_hetzner)
