claimant_library(model SOURCES desired.cc kind.cc mark.cc resource.cc USES claimant_base)
