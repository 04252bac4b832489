# Run as a script: writes OUTPUT, a C file that defines build_id as a hash of the daemon's sources.

file(GLOB_RECURSE sources "${ROOT}/daemon/*.[chm]" "${ROOT}/proto/*.[ch]" "${ROOT}/proto/*.proto")
set(hashes "")
foreach(source ${sources})
  file(SHA256 "${source}" hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 id "${hashes}")
string(SUBSTRING ${id} 0 16 id)
# This leaves the file's date alone if nothing changed.
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "const char build_id[] = \"${id}\";\n")
