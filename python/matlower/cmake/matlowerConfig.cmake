# For find_package(matlower). A target that links one of these is compiled with the plugin:
#
#   matlower::matlower  for C, C++ and Fortran, with the headers
#   matlower::eigen     the same, with matlower/eigen.h ahead of each C++ file

if(CMAKE_VERSION VERSION_LESS 3.15)
  set(matlower_FOUND FALSE)
  set(matlower_NOT_FOUND_MESSAGE "matlower needs CMake 3.15 or later.")
  return()
endif()

# A function keeps its variables out of the caller's scope.
function(_matlower_define_targets)
  # A plugin works only in the version of LLVM that it was built for.
  set(llvm 22)
  set(languages C CXX Fortran)
  set(ids Clang Clang LLVMFlang)
  set(programs clang clang++ flang)
  set(has_compiler FALSE)
  set(complaints "")
  foreach(index RANGE 2)
    list(GET languages ${index} language)
    list(GET ids ${index} id)
    list(GET programs ${index} program)
    # Unlike the test below, this one holds for a language that is enabled later.
    set(version "$<${language}_COMPILER_VERSION>")
    set(fits_${language} "$<AND:$<COMPILE_LANG_AND_ID:${language},${id}>,\
$<VERSION_GREATER_EQUAL:${version},${llvm}>,$<VERSION_LESS:${version},${llvm}.999>>")

    set(compiler CMAKE_${language}_COMPILER)
    if("${${compiler}_ID} ${${compiler}_VERSION}" MATCHES "^${id} ${llvm}\\.")
      set(has_compiler TRUE)
    elseif(${compiler}_LOADED)
      string(APPEND complaints
        "matlower needs ${program} ${llvm}, but the ${language} compiler is ${${compiler}_ID} "
        "${${compiler}_VERSION}. Configure a fresh build with -D${compiler}=${program}-${llvm}.\n")
    endif()
  endforeach()

  if(NOT has_compiler)
    if(complaints STREQUAL "")
      set(complaints "Enable C, CXX or Fortran before find_package(matlower).")
    endif()
    set(matlower_FOUND FALSE PARENT_SCOPE)
    set(matlower_NOT_FOUND_MESSAGE "${complaints}" PARENT_SCOPE)
    return()
  endif()
  if(NOT complaints STREQUAL "" AND NOT matlower_FIND_QUIETLY)
    message(WARNING "${complaints}Until then, that language is compiled without matlower.")
  endif()
  if(TARGET matlower::matlower)
    return()
  endif()

  get_filename_component(package "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
  set(is_clang "$<OR:${fits_C},${fits_CXX}>")
  add_library(matlower::matlower INTERFACE IMPORTED)
  target_include_directories(matlower::matlower INTERFACE "${package}/include")
  # flang refuses -fenable-matrix.
  target_compile_options(matlower::matlower INTERFACE
    "$<${is_clang}:-fenable-matrix>"
    "$<$<OR:${is_clang},${fits_Fortran}>:-fpass-plugin=${package}/libmatlower.so>")

  add_library(matlower::eigen INTERFACE IMPORTED)
  target_link_libraries(matlower::eigen INTERFACE matlower::matlower)
  target_compile_options(matlower::eigen INTERFACE "$<${fits_CXX}:SHELL:-include matlower/eigen.h>")
endfunction()

_matlower_define_targets()
