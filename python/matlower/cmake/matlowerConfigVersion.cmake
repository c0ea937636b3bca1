# Any version satisfies a request for itself or for an earlier one.
file(READ "${CMAKE_CURRENT_LIST_DIR}/../_version.py" assignment)
string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" PACKAGE_VERSION "${assignment}")
if(PACKAGE_VERSION VERSION_GREATER_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
