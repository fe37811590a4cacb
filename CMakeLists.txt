cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(MultiModalSeg)

# The project has no public address yet. The reserved .invalid name must be replaced, here and in
# MultiModalSeg.json, before the extension is submitted to the index. The index reads this file as
# text, so each address is written out.
set(EXTENSION_HOMEPAGE "https://unpublished.invalid/SlicerMultiModalSeg")
set(EXTENSION_CONTRIBUTORS "The MultiModalSeg contributors")
set(EXTENSION_DESCRIPTION "Segments brain tumours from MR sequences, and the whole heart from CT or MR; not a medical device. The code is under Apache-2.0, but the bundled weights are for non-commercial research use only, as their training data require.")
set(EXTENSION_ICONURL "https://unpublished.invalid/SlicerMultiModalSeg/raw/main/Resources/Icons/MultiModalSeg.png")
set(EXTENSION_SCREENSHOTURLS "https://unpublished.invalid/SlicerMultiModalSeg/raw/main/docs/images/panel.png https://unpublished.invalid/SlicerMultiModalSeg/raw/main/docs/images/result.png")
set(EXTENSION_DEPENDS "PyTorch")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE.txt")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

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

install(FILES LICENSE.txt NOTICE.txt
  DESTINATION "${Slicer_INSTALL_QTSCRIPTEDMODULES_SHARE_DIR}/MultiModalSeg" COMPONENT RuntimeLibraries)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
