# Install rules and the .deb.

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gpuwatt.toml)
file(READ gpuwatt.toml settings)
string(REPLACE "-" "\\-" settings "${settings}")
configure_file(gpuwattd.8.in gpuwattd.8 @ONLY)

# Debian requires an address. The project has none, so the default is in a domain that is reserved for examples.
set(CPACK_PACKAGE_CONTACT "The gpuwatt authors <gpuwatt@example.org>" CACHE STRING "The maintainer of the .deb")
string(TIMESTAMP build_date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(changelog.in changelog @ONLY)

# The paths are the same under every prefix. The unit needs none: systemd finds gpuwattd in /usr/local/bin or /usr/bin.
install(TARGETS gpuwatt gpuwattd DESTINATION bin)
install(FILES gpuwatt.service DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME gpuwatt.conf)
install(PROGRAMS activate DESTINATION lib/gpuwatt)
install(FILES gpuwatt.toml DESTINATION share/gpuwatt)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/grafana DESTINATION share/gpuwatt PATTERN source EXCLUDE PATTERN .* EXCLUDE)
set(slurm ${PROJECT_SOURCE_DIR}/deploy/slurm)
install(PROGRAMS ${slurm}/prolog ${slurm}/epilog ${slurm}/task-prolog DESTINATION share/gpuwatt/slurm)
install(FILES ${slurm}/gpuwatt-slurm-reset.service DESTINATION share/gpuwatt/slurm)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/gpuwatt RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/gpuwatt)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/gpuwatt)
configure_file(install.cmake.in finish_install.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/finish_install.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION
    "gpuwatt watches the GPUs of a training box, keeps their power caps where the
owner wants them, and measures what a cap costs in speed. It has a REST API,
Prometheus metrics, a web page and a command.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4, passwd, tzdata")  # libcurl is opened at run time.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, libdrm-common, pci.ids")  # For https, and the names of GPUs.
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
include(CPack)
