# Each folder depends only on those above it.
add_subdirectory(base)
add_subdirectory(http)
add_subdirectory(model)
add_subdirectory(ownership)
add_subdirectory(cloud)
add_subdirectory(api)
add_subdirectory(providers)
add_subdirectory(kube)
