# What every simulated cloud builds on.
claimant_library(sandbox SOURCES control.cc front.cc ids.cc route.cc settings.cc USES claimant_http)
claimant_test(sandbox SOURCES front_test.cc USES claimant_sandbox)

# Each folder makes claimant_sandbox_NAME, and has a line in clouds.cc.
set(clouds azure hetzner)
foreach(cloud IN LISTS clouds)
  add_subdirectory(${cloud})
endforeach()
list(TRANSFORM clouds PREPEND claimant_sandbox_)
claimant_library(sandbox_clouds SOURCES clouds.cc USES claimant_sandbox HIDES ${clouds})
