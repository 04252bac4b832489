aneb_protobuf(messages aneb)
aneb_protobuf(import_messages import messages)
aneb_protobuf(worker_messages worker messages)

# Numbers and errors only, so that it also builds where the other libraries are absent.
add_library(base STATIC clock_${ANEB_OS}.c error.c half.c half_${ANEB_CPU}.c tensor.c text.c)
target_link_libraries(base PUBLIC Threads::Threads m)

add_library(proto STATIC
  frame_reader.c frame_writer.c lane.c places.c places_${ANEB_OS}.c poller_${ANEB_OS}.c port.c
  sha256.c shm.c shm_${ANEB_OS}.c socket.c socket_${ANEB_OS}.c spinner.c)
target_link_libraries(proto PUBLIC base messages system::crypto)

add_library(iosurface STATIC core_foundation.c framework.c framework_${ANEB_OS}.c iosurface.c)
target_link_libraries(iosurface PUBLIC base ${CMAKE_DL_LIBS})
