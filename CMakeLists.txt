cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(MultiModalSeg)

# The project has no public address yet. The reserved .invalid name must be replaced, here and in
# MultiModalSeg.json, before the extension is submitted to the index.
set(repository_url "https://unpublished.invalid/MultiModalSeg")

set(EXTENSION_HOMEPAGE "${repository_url}")
set(EXTENSION_CONTRIBUTORS "The MultiModalSeg contributors")
set(EXTENSION_DESCRIPTION "Segments brain tumours from MR sequences, and the whole heart from CT or MR. For research use only.")
set(EXTENSION_ICONURL "${repository_url}/raw/main/Resources/Icons/MultiModalSeg.png")
set(EXTENSION_SCREENSHOTURLS "${repository_url}/raw/main/docs/images/panel.png ${repository_url}/raw/main/docs/images/result.png")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Builds the files that match the patterns, less caches and hidden files, into Slicer's module folder.
macro(multimodalseg_ship name)
  file(GLOB_RECURSE shipped CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN})
  list(FILTER shipped EXCLUDE REGEX "(^|/)(__pycache__/|\\.)|\\.run/")
  set(scripts ${shipped})
  set(resources ${shipped})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${resources})
endmacro()

add_subdirectory(MultiModalSeg)

# Named from here because Slicer's macro silently drops paths that start with "../".
multimodalseg_ship(MultiModalSegLib "MultiModalSegLib/*" "Resources/*")

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
