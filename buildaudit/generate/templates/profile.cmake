# The "@NAME@" preset includes this file. It changes no flag variable, since projects overwrite
# those. It puts launch.sh in front of every command instead, so the build stays the release build.

include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "The profiling build needs CMake 3.19 or later")
endif()

# ON also reaches tools that a custom command calls by their path. It must be OFF if a COMMAND
# starts with shell syntax such as `if`, `for` or `(`.
set(BUILDAUDIT_LAUNCH_CUSTOM_COMMANDS @LAUNCH_CUSTOM@)

get_filename_component(BUILDAUDIT_LAUNCH @SCRIPTS@/launch.sh ABSOLUTE BASE_DIR "${CMAKE_CURRENT_LIST_DIR}/..")
set(BUILDAUDIT_TOOLS "${CMAKE_BINARY_DIR}/.profile-tools")
execute_process(COMMAND bash "${BUILDAUDIT_LAUNCH}" --setup "${BUILDAUDIT_TOOLS}" COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${BUILDAUDIT_LAUNCH}")
if(NOT CMAKE_BINARY_DIR STREQUAL CMAKE_SOURCE_DIR)
  file(WRITE "${CMAKE_BINARY_DIR}/.gitignore" "*\n")
endif()

# For pybind11, and for a later `cmake --install`.
set(CMAKE_STRIP "${BUILDAUDIT_TOOLS}/strip" CACHE FILEPATH "A strip that keeps all symbols" FORCE)
set(CMAKE_STRIP "${BUILDAUDIT_TOOLS}/strip")
function(buildaudit_hold_strip variable access)
  if(access STREQUAL "MODIFIED_ACCESS")
    set(CMAKE_STRIP "${BUILDAUDIT_TOOLS}/strip" PARENT_SCOPE)
  endif()
endfunction()
variable_watch(CMAKE_STRIP buildaudit_hold_strip)
install(CODE "set(ENV{PATH} \"${BUILDAUDIT_TOOLS}:\$ENV{PATH}\")")

# Goes in front of the launcher that is in force there, such as ccache.
function(buildaudit_prepend scope name property launcher)
  if(CMAKE_GENERATOR MATCHES Ninja OR NOT property MATCHES LINK)  # make does not read link lines
    string(REPLACE "$" "$$" launcher "${launcher}")
  endif()
  get_property(own ${scope} "${name}" PROPERTY ${property})
  set_property(${scope} "${name}" PROPERTY ${property} "${launcher} ${own}")
endfunction()

# A binary that would land outside the build directory would overwrite the release build's.
function(buildaudit_contain target directory)
  get_directory_property(base DIRECTORY "${directory}" BINARY_DIR)
  get_directory_property(RUNTIME DIRECTORY "${directory}" DEFINITION EXECUTABLE_OUTPUT_PATH)
  get_directory_property(LIBRARY DIRECTORY "${directory}" DEFINITION LIBRARY_OUTPUT_PATH)
  set(ARCHIVE "${LIBRARY}")
  foreach(kind RUNTIME LIBRARY ARCHIVE)
    foreach(suffix "" _RELEASE _RELWITHDEBINFO _MINSIZEREL)
      get_property(path TARGET ${target} PROPERTY ${kind}_OUTPUT_DIRECTORY${suffix})
      if(NOT path AND NOT suffix)
        set(path "${${kind}}")
      endif()
      string(REGEX REPLACE "^\\$<1:(.*)>$" "\\1" path "${path}")
      get_filename_component(path "${path}/." ABSOLUTE BASE_DIR "${base}")
      string(FIND "${path}/" "${CMAKE_BINARY_DIR}/" position)
      if(NOT position EQUAL 0 AND NOT path STREQUAL "/")
        string(REPLACE "${CMAKE_SOURCE_DIR}/" "/" path "${path}/")
        set_property(TARGET ${target} PROPERTY ${kind}_OUTPUT_DIRECTORY${suffix} "${CMAKE_BINARY_DIR}${path}")
      endif()
    endforeach()
  endforeach()
endfunction()

# Children first, so that each still inherits the project's launcher and not this one.
function(buildaudit_directory directory launcher custom_launcher)
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    buildaudit_directory("${child}" "${launcher}" "${custom_launcher}")
  endforeach()
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    buildaudit_prepend(TARGET ${target} RULE_LAUNCH_COMPILE "${launcher}")
    buildaudit_prepend(TARGET ${target} RULE_LAUNCH_LINK "${launcher}")
    buildaudit_prepend(TARGET ${target} RULE_LAUNCH_CUSTOM "${custom_launcher}")
    if(NOT SKBUILD)  # a wheel collects its files from where the project puts them
      buildaudit_contain(${target} "${directory}")
    endif()
@IF SPLIT@
    get_target_property(type ${target} TYPE)
    get_target_property(excluded ${target} EXCLUDE_FROM_ALL)
    if(type MATCHES "EXECUTABLE|SHARED|MODULE" AND NOT excluded)
      set_property(GLOBAL APPEND PROPERTY BUILDAUDIT_BINARIES "$<TARGET_FILE:${target}>")
    endif()
@END@
  endforeach()
  buildaudit_prepend(DIRECTORY "${directory}" RULE_LAUNCH_CUSTOM "${custom_launcher}")
endfunction()

function(buildaudit_project)
  string(REPLACE "'" "'\\''" script "${BUILDAUDIT_LAUNCH}")
  string(REPLACE "'" "'\\''" tools "${BUILDAUDIT_TOOLS}")
  set(custom_launcher ". '${tools}/env.sh' &&")
  if(BUILDAUDIT_LAUNCH_CUSTOM_COMMANDS)
    string(APPEND custom_launcher " launched")
  endif()
  buildaudit_directory("${CMAKE_SOURCE_DIR}" "bash '${script}'" "${custom_launcher}")
@IF SPLIT@

  get_property(binaries GLOBAL PROPERTY BUILDAUDIT_BINARIES)
  add_custom_target(@NAME@-split
    COMMAND "${CMAKE_COMMAND}" -E rm -rf ship
    COMMAND buildaudit split --output-dir ship ${binaries}
    COMMENT "Splitting into what ships and its debug files" VERBATIM)
@END@
endfunction()

# Deferred twice, so that it also comes after the calls that the project defers.
cmake_language(DEFER CALL cmake_language DEFER CALL buildaudit_project)
