claimant_library(cloud SOURCES route_record.cc USES claimant_http claimant_ownership)
