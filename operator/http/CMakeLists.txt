claimant_library(http SOURCES message.cc url.cc USES claimant_base)
