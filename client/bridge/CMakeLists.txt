add_library(ane_bridge SHARED blobs.c bridge.c kernel.c)
target_link_libraries(ane_bridge PRIVATE aneb_shared Threads::Threads m)
